"""What an entailment model is asked about a response, and how its scores become one probability."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gb_orchestration.models.providers.local_wording import (
    is_sentence,
    only_repeats,
    overlap,
    question_in,
    swaps_a_detail,
    terms,
)
from gb_orchestration.models.questions import REFERENCE_CRITERION

Combine = Callable[[Sequence[float]], float]

# Chosen on the tuning part of benchmarks/local_judge_data.py. The first also tempers the model's overconfidence.
ENTAILMENT_WEIGHT, OVERLAP_WEIGHT = 0.29, 0.6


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
        case {"task": {"criteria": criteria} as task, "response": {"text": str(response)}} if _texts(criteria):
            against_reference = _texts(criteria) == [REFERENCE_CRITERION]
        case _:
            raise Unjudgeable("there is no `response.text` with `task.criteria` or a reference to check it against")
    references = _texts(task.get("reference"))
    if against_reference and not references:
        raise Unjudgeable("`task.reference` holds no text to check the response against")
    if not response.strip():
        return [], lambda _: 0.0
    if against_reference:
        return _against_references(str(task.get("prompt") or "").strip(), response.strip(), references)
    # With the prompt in the premise, the prompt alone would meet many criteria.
    return [Claim(response, criterion) for criterion in _texts(criteria)], min


def _against_references(prompt: str, response: str, references: list[str]) -> tuple[list[Claim], Combine]:
    if any(response.rstrip(".") == reference.rstrip(".") for reference in references):
        return [], lambda _: 1.0
    question = question_in(prompt)
    if only_repeats(response, prompt) or only_repeats(response, question):
        return [], lambda _: 0.0
    possible = [reference for reference in references if not swaps_a_detail(question, response, reference)]
    overlaps = [overlap(question, response, reference) for reference in possible]

    def combine(entailments: Sequence[float]) -> float:
        return max(map(_calibrated, entailments, overlaps), default=0.0)

    return [_reference_claim(question, response, reference) for reference in possible], combine


def _reference_claim(question: str, response: str, reference: str) -> Claim:
    hypothesis = reference if is_sentence(reference) else f"The answer is {reference.rstrip('.')}."
    # A question that holds a short answer among its options would entail it whatever the response says.
    if not question or (not is_sentence(reference) and terms(reference) <= terms(question)):
        return Claim(f"Answer: {response}", hypothesis)
    return Claim(f"Question: {question}\nAnswer: {response}", hypothesis)


def _calibrated(entailment: float, shared: float) -> float:
    bounded = min(max(entailment, 1e-6), 1 - 1e-6)
    log_odds = ENTAILMENT_WEIGHT * math.log(bounded / (1 - bounded)) + OVERLAP_WEIGHT * shared
    return 1 / (1 + math.exp(-log_odds))


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    return [text for one in values if one is not None and (text := str(one).strip())]
