"""Keeping Dagster's list of runs true."""

import dagster as dg

from gb_orchestration.automation.launch import fail_dead_runs
from gb_orchestration.project import Project
from gb_orchestration.store.database import open_database


@dg.sensor(minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def killed_runs(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Marks an eval's run as failed when its process was killed, so that it does not show as running for ever."""
    fail_dead_runs(open_database(Project.current()), context.instance)
    return dg.SkipReason("Looked for killed runs. This sensor starts none.")
