"""Running a variant's cases. Each result is stored as it ends, so a stop keeps the finished ones."""

import time
import uuid
from contextlib import closing, suppress
from dataclasses import replace

from gb_orchestration.errors import GbError
from gb_orchestration.knowledge.checks import run_checks
from gb_orchestration.knowledge.meter import Meter
from gb_orchestration.knowledge.observations import Observed
from gb_orchestration.knowledge.results import Result, read_variant
from gb_orchestration.knowledge.target import Attempt, Target, Unsupported, Work
from gb_orchestration.knowledge.variants import Plan, frozen_plan
from gb_orchestration.memory.asking import CallFailed, all_of
from gb_orchestration.memory.times import stamp_of
from gb_orchestration.memory.trajectory import StageTotal, stage_totals
from gb_orchestration.models.engine import judging_cap, open_engine
from gb_orchestration.models.loop import run_async
from gb_orchestration.models.progress import Tally
from gb_orchestration.project import Project
from gb_orchestration.store.database import Database, StorageError
from gb_orchestration.store.knowledge import add_result
from gb_orchestration.store.leases import lease
from gb_orchestration.store.runs import Judging, update_judging, working_on


def run_variant(
    project: Project,
    database: Database,
    judging: Judging,
    max_cost: float,
    concurrency: int | None = None,
    dagster_run_id: str | None = None,
) -> int:
    """Make the attempts that a variant still lacks, and return how many that was."""
    if judging.status == "complete":
        return 0
    plan = frozen_plan(project, database, judging)
    with working_on(database, judging, dagster_run_id):
        results = read_variant(database, judging).results
        left = [result for result in results if not result.is_final]
        kept = len(results) - len(left)
        tally = Tally(judging.judge, len(results), done=kept, reused=kept)
        try:
            run_async(_run_all(database, judging, plan, left, max_cost, concurrency or plan.target.concurrency, tally))
        finally:
            with suppress(StorageError):
                _summarize(database, judging)
    return len(left)


def _summarize(database: Database, judging: Judging) -> None:
    ended = read_variant(database, replace(judging, status="incomplete"))
    counts = {outcome: count for outcome, count in ended.counts.items() if count}
    summary = {"headline": ended.headline, "counts": counts, "cost_usd": ended.cost_usd}
    update_judging(database, judging, status="complete" if ended.is_complete else "incomplete", summary=summary)


async def _run_all(
    database: Database, judging: Judging, plan: Plan, left: list[Result], max_cost: float, at_once: int, tally: Tally
) -> None:
    cases = {one.sha256: one.case for one in plan.cases}
    waiting = iter(sorted(left, key=lambda result: result.repeat))  # a stop then leaves whole rounds of the cases
    stops: list[GbError] = []

    async def take_turns(work: Work) -> None:
        while not stops and (old := next(waiting, None)):
            attempt = Attempt(work, cases[old.case_sha256], f"{old.case_sha256[:16]}/{old.repeat}", [])
            result = Result(old.eval, old.name, old.case_sha256, old.repeat, "cancelled")
            try:
                await _run_one(plan.target, attempt, result)
            except GbError as stop:
                stops.append(stop)
                return
            tally.done += 1
            tally.failed += result.outcome in ("fail", "errored")

    with lease(database, f"meter/{uuid.uuid4().hex}", "This variant") as holder:
        async with open_engine(database, judging.id, max_cost, tally) as engine:
            meter = Meter(database, judging_cap(judging.id, max_cost), holder, tally)
            work = Work(database, judging.id, engine, meter, stamp_of(judging.created_at))
            await all_of(take_turns(work) for _ in range(min(at_once, len(left))))
    if stops:
        raise stops[0]


async def _run_one(target: Target, attempt: Attempt, result: Result) -> None:
    """Fill in the result, and store it however the attempt ends."""
    observed, started = Observed(), time.monotonic()
    try:
        await _observe(target, attempt, observed)
        result.answers, result.checks = observed.answers, run_checks(attempt.case, observed)
        if all(check.passed is None for check in result.checks):
            raise Unsupported(result.checks[0].found)
        result.problems = [check.problem for check in result.checks if check.passed is False]
        result.status, result.verdict = "completed", "fail" if result.problems else "pass"
    except Unsupported as reason:
        result.status, result.problems = "skipped", [str(reason)]
    except CallFailed as reason:
        result.status, result.problems = "errored", [str(reason)]
    finally:
        steps = [step for trajectory in attempt.trajectories for step in trajectory["steps"]]
        result.seconds, result.stages = time.monotonic() - started, stage_totals(steps)
        result.cost_usd = sum(result.stages.values(), StageTotal()).cost_usd
        for step in steps:
            if step.get("model_name") and not step["extra"].get("error"):
                stage = step["extra"]["stage"]
                result.models[stage] = sorted({*result.models.get(stage, ()), step["model_name"]})
        edges = observed.graph and observed.graph.model_dump()["edges"]
        evidence = {"edges": edges, "trajectories": attempt.trajectories}
        add_result(attempt.work.database, attempt.work.judging_id, result.case_sha256, result, evidence)


async def _observe(target: Target, attempt: Attempt, observed: Observed) -> None:
    with closing(target.memory(attempt)) as memory:
        for item in attempt.case.remember:
            observed.stored.append(stored := await memory.remember(item))
            if failures := [search.error for search in stored.web_searches or () if search.error]:
                raise CallFailed(f"a web search failed: {failures[0]}")
        observed.graph = await memory.graph()
        observed.answers = await all_of(memory.query(question.query) for question in attempt.case.questions)
