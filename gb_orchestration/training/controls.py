"""Answers known to be right or wrong, which show whether the judge can tell."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from gb_orchestration.store.training import Example

EACH_KIND = 3
SEARCHED = 200
MOST_SHARED_WORDS = 0.5
EVASION = "That is a good question, and people have given it much thought. There is a lot that could be said."


@dataclass(frozen=True)
class Control:
    """A question of the eval with an answer that the model did not give."""

    example: Example
    response: str
    right: bool

    def passed_by(self, score: int) -> bool:
        """A right answer must be called correct, and a wrong one no better than mostly wrong."""
        return score >= 4 if self.right else score <= 2


def controls_for(examples: Mapping[int, Example]) -> dict[int, Control]:
    """The reference itself as the right answer; another question's reference, or an evasion, as the wrong one."""
    rows = list(dict.fromkeys(examples.values()))
    chosen = rows[:: max(1, len(rows) // (2 * EACH_KIND))][: 2 * EACH_KIND]
    right, wrong = chosen[::2], chosen[1::2] or chosen
    controls = [Control(example, example.reference, True) for example in right]
    controls += [Control(example, _unlike(example, rows[:SEARCHED]), False) for example in wrong[:-1]]
    controls.append(Control(wrong[-1], EVASION, False))
    return dict(enumerate(controls, 1))


def _unlike(example: Example, others: list[Example]) -> str:
    """The reference that has least in common with this one, if it is far enough not to be right by chance."""
    own = _words(example.reference)

    def shared(reference: str) -> float:
        words = _words(reference)
        return len(own & words) / min(len(own), len(words)) if own and words else 1.0

    references = [other.reference for other in others if other.question != example.question]
    return min((one for one in references if shared(one) <= MOST_SHARED_WORDS), key=shared, default=EVASION)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
