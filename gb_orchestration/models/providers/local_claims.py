"""What an entailment model is asked about a response, and how its scores become one probability."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gb_orchestration.models.questions import REFERENCE_CRITERION

Combine = Callable[[Sequence[float]], float]


class Unjudgeable(Exception):
    """The reason to abstain."""


@dataclass(frozen=True)
class Claim:
    """Does the premise entail the hypothesis?"""

    premise: str
    hypothesis: str


def claims_for(state: Any) -> tuple[list[Claim], Combine]:
    """The claims to score, and the function from their scores to the probability that the response is correct."""
    match state:
        case {"task": {"criteria": [_, *_] as criteria} as task, "response": {"text": str(text)}}:
            pass
        case _:
            raise Unjudgeable("there is no `response.text` with `task.criteria` or a reference to check it against")
    if not text.strip():
        return [], lambda _: 0.0
    if list(criteria) != [REFERENCE_CRITERION]:
        return [Claim(text, criterion) for criterion in criteria], min
    references = task["reference"] if isinstance(task["reference"], list) else [task["reference"]]
    return [Claim(text, f"The answer is {reference}.") for reference in references], max
