"""What every asset does around its work: open the project, log progress, and explain a stop."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from gb_orchestration.errors import GbError
from gb_orchestration.models.progress import Tally, dollars, listening
from gb_orchestration.project import Project
from gb_orchestration.store.database import Database, open_database

Context = dg.AssetExecutionContext | dg.OpExecutionContext | dg.AssetCheckExecutionContext

LOG_SECONDS = 2.0  # each event is a blocking write


@contextmanager
def step(context: Context) -> Iterator[tuple[Project, Database]]:
    """The project and its database. Progress goes to the run's log, and a `GbError` becomes a plain failure."""
    logged_at = time.monotonic()

    def log(tally: Tally) -> None:
        nonlocal logged_at
        if time.monotonic() - logged_at < LOG_SECONDS:
            return
        logged_at = time.monotonic()
        counts = f"{tally.done:,} of {tally.total:,}, {tally.failed:,} failed"
        context.log.info(f"{tally.title}: {counts}, spent {dollars(tally.spent_usd)}")
        if context.run.remote_job_origin is None and _cancelled(context):
            signal.raise_signal(signal.SIGINT)  # the UI cannot signal a run that a command started

    try:
        with listening(log):
            project = Project.current()
            yield project, open_database(project)
    except GbError as error:
        raise dg.Failure(str(error), allow_retries=False) from error


def swept_in_by_backfill(context: Context) -> bool:
    """Whether a backfill reached this judge only because it is registered.

    That happens when the backfill starts at an asset that has no judge dimension, so nobody named any judge.
    """
    backfill = _backfill(context)
    if backfill is None or not backfill.is_asset_backfill:
        return False
    graph = context.repository_def.asset_graph
    selected = set(backfill.asset_selection or ())

    def by_judge(key: dg.AssetKey) -> bool:
        return isinstance(graph.get(key).partitions_def, dg.MultiPartitionsDefinition)

    return any(
        not by_judge(parent) for key in selected if by_judge(key) for parent in graph.get(key).parent_keys & selected
    )


def backfilled_judges(context: dg.AssetExecutionContext) -> set[str]:
    """The judge keys in this run's backfill. Outside a backfill there are none."""
    if (backfill := _backfill(context)) is None:
        return set()
    keys = backfill.partition_names or ()
    if backfill.is_asset_backfill:
        targets = backfill.get_asset_backfill_data(context.repository_def.asset_graph).target_subset
        keys = list(targets.partitions_subsets_by_asset_key[context.asset_key].get_partition_keys())
    return {key.partition("|")[0] for key in keys}


def _backfill(context: Context) -> Any:
    backfill_id = context.run.tags.get("dagster/backfill")
    return context.instance.get_backfill(backfill_id) if backfill_id else None


def _cancelled(context: Context) -> bool:
    run = context.instance.get_run_by_id(context.run.run_id)
    return run is not None and run.status in (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED)
