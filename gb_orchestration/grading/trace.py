"""Every attempt that was made for one task."""

import bisect
from dataclasses import asdict, dataclass
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.values import excerpt
from gb_orchestration.grading import generation
from gb_orchestration.grading.plan import pair_item
from gb_orchestration.grading.run import UNPAIRED, GradingRun
from gb_orchestration.store.attempts import Attempt, answered, trace
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import Judging, list_judgings


@dataclass(frozen=True)
class TracedItem:
    """One response or pair under one judge. An answer with no attempts was derived or imported."""

    judge: str
    stage: str
    subject: str
    answer: object
    attempts: list[Attempt]

    def as_json(self) -> dict[str, Any]:
        """The item with its payloads as text."""
        item = asdict(self)
        for attempt in item["attempts"]:
            attempt |= {name: attempt[name].decode(errors="replace") for name in ("request", "response")}
        return item


def trace_task(database: Database, run: GradingRun, task_id: str) -> list[TracedItem]:
    """A task's items, judge by judge."""
    snapshot = run.snapshot
    if (position := snapshot.positions.get(task_id)) is None:
        first = ", ".join(excerpt(task.id) for task in snapshot.tasks[:3])
        raise GbError(f"Run {run.name} has no task {excerpt(task_id)}. Its first ids are {first}.")
    responses = {str(row): snapshot.responses[row].model for row in _rows(snapshot.response_task, position)}
    pairs: dict[str, str] = {}
    for row in _rows(snapshot.pair_task, position):
        if snapshot.pairs[row][1] != UNPAIRED:
            a, b = (snapshot.responses[side].model for side in snapshot.pairs[row])
            pairs |= {pair_item(row, True): f"{a} as A, {b} as B", pair_item(row, False): f"{b} as A, {a} as B"}
    items = []
    for judging in list_judgings(database, "generation", run.name):
        items += _traced(database, judging, generation.STAGE, {str(position): judging.judge})
    for judging in list_judgings(database, "grading", run.name):
        for stage in run.workflow.evaluated:
            items += _traced(database, judging, stage.id, pairs if run.workflow.on_pairs(stage) else responses)
    return items


def _rows(positions: list[int], position: int) -> range:
    return range(bisect.bisect_left(positions, position), bisect.bisect_right(positions, position))


def _traced(database: Database, judging: Judging, stage: str, subjects: dict[str, str]) -> list[TracedItem]:
    attempts, answers = trace(database, judging.id, stage, subjects), answered(database, judging.id, stage, subjects)
    return [
        TracedItem(judging.judge, stage, subject, answers[item].value if item in answers else None, attempts[item])
        for item, subject in subjects.items()
        if attempts[item] or item in answers
    ]
