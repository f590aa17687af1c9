"""A preference worked out from correctness and the code checks, for a judge that cannot compare two texts."""

from collections.abc import Iterator

import numpy as np

from gb_orchestration.grading.answers import Answers, Status
from gb_orchestration.grading.plan import Plan, pair_item
from gb_orchestration.grading.workflow import Evaluate
from gb_orchestration.models.questions import Abstention, Answer, checked_answers
from gb_orchestration.store.attempts import Outcome

NOTHING_TO_GO_BY = "the task has no criteria, reference or deciding check, and this judge is at chance without them"


def derive(plan: Plan, stage: Evaluate, correct: Answers | None) -> Iterator[Outcome]:
    """An outcome for each pair whose two grades are in."""
    snapshot = plan.run.snapshot
    questions = {name: stage.questions[name] for name in plan.derived(stage)}
    for row in plan.rows(stage) if questions else ():
        sides = list(snapshot.pairs[row])
        status = Status(correct.status[sides].max()) if correct else Status.NOT_ASKED
        if status is Status.PENDING:
            continue
        if status is Status.FAILED:
            yield Outcome(stage.id, pair_item(row, True), "failed", reason="a response's grade failed")
            continue
        chances = correct.values[sides] if correct else np.full(2, np.nan)
        answer = _preference([snapshot.responses[side].passes_checks for side in sides], chances.tolist())
        if isinstance(answer, Abstention) and correct and status is Status.ABSTAINED:
            answer = Abstention(correct.reasons.get(sides[0]) or correct.reasons[sides[1]])
        value = checked_answers(questions, dict.fromkeys(questions, answer))
        yield Outcome(stage.id, pair_item(row, True), "answered", value=value)


def _preference(checks: list[bool | None], chances: list[float]) -> Answer | Abstention:
    if checks[0] != checks[1]:
        # Code is certain and the model is not, so a failed check loses. The winner's grade sets the margin.
        winner = checks.index(True)
        win = 1.0 if np.isnan(chances[winner]) else (1 + chances[winner]) / 2
        return Answer({"AB"[winner]: win, "tie": 1 - win}, "derived")
    if np.isnan(chances).any():
        return Abstention(NOTHING_TO_GO_BY)
    a, b = chances[0] * (1 - chances[1]), chances[1] * (1 - chances[0])
    return Answer({"A": a, "B": b, "tie": max(0.0, 1 - a - b)}, "derived")
