"""Running one evaluate stage under one judge."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np

from gb_orchestration.grading.answers import Answers, Status, read_answers
from gb_orchestration.grading.derived import derive
from gb_orchestration.grading.plan import Plan
from gb_orchestration.grading.workflow import Evaluate
from gb_orchestration.models.calls import Call
from gb_orchestration.models.engine import open_engine
from gb_orchestration.models.loop import run_async
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.progress import Tally
from gb_orchestration.store.attempts import costs, record
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import Judging, update_judging, working_on


@dataclass(frozen=True)
class Coverage:
    """A stage's responses or pairs by how they ended, and the commonest reason for a failure."""

    counts: dict[str, int]
    commonest_failure: str | None

    @property
    def unanswered(self) -> int:
        """Those that failed or are still to ask."""
        return self.counts["failed"] + self.counts["pending"]


@dataclass(frozen=True)
class StageWork:
    """A stage that is to be asked. `owner` holds the judging meanwhile."""

    database: Database
    judging: Judging
    owner: str
    plan: Plan
    stage: Evaluate
    max_cost: float
    tally: Tally


def ask_here(work: StageWork) -> None:
    """Ask a stage's calls in this process."""
    plan = work.plan
    assert plan.profile, "imported verdicts are never asked"
    run_async(ask_calls(work.database, work.judging, plan.profile, plan.calls(work.stage), work.max_cost, work.tally))


_asker: ContextVar[Callable[[StageWork], None]] = ContextVar("asker", default=ask_here)


@contextmanager
def asking_through(asker: Callable[[StageWork], None]) -> Iterator[None]:
    """Inside the block, `asker` takes the place of `ask_here`."""
    token = _asker.set(asker)
    try:
        yield
    finally:
        _asker.reset(token)


def run_stage(
    database: Database, judging: Judging, plan: Plan, stage: Evaluate, max_cost: float, dagster_run_id: str | None
) -> tuple[dict[str, Answers], Coverage]:
    """Ask what is still unanswered, and return all the stage's answers."""
    with working_on(database, judging, dagster_run_id) as owner:
        if total := plan.count(stage):
            tally = Tally(f"{judging.judge}: {stage.id}", total)
            _asker.get()(StageWork(database, judging, owner, plan, stage, max_cost, tally))
        if plan.derived(stage):
            _store_derived(database, judging, plan, stage)
        answers = read_answers(database, judging.id, plan, stage)
        coverage = _coverage(answers)
        _record_progress(database, judging, plan, stage, coverage)
    return answers, coverage


async def ask_calls(
    database: Database, judging: Judging, profile: Profile, calls: Iterable[Call], cap: float, tally: Tally
) -> None:
    """Ask calls on behalf of a judging, under its cap."""
    async with open_engine(database, judging.id, cap, tally) as engine:
        await engine.ask_all(profile, calls)


def _store_derived(database: Database, judging: Judging, plan: Plan, stage: Evaluate) -> None:
    correct = None
    if plan.correctness:
        grading_stage, name = plan.correctness
        correct = read_answers(database, judging.id, plan, grading_stage)[name]
    outcomes = list(derive(plan, stage, correct))
    with database.write() as connection:
        record(connection, judging.id, [], outcomes)


def _coverage(answers: Mapping[str, Answers]) -> Coverage:
    statuses = np.array([one.status for one in answers.values()])
    counts, left = {}, np.ones(statuses.shape[1], dtype=bool)
    for status in (Status.FAILED, Status.PENDING, Status.ANSWERED, Status.ABSTAINED):
        matching = left & (statuses == status).any(axis=0)
        counts[status.name.lower()] = int(matching.sum())
        left &= ~matching
    reasons = Counter(
        reason for one in answers.values() for row, reason in one.reasons.items() if one.status[row] == Status.FAILED
    )
    return Coverage(dict(sorted(counts.items())), reasons.most_common(1)[0][0] if reasons else None)


def _record_progress(database: Database, judging: Judging, plan: Plan, stage: Evaluate, coverage: Coverage) -> None:
    """Keep the figures that lists of runs show, so that they need not read the answers."""
    stages = judging.summary.get("stages", {}) | {stage.id: coverage.counts}
    failures = judging.summary.get("failures", {}) | {stage.id: coverage.commonest_failure}
    counts = sum(map(Counter, stages.values()), Counter[str]())
    complete = len(stages) == len(plan.run.workflow.evaluated) and not (counts["failed"] or counts["pending"])
    summary = {
        "stages": stages,
        "failures": failures,
        "counts": dict(counts),
        "cost_usd": costs(database, judging.id)[0],
    }
    update_judging(database, judging, status="complete" if complete else "incomplete", summary=summary)
