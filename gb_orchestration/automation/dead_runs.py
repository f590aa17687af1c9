"""A run's process holds a lease, so that a run that was killed does not show as running for ever."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
from dagster._core.execution.retries import RetryMode
from dagster._core.executor.in_process import InProcessExecutor

from gb_orchestration.project import Project
from gb_orchestration.store.database import Database, open_database
from gb_orchestration.store.leases import lease, live_leases
from gb_orchestration.store.runs import coordinator_lease, list_judgings

#: On a run, naming the lease that its process holds.
LEASED_TAG = "gb/leased"
KILLED = "Its process was killed. Start it again to resume."


@contextmanager
def holding_run(plan_context: Any) -> Iterator[None]:
    """Hold the lease of the run that an executor was given."""
    name = coordinator_lease(plan_context.run_id)
    with lease(open_database(Project.current()), name, "This run"):
        plan_context.instance.add_run_tags(plan_context.run_id, {LEASED_TAG: name})
        yield


class _LeasedExecutor(InProcessExecutor):
    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        with holding_run(plan_context):
            yield from super().execute(plan_context, execution_plan)


@dg.executor(name="in_process")
def in_process(_: dg.InitExecutorContext) -> InProcessExecutor:
    """Runs every step in the run's own process, which holds the run's lease."""
    return _LeasedExecutor(RetryMode.ENABLED)


def fail_dead_runs(database: Database, instance: dg.DagsterInstance) -> None:
    """End the runs whose process was killed. One that a person was cancelling counts as cancelled."""
    statuses = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
    unfinished = instance.get_runs(dg.RunsFilter(statuses=statuses))
    if not unfinished:
        return
    with database.read() as connection:
        held = live_leases(connection)
    # Under another project's executor a run has no lease, and only its eval shows that it died.
    interrupted = {judging.dagster_run_id for judging in list_judgings(database) if judging.status == "interrupted"}
    for run in unfinished:
        if run.run_id in interrupted or (LEASED_TAG in run.tags and run.tags[LEASED_TAG] not in held):
            latest = instance.get_run_by_id(run.run_id)
            if latest and latest.status == dg.DagsterRunStatus.CANCELING:
                instance.report_run_canceled(latest, KILLED)
            elif latest and not latest.is_finished:
                instance.report_run_failed(latest, KILLED)


@dg.sensor(minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def killed_runs(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Marks a run as failed when its process was killed, so that it does not show as running for ever."""
    fail_dead_runs(open_database(Project.current()), context.instance)
    return dg.SkipReason("Looked for killed runs. This sensor starts none.")
