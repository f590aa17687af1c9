"""An eval's figures. Only scored cases count in a mean, and a repeated question is one draw."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gb_orchestration.stats.intervals import Estimate, mean_interval, paired_difference, share_interval, sign_test
from gb_orchestration.training.cases import Case

SCALE = (0.0, 5.0)


@dataclass(frozen=True)
class Counts:
    """Cases by how they ended. An errored one has no score: the model or the judge failed, or the judge abstained."""

    correct: int
    partial: int
    incorrect: int
    errored: int


@dataclass(frozen=True)
class Figures:
    """One model's result. The two means are over the `scored` cases, with 95% intervals, and null if there are none."""

    mean_score: float | None
    mean_score_ci: tuple[float, float] | None
    correct_rate: float | None
    correct_rate_ci: tuple[float, float] | None
    counts: Counts
    total: int
    answered: int
    scored: int
    pending: int


@dataclass(frozen=True)
class Gain:
    """The model minus its baseline, over the `n` questions scored for both. `learned` and `forgotten` are rows."""

    n: int
    mean_score: float | None
    mean_score_ci: tuple[float, float] | None
    correct_rate: float | None
    correct_rate_ci: tuple[float, float] | None
    learned: list[int]
    forgotten: list[int]
    p_value: float | None


def figures_of(cases: Sequence[Case]) -> Figures:
    """The means and counts of one side."""
    scored = [case for case in cases if case.score is not None]
    clusters, verdicts = [case.question for case in scored], Counter(case.verdict for case in scored)
    errored = sum(case.error is not None for case in cases)
    return Figures(
        *_split(mean_interval(_scores(scored), clusters, SCALE)),
        *_split(share_interval(_correct(scored), clusters)),
        counts=Counts(verdicts["correct"], verdicts["partial"], verdicts["incorrect"], errored),
        total=len(cases),
        answered=sum(case.response is not None for case in cases),
        scored=len(scored),
        pending=len(cases) - len(scored) - errored,
    )


def gain_of(model: Sequence[Case], baseline: Sequence[Case]) -> Gain:
    """The paired differences. Learned means correct now and not before; forgotten is the reverse."""
    pairs = [pair for pair in zip(model, baseline, strict=True) if all(case.score is not None for case in pair)]
    after, before = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    clusters = [case.question for case in after]
    changes = [now - then for now, then in zip(_correct(after), _correct(before), strict=True)]
    by_question: Counter[str] = Counter()
    for question, change in zip(clusters, changes, strict=True):
        by_question[question] += change
    return Gain(
        len(pairs),
        *_split(paired_difference(_scores(after), _scores(before), clusters, SCALE)),
        *_split(paired_difference(_correct(after), _correct(before), clusters)),
        learned=[case.row for case, change in zip(after, changes, strict=True) if change > 0],
        forgotten=[case.row for case, change in zip(after, changes, strict=True) if change < 0],
        p_value=sign_test(sum(net > 0 for net in by_question.values()), sum(net < 0 for net in by_question.values())),
    )


def _scores(cases: Sequence[Case]) -> list[int]:
    return [case.score for case in cases if case.score is not None]


def _correct(cases: Sequence[Case]) -> list[int]:
    return [int(case.verdict == "correct") for case in cases]


def _split(estimate: Estimate | None) -> tuple[float | None, tuple[float, float] | None]:
    return (None, None) if estimate is None else (estimate.value, (estimate.low, estimate.high))
