"""The job that asks one stage in shards, on the workers, while the stage's asset waits for it."""

import contextvars
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict

import celery
import dagster as dg

from gb_orchestration.assets.steps import step
from gb_orchestration.automation.cluster_executor import on_workers
from gb_orchestration.automation.launch import open_instance
from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.grading.shards import Split, ask_shard, shard_count
from gb_orchestration.grading.stages import StageWork, ask_here
from gb_orchestration.models.progress import Tally, announce
from gb_orchestration.project import Project
from gb_orchestration.store.attempts import costs
from gb_orchestration.store.database import StorageError
from gb_orchestration.store.progress import count_answered

PROGRESS_SECONDS = 1.0
_SPLIT = {"judging_id": int, "owner": str, "stage": str, "count": int, "max_cost_usd": float}


@dg.op(config_schema={"count": int}, out=dg.DynamicOut(dg.Nothing))
def split(context: dg.OpExecutionContext) -> Iterator[dg.DynamicOutput[None]]:
    """Numbers the shards. Each finds its own calls, so nothing passes between hosts."""
    for number in range(1, context.op_config["count"] + 1):
        yield dg.DynamicOutput(None, mapping_key=str(number))


@dg.op(config_schema=_SPLIT, ins={"numbered": dg.In(dg.Nothing)}, out=dg.Out(dg.Nothing))
def shard(context: dg.OpExecutionContext) -> None:
    """Asks one shard's calls, and stores the answers in the eval database."""
    with step(context) as (_, database):
        try:
            ask_shard(database, Split(**context.op_config), int(context.get_mapping_key() or 0))
        except GbError as stop:
            raise dg.Failure(str(stop), {"resumable": isinstance(stop, Incomplete)}, allow_retries=False) from stop


@dg.job(executor_def=on_workers)
def judge_shards() -> None:
    """One stage of one run under one judge."""
    split().map(lambda numbered: shard(numbered=numbered))


def ask_on_workers(work: StageWork) -> None:
    """Ask a stage's calls in shards, and wait for all of them."""
    project, judging = Project.current(), work.judging
    count = shard_count(work.database, work.plan, work.stage, project.settings.shards)
    # A worker that waited for other workers could be the only one.
    if not count or celery.current_task:
        ask_here(work)
        return
    config = asdict(Split(judging.id, work.owner, work.stage.id, count, work.max_cost))
    with _announcing_progress(work):
        result = dg.execute_job(
            dg.reconstructable(judge_shards),
            open_instance(project),
            run_config={
                "ops": {split.name: {"config": {"count": count}}, shard.name: {"config": config}},
                "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
            },
            tags={"gb/run": judging.run, "gb/judge": judging.judge, "gb/stage": work.stage.id},
            raise_on_error=True,
        )
    if not result.success:
        raise _first_stop(result)


def _first_stop(result: dg.JobExecutionResult) -> GbError:
    for event in result.get_step_failure_events():
        if (failure := event.step_failure_data.user_failure_data) and "resumable" in failure.metadata:
            return (Incomplete if failure.metadata["resumable"].value else GbError)(failure.description)
    return Incomplete(
        f"A worker failed: see run {result.run_id} in the Dagster UI. What was done is kept. Start it again to resume."
    )


@contextmanager
def _announcing_progress(work: StageWork) -> Iterator[None]:
    database, judging_id, stage = work.database, work.judging.id, work.stage.id
    tally, ended = work.tally, threading.Event()
    tally.reused, (_, spent_before) = count_answered(database, judging_id, stage), costs(database, judging_id)

    def update(tally: Tally) -> None:
        with suppress(StorageError):  # the executor reports it
            tally.done = min(tally.total, count_answered(database, judging_id, stage))
            spent = costs(database, judging_id)[1]
            tally.spent_usd = None if spent is None or spent_before is None else spent - spent_before
            announce(tally)

    def keep_updating() -> None:
        while not ended.wait(PROGRESS_SECONDS):
            update(tally)

    thread = threading.Thread(target=contextvars.copy_context().run, args=(keep_updating,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
    update(tally)
