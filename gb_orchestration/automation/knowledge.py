"""The knowledge eval's assets, jobs and sensors."""

import json
from collections.abc import Mapping

import dagster as dg

from gb_orchestration.assets.knowledge import PARTITIONS, knowledge_eval_results, knowledge_experiment
from gb_orchestration.assets.partitions import partition_key
from gb_orchestration.automation.launch import materialize, open_instance
from gb_orchestration.memory.stages import chat_profiles
from gb_orchestration.memory.trajectory import given
from gb_orchestration.project import Project
from gb_orchestration.store.database import open_database
from gb_orchestration.store.runs import Judging, list_judgings

SWEPT_STAGES = ("extract_graph", "resolve_edges")

variant_job = dg.define_asset_job(
    "knowledge_evals", [knowledge_eval_results], description="Run one variant. A backfill over judges sweeps a stage."
)
experiment_job = dg.define_asset_job("knowledge_comparison", [knowledge_experiment])


@dg.sensor(job=experiment_job, minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING)
def knowledge_experiments(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Offers the chat profiles as judge keys, and refreshes an experiment when its variants change. Calls no model."""
    project = Project.current()
    names = list(chat_profiles(project))
    keys = [*names, *(f"{stage}.{name}" for stage in SWEPT_STAGES for name in names)]
    PARTITIONS.register(context.instance, judges=[key for key in keys if len(key) <= 64])
    judgings = list_judgings(open_database(project), "knowledge")
    busy = {judging.run for judging in judgings if judging.status == "running"}
    changed = {one.run: one.updated_at for one in sorted(judgings, key=lambda one: one.updated_at)}
    seen = json.loads(context.cursor or "{}")
    due = {run: at for run, at in changed.items() if run not in busy and seen.get(run) != at}
    PARTITIONS.register(context.instance, runs=due)
    stale = [run for run, at in due.items() if _compared_at(context.instance, run) < at]
    return dg.SensorResult([dg.RunRequest(partition_key=run) for run in stale], cursor=json.dumps(seen | due))


def _compared_at(instance: dg.DagsterInstance, run: str) -> float:
    latest = dg.AssetRecordsFilter(knowledge_experiment.key, asset_partitions=[run])
    return max((record.timestamp for record in instance.fetch_materializations(latest, limit=1).records), default=0)


def run_knowledge(project: Project, judging: Judging, config: Mapping[str, object]) -> None:
    """Materialize a variant's results, and then its experiment. `config` is the knowledge resource's."""
    PARTITIONS.register(open_instance(project), [judging.run], [judging.judge])
    run_config = {"resources": {"knowledge": {"config": given(config)}}}
    materialize(project, [knowledge_eval_results], partition_key(judging.run, judging.judge), run_config)
    materialize(project, [knowledge_experiment], judging.run)


def definitions(project: Project) -> dg.Definitions:
    """Everything that this eval adds to the code location."""
    return dg.Definitions(
        assets=[knowledge_eval_results, knowledge_experiment],
        jobs=[variant_job, experiment_job],
        sensors=[knowledge_experiments],
    )
