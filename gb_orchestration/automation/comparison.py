"""Keeping each run's `comparison` up to date."""

import json
from collections.abc import Sequence

import dagster as dg

from gb_orchestration.assets.comparison import COMPARISON, INPUTS, comparison_asset
from gb_orchestration.assets.grading_source import PARTITIONS
from gb_orchestration.automation.launch import materialize
from gb_orchestration.grading.verdict.version import inputs_version
from gb_orchestration.project import Project
from gb_orchestration.store.attempts import has_answers
from gb_orchestration.store.database import open_database
from gb_orchestration.store.runs import list_judgings

INPUTS_TAG = f"gb/{INPUTS}"
MOST_TRIES = 3

compare = dg.define_asset_job(
    "compare", selection=[COMPARISON], description="Work out a run's verdict and apply the gate. No model is called."
)


def refresh_comparison(project: Project, run: str) -> None:
    """Materialize a registered run's comparison in this process, if any judge has answered."""
    database = open_database(project)
    if any(has_answers(database, judging.id) for judging in list_judgings(database, "grading", run)):
        materialize(project, [comparison_asset()], run)


@dg.sensor(job=compare, minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
def refresh_comparisons(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Refreshes a run's comparison when a judge or labels arrive. It calls no model."""
    database = open_database(Project.current())
    current: dict[str, str] = json.loads(context.cursor or "{}")
    requests = []
    for run in dict.fromkeys(judging.run for judging in list_judgings(database, "grading")):
        version = inputs_version(database, run)
        if not version or version == current.get(run):
            continue
        tags = {INPUTS_TAG: version}
        failed = context.instance.get_runs_count(dg.RunsFilter(tags=tags, statuses=[dg.DagsterRunStatus.FAILURE]))
        if failed >= MOST_TRIES or version == _materialized_version(context.instance, run):
            current[run] = version
        else:
            # Dagster launches a run key once, so only a failure brings another try.
            PARTITIONS.register(context.instance, runs=[run])
            requests.append(dg.RunRequest(f"{run} {version} {failed}", tags=tags, partition_key=run))
    return dg.SensorResult(requests, None if requests else "No judge or label is new.", cursor=json.dumps(current))


def definitions(stages: Sequence[dg.AssetKey]) -> dg.Definitions:
    """The asset, downstream of these stages, with its job and sensor."""
    return dg.Definitions(assets=[comparison_asset(stages)], jobs=[compare], sensors=[refresh_comparisons])


def _materialized_version(instance: dg.DagsterInstance, run: str) -> object:
    for record in instance.fetch_materializations(dg.AssetRecordsFilter(COMPARISON, [run]), limit=1).records:
        if record.asset_materialization and INPUTS in record.asset_materialization.metadata:
            return record.asset_materialization.metadata[INPUTS].value
    return None
