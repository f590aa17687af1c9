"""Each question of an eval with its response and score, as far as they are stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from gb_orchestration.store.attempts import Outcome, read_outcomes
from gb_orchestration.store.database import Database
from gb_orchestration.store.training import Example
from gb_orchestration.training.controls import Control
from gb_orchestration.training.scoring import scored_key
from gb_orchestration.training.stages import Side, response_stage, score_stage

Verdict = Literal["correct", "partial", "incorrect"]
State = Literal["pending", "answered", "scored", "failed", "abstained"]
VERDICTS: tuple[Verdict, ...] = ("incorrect", "incorrect", "partial", "partial", "correct", "correct")


@dataclass
class Case:
    """One question. `row` counts from 1 in the dataset. A failed one is asked again on resuming."""

    row: int
    question: str
    reference: str
    state: State = "pending"
    response: str | None = None
    truncated: bool = False
    score: int | None = None
    verdict: Verdict | None = None
    reason: str | None = None
    error: str | None = None
    method: str | None = None
    model_version: str | None = None
    judge_version: str | None = None


def read_cases(database: Database, judging_id: int, side: Side, examples: Mapping[int, Example]) -> list[Case]:
    """The model's or the baseline's cases, in the dataset's order."""
    cases = {str(row): Case(row, example.question, example.reference) for row, example in examples.items()}
    for outcome in read_outcomes(database, judging_id, response_stage(side)):
        case = cases[outcome.item]
        if outcome.status == "answered":
            case.state, case.response, case.model_version = "answered", outcome.value["text"], outcome.model_version
            case.truncated = outcome.value["stop"] == "truncated"
        else:
            case.state, case.error = "failed", f"The model did not answer: {outcome.reason}"
    return _with_scores(database, judging_id, side, cases)


def read_controls(database: Database, judging_id: int, controls: Mapping[int, Control]) -> list[Case]:
    """The controls' cases."""
    cases = {
        str(row): Case(row, control.example.question, control.example.reference, "answered", control.response)
        for row, control in controls.items()
    }
    return _with_scores(database, judging_id, "control", cases)


def _with_scores(database: Database, judging_id: int, side: Side, cases: Mapping[str, Case]) -> list[Case]:
    for outcome in read_outcomes(database, judging_id, score_stage(side)):
        case = cases.get(outcome.item)
        if case and case.response is not None and outcome.key == scored_key(case.response):
            _add_score(case, outcome)
    return list(cases.values())


def _add_score(case: Case, outcome: Outcome) -> None:
    if outcome.status == "answered":
        case.state, case.judge_version = "scored", outcome.model_version
        case.score, case.reason, case.method = (outcome.value[name] for name in ("score", "reason", "method"))
        case.verdict = VERDICTS[outcome.value["score"]]
    else:
        case.state = outcome.status
        case.error = f"The judge {'gave no score' if outcome.status == 'failed' else 'abstained'}: {outcome.reason}"
