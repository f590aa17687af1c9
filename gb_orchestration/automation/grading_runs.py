"""Grading from start to end, as Dagster runs. The command, the Launchpad job and the Python API all come here."""

from collections.abc import Sequence

from gb_orchestration.assets.grading_source import PARTITIONS, generated_responses, snapshot
from gb_orchestration.assets.grading_stages import stage_assets
from gb_orchestration.assets.partitions import partition_key
from gb_orchestration.automation.cluster import sharded
from gb_orchestration.automation.comparison import refresh_comparison
from gb_orchestration.automation.launch import materialize, open_instance
from gb_orchestration.automation.outages import explaining_outages
from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.grading.freezing import freeze
from gb_orchestration.grading.generation import contestant_profile
from gb_orchestration.grading.judges import ScopeChanges, attach_judge, check_ready, unfinished
from gb_orchestration.grading.run import GradingRun, load_run
from gb_orchestration.models.pinning import JudgeChoice
from gb_orchestration.project import Project
from gb_orchestration.resources.judge import judge_config
from gb_orchestration.store.database import open_database


@explaining_outages()
def take_snapshot(project: Project, draft: GradingRun, limit: int | None = None, max_cost: float | None = None) -> None:
    """Store a run's input, and generate the responses that it lacks."""
    freeze(open_database(project), draft)
    PARTITIONS.register(open_instance(project), runs=[draft.name])
    config = {
        "ops": {generated_responses.op.name: {"config": {"limit": limit or 0}}},
        "resources": judge_config(JudgeChoice(""), max_cost),
    }
    materialize(project, [generated_responses, snapshot], draft.name, config)


def grade(
    project: Project, draft: GradingRun, choices: Sequence[JudgeChoice], changes: ScopeChanges, max_cost: float | None
) -> list[GbError]:
    """Freeze a run and judge it. Returns what kept it from being complete."""
    database = open_database(project)
    project.cap(max_cost)
    check_ready(project, database, draft, choices, changes)
    for model in draft.manifest["generated_models"]:
        contestant_profile(project, database, draft.name, model)
    take_snapshot(project, draft, changes.get("limit"), max_cost)
    return replay(project, draft.name, choices, changes, max_cost)


@explaining_outages()
def replay(
    project: Project, name: str, choices: Sequence[JudgeChoice], changes: ScopeChanges, max_cost: float | None
) -> list[GbError]:
    """Judge a run that exists. One judge's stop does not keep the others from their turn, and is returned."""
    database = open_database(project)
    run = load_run(database, name)
    assets = stage_assets(run.manifest["workflow"], run.workflow)
    PARTITIONS.register(open_instance(project), runs=[name], judges=[choice.key for choice in choices])
    stops: list[GbError] = []
    for choice in choices:
        try:
            attach_judge(project, database, run, choice, changes)
            config = {"resources": judge_config(choice, max_cost)}
            with sharded(project):
                materialize(project, assets, partition_key(name, choice.key), config)
        except GbError as stop:
            stops.append(stop)
        else:
            stops += map(Incomplete, unfinished(database, "grading", name, choice.key))
    try:
        refresh_comparison(project, name)
    except GbError as stop:
        stops.append(stop)
    return stops + list(map(Incomplete, unfinished(database, "generation", name)))
