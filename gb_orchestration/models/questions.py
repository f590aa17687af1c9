"""Typed questions, and the rules that make a distribution an answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Method = Literal["native", "token_probabilities", "stated", "entailment", "derived", "recorded"]


class InvalidAnswer(Exception):
    """A reply that is no answer. It is asked again, and never becomes a score."""


class Question(BaseModel):
    """A `noul` is yes or no, a `score` has ordered levels, and a `choice` has named options."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    type: Literal["noul", "score", "choice"]
    instructions: str = Field(min_length=1)
    criteria: list[str] | dict[str, str | None] | None = None

    @model_validator(mode="after")
    def _has_fitting_criteria(self) -> Self:
        given = self.criteria
        if self.type == "noul" and given is not None and not (isinstance(given, dict) and {*given} <= {*self.labels}):
            raise ValueError('the criteria of a noul question can only describe "true" and "false"')
        if self.type == "score" and not (isinstance(given, list) and 2 <= len(given) <= 255):
            raise ValueError("a score question needs criteria: a list of 2 to 255 levels, lowest first")
        if self.type == "choice" and not (isinstance(given, dict) and 2 <= len(given) <= 255):
            raise ValueError("a choice question needs criteria: 2 to 255 options, each with its description")
        return self

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The possible answers: `false` and `true`, levels counted from `0`, or the options."""
        if self.type == "noul":
            return ("false", "true")
        if self.type == "score":
            return tuple(map(str, range(len(self.criteria or ()))))
        return tuple(self.criteria or ())

    @cached_property
    def wire(self) -> dict[str, Any]:
        """The question as System One writes it."""
        return self.model_dump(exclude_none=True)


MEETS_CRITERIA = Question(
    type="noul", instructions="Does `response` satisfy every acceptance criterion listed in `task.criteria`?"
)
# Stands in `task.criteria` when a task has only a reference, so that the questions keep their wording.
REFERENCE_CRITERION = "The response gives the same answer as `task.reference`."


@dataclass(slots=True)
class Answer:
    """What a provider said, by label, before it is checked. `choice` is the label that it named, if any."""

    probabilities: Mapping[str, Any]
    method: Method
    confidence: float | None = None
    choice: str | None = None


@dataclass(slots=True)
class Abstention:
    """The judge cannot answer this question about this item."""

    reason: str


def checked_answers(questions: Mapping[str, Question], answers: Mapping[str, Answer | Abstention]) -> dict[str, Any]:
    """Answers as they are stored: `{p, method, confidence}` with `p` in label order, or `{abstained}`."""
    stored: dict[str, Any] = {}
    for name, question in questions.items():
        answer = answers.get(name)
        if answer is None:
            raise InvalidAnswer(f"the reply does not answer {name}")
        if isinstance(answer, Abstention):
            stored[name] = {"abstained": answer.reason}
        else:
            stored[name] = _checked(name, question, answer)
    return stored


def _checked(name: str, question: Question, answer: Answer) -> dict[str, Any]:
    labels, given = question.labels, answer.probabilities
    if unknown := [label for label in (*given, answer.choice) if label is not None and label not in labels]:
        raise InvalidAnswer(f"{name} has no option {unknown[0]!r}")
    # An option left out counts as 0, which the sum then has to bear out.
    probabilities = [given.get(label, 0.0) for label in labels]
    if not all(map(_is_probability, probabilities)):
        raise InvalidAnswer(f"{name} has a probability that is not between 0 and 1: {probabilities}")
    rounding = min(0.1, 0.0151 + 0.005 * len(labels))
    if abs(sum(probabilities) - 1) > rounding:
        raise InvalidAnswer(f"the probabilities of {name} add up to {sum(probabilities):.3g}")
    stored: dict[str, Any] = {"p": probabilities, "method": answer.method}
    if question.type != "noul":
        stated = _is_probability(answer.confidence)
        stored["confidence"] = answer.confidence if stated else _confidence(question, probabilities)
    return stored


def _is_probability(value: Any) -> bool:
    return type(value) in (float, int) and 0 <= value <= 1


def _confidence(question: Question, probabilities: Sequence[float]) -> float:
    """System One's measure, for judges that report none: 0 for a uniform distribution, 1 for a certain one."""
    count, total, top = len(probabilities), sum(probabilities), max(probabilities)
    if question.type == "choice":
        return max(0.0, (top / total - 1 / count) / (1 - 1 / count))
    likeliest = probabilities.index(top)
    spread = sum(p * abs(level - likeliest) for level, p in enumerate(probabilities)) / total
    uniform_spread = sum(abs(level - (count - 1) / 2) for level in range(count)) / count
    return max(0.0, 1 - spread / uniform_spread)
