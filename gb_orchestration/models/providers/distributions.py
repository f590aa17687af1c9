"""Turning what providers report into probabilities by label. The engine checks their range and sum."""

from collections.abc import Sequence
from typing import Any

from gb_orchestration.models.questions import Answer, InvalidAnswer, Method, Question

#: With less of its probability on the labels than this, a model was about to write something else.
LEAST_LABEL_MASS = 0.5


def distribution(given: Any) -> dict[str, Any]:
    """Probabilities by label, as given."""
    if not isinstance(given, dict):
        raise InvalidAnswer(f"the probabilities are not given by label: {given!r:.100}")
    return given


def yes_or_no(probability: Any, method: Method) -> Answer:
    """The answer that a probability of yes stands for."""
    if type(probability) not in (float, int):
        raise InvalidAnswer(f"{probability!r:.100} is no probability")
    return Answer({"false": 1 - probability, "true": probability}, method)


def from_token_masses(name: str, question: Question, masses: Sequence[float]) -> Answer:
    """Each label's share of the probability that the labels' tokens have together."""
    total = sum(masses)
    if not LEAST_LABEL_MASS <= total <= 1.05:
        raise InvalidAnswer(f"the model gave the answers to {name} a probability of {total:.3g} in all")
    shares = {label: mass / total for label, mass in zip(question.labels, masses, strict=True)}
    return Answer(shares, "token_probabilities")
