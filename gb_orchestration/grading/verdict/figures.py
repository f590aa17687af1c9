"""The figures of a verdict. An undefined figure is None, and every interval is 95%."""

from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from typing import Any

from gb_orchestration.grading.generation import Contestant
from gb_orchestration.models.profile import Profile
from gb_orchestration.stats.agreement import CalibrationBin, Confusion, Skill
from gb_orchestration.stats.intervals import Estimate
from gb_orchestration.stats.ratings import Rating

PREFERENCE = "preference"
CHECKS, PASSED = "checks", "passed"


class Finding(StrEnum):
    """How the first of two models stands to the second."""

    BETTER = "better"
    WORSE = "worse"
    UNSETTLED = "not yet distinguishable"
    NONE = "no verdict"


@dataclass(frozen=True)
class Counts:
    """What became of the tasks or responses within a judge's limit. `unpaired` lack a text to grade or to compare."""

    scored: int
    failed: int
    abstained: int
    pending: int
    not_asked: int
    unpaired: int

    @property
    def total(self) -> int:
        """All of them."""
        return sum(vars(self).values())

    @property
    def gaps(self) -> str:
        """Such as `3 failed, 1 unpaired`."""
        gaps = {name.replace("_", " "): count for name, count in vars(self).items() if name != "scored"}
        return ", ".join(f"{count:,} {name}" for name, count in gaps.items() if count)


@dataclass(frozen=True)
class Grade:
    """One question's answers. `mean` is the share judged yes, the mean level, or the share of picks for a side."""

    is_share: bool
    counts: Counts
    mean: Estimate | None = None
    mean_probability: Estimate | None = None
    options: dict[str, Estimate] | None = None
    levels: int | None = None


@dataclass(frozen=True)
class Difference:
    """A paired difference, with the prompts on which it is above and below 0, and their exact sign test."""

    is_share: bool
    n: int
    difference: Estimate
    gains: int
    losses: int
    p_value: float | None


@dataclass(frozen=True)
class Corrected:
    """The win rate that people would give on `n` tasks, from the judge's answers and this many random labels."""

    labels: int
    n: int
    win_rate: Estimate


@dataclass(frozen=True)
class Matchup:
    """Two models under one judge, from the first one's side.

    `finding` follows `decided_by`: the corrected rate if there is one, widened for the number of pairs of models.
    `more_to_settle` counts tasks or, for a corrected rate, labelled tasks. `label_gaps` is how much more the judge
    gives the first model than people do on the same pairs.
    """

    models: tuple[str, str]
    n: int
    win_rate: Estimate | None
    corrected: Corrected | None
    why_not_corrected: str | None
    decided_by: Estimate | None
    finding: Finding
    more_to_settle: int | None
    counts: Counts
    coverage: float
    wins: int
    ties: int
    losses: int
    length_controlled: Estimate | None
    label_gaps: dict[str, Estimate]
    differences: dict[str, Difference]
    other_questions: dict[str, Grade]


@dataclass(frozen=True)
class HumanCheck:
    """A judge's verdicts against `n` random labels, which stand for `population` pairs.

    With both orders, `accuracy` is that of the averaged answer, and `accuracy_by_order` has A first, then B first.
    """

    n: int
    unanswered: int
    population: int
    accuracy: Estimate | None
    accuracy_by_order: tuple[float, float] | None
    mean_order_accuracy: float | None
    kappa: Estimate | None
    brier: Estimate | None
    skill: Skill
    confusion: Confusion
    calibration: tuple[CalibrationBin, ...]


@dataclass(frozen=True)
class Agreement:
    """Two judges' verdicts on the items that both answered."""

    judges: tuple[str, str]
    question: str
    n: int
    rate: Estimate | None
    kappa: Estimate | None
    confusion: Confusion


@dataclass(frozen=True)
class LabellerAgreement:
    """Two people's labels on the pairs that both labelled."""

    labellers: tuple[str, str]
    n: int
    rate: Estimate | None
    kappa: Estimate | None


@dataclass(frozen=True)
class JudgeVerdict:
    """One judge's findings and its report card. `withheld` says why it gets no verdict."""

    name: str
    sentence: str
    caveats: list[str]
    withheld: str | None
    complete: bool
    limit: int | None
    cost_usd: float | None
    spent_usd: float | None
    model: str | None
    model_versions: list[str]
    methods: list[str]
    parent: str | None
    changes_from_parent: dict[str, tuple[Any, Any]]
    pairs: list[Matchup]
    models: dict[str, dict[str, Grade]]
    pair_questions: dict[str, Grade]
    ratings: tuple[tuple[Rating, ...], ...] | None
    first_slot: Estimate | None
    position_bias: bool | None
    order_agreement: Estimate | None
    longer_wins: Estimate | None
    human: HumanCheck | None
    correct_accuracy: Estimate | None


@dataclass(frozen=True)
class Verdict:
    """A run's figures. `sentence` is that of the judge `lead`, with any disagreement between the judges."""

    run: str
    sentence: str
    lead: str | None
    judges_disagree: bool
    notes: list[str]
    tasks: int
    models: list[str]
    snapshot: str
    workflow_version: str
    judges: dict[str, JudgeVerdict]
    checks: dict[str, Grade]
    labelled: int
    randomly_labelled: int
    split_labels: int
    labellers: list[LabellerAgreement]
    agreement: list[Agreement]
    generation: list[Contestant]

    @property
    def caveats(self) -> list[str]:
        """All that must be read with the sentence."""
        return self.notes + [caveat for judge in self.judges.values() for caveat in judge.caveats]


def as_json(value: Any) -> Any:
    """Figures as plain values. An estimate `x` becomes `x` and `x_ci`; a win rate has `ci` and `se`."""
    if isinstance(value, Estimate):
        return {"value": value.value, "ci": [value.low, value.high], "n": value.n}
    if isinstance(value, Profile):
        return value.identity()
    if isinstance(value, dict):
        return {name: as_json(one) for name, one in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(one) for one in value]
    if not is_dataclass(value):
        return value
    plain: dict[str, Any] = {}
    for field in fields(value):
        one = getattr(value, field.name)
        if field.type not in (Estimate, Estimate | None):
            plain[field.name] = as_json(one)
        elif field.name == "win_rate":
            plain |= {"win_rate": one and one.value, "se": one and one.se, "ci": one and [one.low, one.high]}
        else:
            plain |= {field.name: one and one.value, f"{field.name}_ci": one and [one.low, one.high]}
    return plain
