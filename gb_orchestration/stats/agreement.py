"""How far two sets of verdicts on the same items agree. Leave unanswered items out before calling."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gb_orchestration.stats.intervals import Estimate, interval_around, mean_interval, share_interval, wilson
from gb_orchestration.stats.sampling import (
    ROUNDING,
    Codes,
    Floats,
    Labels,
    Values,
    bounded,
    cluster_codes,
    cluster_count,
    effective_clusters,
    encode,
    same_length,
    t_quantile,
)

USEFUL_SKILL = 0.5  # halfway from guessing to perfect: 75% right on two classes


class Skill(StrEnum):
    """What labels show about a judge."""

    BETTER = "better than chance"
    CHANCE = "no better than chance"
    UNKNOWN = "too few labels to say"


@dataclass(frozen=True, slots=True)
class Confusion:
    """`counts[i][j]` items are `classes[i]` in the first set of verdicts and `classes[j]` in the second."""

    classes: tuple[Any, ...]
    counts: tuple[tuple[int, ...], ...]


@dataclass(frozen=True, slots=True)
class CalibrationBin:
    """The items with a probability from `low` to `high`: its mean, and how often the event happened."""

    low: float
    high: float
    predicted: float
    observed: Estimate


def agreement_rate(first: Labels, second: Labels, clusters: Labels | None = None) -> Estimate | None:
    """The share of items with the same verdict, which is accuracy when one side is the truth. None for no items."""
    _, rows, columns = _encode_both(first, second)
    return share_interval(rows == columns, clusters)


def cohen_kappa(first: Labels, second: Labels, clusters: Labels | None = None) -> Estimate | None:
    """Cohen's kappa. None for no items, or when both sides only ever give the same one verdict."""
    classes, rows, columns = _encode_both(first, second)
    if len(classes) < 2:
        return None
    n = len(rows)
    shares = _table(rows, columns, len(classes)) / n
    by_row, by_column = shares.sum(axis=1), shares.sum(axis=0)
    chance = float(by_row @ by_column)
    kappa = (float(np.mean(rows == columns)) - chance) / (1 - chance)
    pull = ((rows == columns) - (1 - kappa) * (by_column[rows] + by_row[columns])) / (1 - chance)
    codes = cluster_codes(clusters, n)
    # Agreement on the commonest verdict says little, so the caution follows the items where either side gave another.
    commonest = np.argmax(by_row + by_column)
    telling = codes[(rows != commonest) | (columns != commonest)]
    return interval_around(kappa, (pull - pull.mean()) / n, codes, (-1, 1), telling)


def confusion(first: Labels, second: Labels, classes: Sequence[Hashable] = ()) -> Confusion:
    """The confusion table, with `classes` first and in their order, then any other verdicts sorted as text."""
    seen, rows, columns = _encode_both(first, second)
    ordered = [*classes, *sorted((label for label in seen if label not in classes), key=str)]
    place = np.array([ordered.index(label) for label in seen], dtype=np.intp)
    counts = _table(place[rows], place[columns], len(ordered))
    return Confusion(tuple(ordered), tuple(map(tuple, counts.tolist())))


def brier_score(
    probabilities: Sequence[Sequence[float]] | NDArray[Any],
    truth: Labels,
    classes: Sequence[Hashable],
    clusters: Labels | None = None,
) -> Estimate | None:
    """The multiclass Brier score, from 0 (perfect) to 2. Each row holds the probabilities of `classes`, in order."""
    n = same_length(range(len(probabilities)), truth)
    if n == 0:
        return None
    seen, codes = encode(truth)
    happened = np.eye(len(classes))[[classes.index(label) for label in seen]][codes]
    errors = np.square(bounded(np.ravel(probabilities)).reshape(happened.shape) - happened).sum(axis=1)
    return mean_interval(errors, clusters, (0, 2))


def calibration_bins(
    probabilities: Values, happened: Values, clusters: Labels | None = None, bins: int = 10
) -> tuple[CalibrationBin, ...]:
    """Equal-width bins of an event's probability, each including its upper edge. Empty bins are left out."""
    codes = cluster_codes(clusters, same_length(probabilities, happened))
    predicted, events = bounded(probabilities), bounded(happened)
    bin_of = np.maximum(np.ceil(predicted * bins - ROUNDING) - 1, 0)
    return tuple(
        CalibrationBin(index / bins, (index + 1) / bins, float(predicted[inside].mean()), observed)
        for index in range(bins)
        if (observed := share_interval(events[inside := bin_of == index], codes[inside]))
    )


def skill_against_chance(verdicts: Labels, labels: Labels, clusters: Labels | None = None) -> Skill:
    """Whether the judge's verdicts follow the labels more than a guess would.

    Failing to show skill is not enough for CHANCE: the labels must also rule out a useful judge.
    """
    classes, truth, said = _encode_both(labels, verdicts)
    codes = cluster_codes(clusters, len(truth))
    if cluster_count(codes) < 2:
        return Skill.UNKNOWN
    size, kinds = effective_clusters(codes), max(len(classes), 2)
    shares = _table(truth, said, kinds) / len(truth)
    # Four imagined items, spread evenly (Agresti and Caffo), keep empty cells from looking like certainty.
    skill, se = _informedness(shares * size + 4 / kinds**2)
    reach = t_quantile(cluster_count(codes) - 1) * se
    accuracy = float(np.trace(shares))
    if skill > reach and accuracy > shares.sum(axis=1) @ shares.sum(axis=0) + ROUNDING:
        return Skill.BETTER
    # Nearly unanimous labels say little about informedness, but can still show that the judge is often wrong.
    guess = 1 / max(len(np.unique(truth)), 2)
    often_wrong = wilson(accuracy, size)[1] < guess + USEFUL_SKILL * (1 - guess)
    return Skill.CHANCE if often_wrong or skill + reach < USEFUL_SKILL else Skill.UNKNOWN


def _informedness(counts: Floats) -> tuple[float, float]:
    """Agreement beyond chance as a share of a perfect judge's (Youden's J on two classes), and its standard error.

    Unlike kappa, it does not fall for a sound judge when one label is much the commonest.
    """
    shares = counts / counts.sum()
    truth, said = shares.sum(axis=1), shares.sum(axis=0)
    room = 1 - truth @ truth
    value = (np.trace(shares) - truth @ said) / room
    pull = (np.eye(len(truth)) - said[:, None] - truth[None, :] + 2 * value * truth[:, None]) / room
    variance = (shares * (pull - (shares * pull).sum()) ** 2).sum() / counts.sum()
    return float(value), math.sqrt(variance)


def _encode_both(first: Labels, second: Labels) -> tuple[list[Any], Codes, Codes]:
    same_length(first, second)
    (first_seen, rows), (second_seen, columns) = encode(first), encode(second)
    classes, place = encode(first_seen + second_seen)
    if any(label is None or label != label for label in classes):
        raise ValueError("a missing verdict cannot agree or disagree: leave its item out")
    return classes, rows, place[len(first_seen) :][columns]


def _table(rows: Codes, columns: Codes, size: int) -> Codes:
    return np.bincount(rows * size + columns, minlength=size**2).reshape(size, size)
