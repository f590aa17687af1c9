"""The grading eval's assets, jobs and sensors."""

import dagster as dg
from pydantic import Field

from gb_orchestration.assets.grading_source import PARTITIONS, InputConfig, generated_responses, snapshot
from gb_orchestration.assets.grading_stages import stage_assets
from gb_orchestration.assets.steps import step
from gb_orchestration.automation import comparison
from gb_orchestration.automation.dead_runs import in_process
from gb_orchestration.automation.grading_runs import grade
from gb_orchestration.errors import raise_together
from gb_orchestration.grading.freezing import draft_run
from gb_orchestration.grading.judges import DEFAULT_JUDGE
from gb_orchestration.grading.workflow import DEFAULT_WORKFLOW, load_workflow, workflow_files
from gb_orchestration.models.catalogue import load_profiles
from gb_orchestration.models.pinning import JudgeChoice
from gb_orchestration.project import Project
from gb_orchestration.store.database import open_database
from gb_orchestration.store.runs import list_runs


class GradeFileConfig(InputConfig):
    """The arguments of `gb grade`."""

    # Empty defaults make the Launchpad show both fields.
    file: str = Field(default="", description="JSONL, JSON, CSV, TSV, Parquet or xlsx.")
    run: str = Field(default="", description="A name for the run. The same name and file again resumes it.")
    judges: list[str] = Field(default=[DEFAULT_JUDGE], description="Profiles, or a provider's model names.")
    models: list[str] = Field(
        default=[], description="Profiles that write the responses, if the file has prompts only."
    )
    limit: int | None = Field(default=None, ge=1, description="Only the first tasks.")
    both_orders: bool = Field(default=False, description="Ask each pair in both orders.")
    only: list[str] = Field(default=[], description="Only these questions.")
    max_cost_usd: float | None = Field(default=None, description="The cap for each judge, over all resumes.")


@dg.op
def grade_the_file(context: dg.OpExecutionContext, config: GradeFileConfig) -> None:
    """Adds the partition keys and starts a run for each step, since one run cannot span both kinds of partition."""
    with step(context) as (project, database):
        draft = draft_run(project, database, config.run, config.source(project, config.models))
        changes = {"limit": config.limit, "both_orders": config.both_orders, "only": config.only}
        choices = [JudgeChoice(name) for name in dict.fromkeys(config.judges or [DEFAULT_JUDGE])]
        raise_together(grade(project, draft, choices, changes, config.max_cost_usd))
    context.log.info(f"Graded. The verdict is on the comparison asset, under the partition {config.run}.")


@dg.job(
    description="Grade a new file: give the file, a run name, the judges and any column names.",
    executor_def=in_process,  # it hands shards to any workers, so it must not take the place of one
)
def grade_file() -> None:
    grade_the_file()


@dg.sensor(default_status=dg.DefaultSensorStatus.RUNNING)
def register_grading_keys(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Keeps every profile and run available as a partition key. It starts nothing."""
    project = Project.current()
    runs = [run.name for run in list_runs(open_database(project), "grading")]
    PARTITIONS.register(context.instance, runs=runs, judges=load_profiles(project))
    return dg.SkipReason("The keys are up to date.")


def definitions(project: Project) -> dg.Definitions:
    """Everything that this eval adds to the code location."""
    stages = {name: stage_assets(*load_workflow(project, name)) for name in workflow_files(project)}
    replays = [
        dg.define_asset_job(
            "replay" if name == DEFAULT_WORKFLOW else f"replay_{name}",
            selection=assets,
            description="Judge a run's snapshot under a judge key. Backfill it to replay several runs and judges.",
        )
        for name, assets in stages.items()
    ]
    judging = dg.Definitions(
        assets=[generated_responses, snapshot, *(asset for assets in stages.values() for asset in assets)],
        jobs=[grade_file, *replays],
        sensors=[register_grading_keys],
    )
    last_stages = [assets[-1].key for assets in stages.values()]
    return dg.Definitions.merge(judging, comparison.definitions(last_stages))
