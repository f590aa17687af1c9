"""A judge's answers to one question, as arrays with a row for each response or pair."""

import enum
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gb_orchestration.grading.plan import CANNOT_ANSWER, Plan
from gb_orchestration.grading.workflow import Evaluate, picks_a_side
from gb_orchestration.models.questions import MEETS_CRITERIA, Question
from gb_orchestration.store.attempts import Outcome, read_outcomes
from gb_orchestration.store.database import Database

Floats = NDArray[np.float64]

OUTCOMES_AT_ONCE = 20_000


class Status(enum.IntEnum):
    """What became of a question about one row. With two orders, the row has the higher of the two."""

    ANSWERED = 0
    ABSTAINED = 1
    PENDING = 2
    FAILED = 3
    NOT_ASKED = 4


@dataclass
class Answers:
    """`p` has the judge's probabilities in label order, mapped back to the file's A and B, and NaN where it has none.

    For pairs, `a_first` says which response was shown first. With both orders, `orders` has the answers in that
    order and in the other, and `p` is their mean.
    """

    question: Question
    on_pairs: bool
    status: NDArray[np.int8]
    p: Floats
    confidence: Floats
    method: NDArray[np.object_]
    model_version: NDArray[np.object_]
    reasons: dict[int, str] = field(default_factory=dict)
    a_first: NDArray[np.bool_] | None = None
    orders: "tuple[Answers, Answers] | None" = None

    @cached_property
    def answered(self) -> NDArray[np.bool_]:
        """Whether each row has an answer."""
        return np.asarray(self.status == Status.ANSWERED)

    @cached_property
    def shares(self) -> Floats:
        """`p` scaled to add up to 1, which rounded probabilities may not."""
        return np.asarray(self.p / self.p.sum(axis=1, keepdims=True))

    @cached_property
    def values(self) -> Floats:
        """P(yes) for a noul, the expected level from 1 for a score, and P(A) + P(neither)/2 for a choice of side."""
        labels = self.question.labels
        if self.question.type == "noul":
            return self.p[:, 1]
        if self.question.type == "score":
            return np.clip(self.shares @ np.arange(1.0, len(labels) + 1), 1, len(labels))
        return np.asarray(0.5 + (self.shares[:, labels.index("A")] - self.shares[:, labels.index("B")]) / 2)

    @cached_property
    def verdicts(self) -> NDArray[np.object_]:
        """The likeliest label of each row, or None. A and B equally likely is a tie, not the first option."""
        labels = self.question.labels
        verdicts: NDArray[np.object_] = np.array(labels, dtype=object)[np.nan_to_num(self.p).argmax(axis=1)]
        if picks_a_side(self.question) and "tie" in labels:
            top = self.p.max(axis=1) - 1e-12
            level = (self.p[:, [labels.index("A"), labels.index("B")]] >= top[:, None]).all(axis=1)
            verdicts[level | (self.p[:, labels.index("tie")] >= top)] = "tie"
        verdicts[~self.answered] = None
        return verdicts

    def counts(self) -> dict[str, int]:
        """How many rows have each status."""
        return {status.name.lower(): int((self.status == status).sum()) for status in Status}


def read_answers(database: Database, judging_id: int, plan: Plan, stage: Evaluate) -> dict[str, Answers]:
    """The answers to each of a stage's questions, so far."""
    on_pairs, both = plan.run.workflow.on_pairs(stage), plan.in_both_orders(stage)
    a_first = plan.a_first(stage) if on_pairs else None
    rows = plan.rows(stage)
    orders = [{name: _unanswered(plan, stage, name, rows) for name in stage.questions} for _ in range(1 + both)]
    outcomes = read_outcomes(database, judging_id, stage.id)
    for first in outcomes:
        _fill(orders, itertools.chain([first], itertools.islice(outcomes, OUTCOMES_AT_ONCE - 1)), a_first)
    if a_first is not None:
        for index, order in enumerate(orders):
            for answers in order.values():
                _map_back(answers, np.array(a_first, dtype=bool) ^ bool(index))
    return {name: _mean(orders[0][name], orders[1][name]) for name in stage.questions} if both else orders[0]


def _unanswered(plan: Plan, stage: Evaluate, name: str, rows: list[int]) -> Answers:
    snapshot, question, on_pairs = plan.run.snapshot, stage.questions[name], plan.run.workflow.on_pairs(stage)
    positions = snapshot.pair_task if on_pairs else snapshot.response_task
    size = len(positions)
    answers = Answers(
        question,
        on_pairs,
        status=np.full(size, Status.NOT_ASKED, dtype=np.int8),
        p=np.full((size, len(question.labels)), np.nan),
        confidence=np.full(size, np.nan),
        method=np.full(size, None, dtype=object),
        model_version=np.full(size, None, dtype=object),
    )
    if name not in plan.questions(stage):
        return answers
    if question == MEETS_CRITERIA and plan.profile:
        rows = [row for row in rows if snapshot.tasks[positions[row]].has_standard]
    if name in plan.sent(stage) or name in plan.derived(stage):
        answers.status[rows] = Status.PENDING
    else:
        answers.status[rows] = Status.ABSTAINED
        answers.reasons = dict.fromkeys(rows, CANNOT_ANSWER)
    return answers


def _fill(orders: list[dict[str, Answers]], outcomes: Iterable[Outcome], a_first: list[bool] | None) -> None:
    """Gather in lists and assign at the end, since setting array cells one at a time is slow."""
    targets: list[list[tuple[str, Answers, list[bool], list[Any]]]] = [
        [(name, answers, (answers.status == Status.PENDING).tolist(), []) for name, answers in order.items()]
        for order in orders
    ]
    texts: dict[str | None, str | None] = {}
    for outcome in outcomes:
        number, _, shown = outcome.item.partition(":")
        row = int(number)
        order = int(a_first is not None and a_first[row] != (shown == "ab"))
        version = texts.setdefault(outcome.model_version, outcome.model_version)
        for name, answers, pending, cells in targets[order] if order < len(targets) else ():
            if not pending[row]:
                continue
            answer = outcome.value.get(name) if outcome.value else {"failed": outcome.reason or ""}
            if answer and "p" in answer:
                method = texts.setdefault(answer["method"], answer["method"])
                cells += (row, method, version, answer.get("confidence"), *answer["p"])
            elif answer:
                ((status, answers.reasons[row]),) = answer.items()
                answers.status[row] = Status[status.upper()]
    for order_targets in targets:
        for _, answers, _, cells in order_targets:
            table = np.array(cells, dtype=object).reshape(-1, 4 + answers.p.shape[1])
            rows = table[:, 0].astype(np.intp)
            answers.status[rows] = Status.ANSWERED
            answers.method[rows], answers.model_version[rows] = table[:, 1], table[:, 2]
            answers.confidence[rows], answers.p[rows] = table[:, 3].astype(float), table[:, 4:].astype(float)


def _map_back(answers: Answers, a_first: NDArray[np.bool_]) -> None:
    answers.a_first = a_first
    if picks_a_side(answers.question):
        a, b = (answers.question.labels.index(side) for side in "AB")
        swapped = np.flatnonzero(~a_first)[:, None]
        answers.p[swapped, [a, b]] = answers.p[swapped, [b, a]]


def _mean(first: Answers, second: Answers) -> Answers:
    """One order alone would carry the judge's position bias, so a row needs both."""
    status = np.maximum(first.status, second.status)
    p = (first.p + second.p) / 2
    answered = status == Status.ANSWERED
    return Answers(
        first.question,
        True,
        status,
        p,
        confidence=(first.confidence + second.confidence) / 2,
        method=np.where(answered, _both(first.method, second.method), np.array(None)),
        model_version=np.where(answered, _both(first.model_version, second.model_version), np.array(None)),
        reasons=second.reasons | first.reasons,
        a_first=first.a_first,
        orders=(first, second),
    )


def _both(first: NDArray[np.object_], second: NDArray[np.object_]) -> NDArray[np.object_]:
    merged = first.copy()
    for row in np.flatnonzero(first != second):
        merged[row] = " + ".join(sorted(map(str, (first[row], second[row]))))
    return merged
