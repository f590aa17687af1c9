"""Bradley-Terry ratings from pairwise outcomes, on the Elo scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gb_orchestration.stats.logistic import fit_logistic
from gb_orchestration.stats.sampling import (
    Codes,
    Floats,
    Labels,
    Values,
    bounded,
    cluster_codes,
    encode,
    same_length,
    t_quantile,
)

CENTRE = 1000.0
POINTS_PER_LOGIT = 400 / math.log(10)


@dataclass(frozen=True, slots=True)
class Rating:
    """One model's rating from its `n` comparisons. A model seen in one cluster has no interval.

    For an undefeated model the data set no upper limit, and for a winless one no lower limit: trust the other end.
    """

    model: str
    value: float
    low: float | None
    high: float | None
    se: float | None
    n: int
    undefeated: bool
    winless: bool


@dataclass(frozen=True, slots=True)
class Ratings:
    """Groups of models that comparisons link, largest first, each best first and averaging 1000."""

    groups: tuple[tuple[Rating, ...], ...]

    @property
    def connected(self) -> bool:
        """Whether all the ratings share one scale. Those of different groups cannot be compared."""
        return len(self.groups) == 1


def bradley_terry(
    first: Sequence[str], second: Sequence[str], outcomes: Values, clusters: Labels | None = None
) -> Ratings | None:
    """Rate models from each comparison's P(first wins) + P(tie) / 2. None when no two different models met."""
    n = same_length(first, second, outcomes)
    scores, codes = bounded(outcomes), cluster_codes(clusters, n)
    models, players = encode([*first, *second])
    sides = players.reshape(2, n)
    group_of = _link(sides, len(models))
    groups = []
    for group in np.unique(group_of):
        rows = (group_of[sides[0]] == group) & (sides[0] != sides[1])
        if rows.any():
            members = np.flatnonzero(group_of == group)
            left, right = np.searchsorted(members, sides[:, rows])
            groups.append(_rate([models[i] for i in members], left, right, scores[rows], encode(codes[rows])[1]))
    groups.sort(key=lambda group: (-len(group), group[0].model))
    return Ratings(tuple(groups)) if groups else None


def _link(sides: Codes, size: int) -> Codes:
    """For each model, a number that it shares with every model that a chain of comparisons reaches."""
    group_of = np.arange(size)
    for pair in np.flatnonzero(np.bincount(sides[0] * size + sides[1])):
        group_of[group_of == group_of[pair // size]] = group_of[pair % size]
    return group_of


def _rate(models: list[str], left: Codes, right: Codes, scores: Floats, codes: Codes) -> tuple[Rating, ...]:
    size, cluster_total = len(models), int(codes.max()) + 1
    scores = np.where(left < right, scores, 1 - scores)
    left, right = np.minimum(left, right), np.maximum(left, right)
    pairs, pair_of, games = np.unique(left * size + right, return_inverse=True, return_counts=True)
    design = np.eye(size)[pairs // size] - np.eye(size)[pairs % size]

    # Each model plays one imagined cluster, half won and half lost, spread over its opponents.
    # That keeps an undefeated model's rating finite, and a constant sample's interval open.
    share = np.abs(design) @ (1 / np.abs(design).sum(axis=0)) / 2
    cells, repeats = np.unique(pair_of * cluster_total + codes, return_counts=True)
    cluster_size = np.bincount(cells // cluster_total, repeats**2) / games
    imagined = share * cluster_size
    won = (np.bincount(pair_of, scores) + imagined / 2) / (games + imagined)
    # Only differences are identified: this penalty holds the mean at 0 and moves nothing else.
    strength, inverse = fit_logistic(design, won, games + imagined, np.ones((size, size)))
    predicted = expit(design @ strength)

    def by_cluster(for_left: Floats, for_right: Floats) -> Floats:
        slots = np.concatenate([codes * size + left, codes * size + right])
        totals = np.bincount(slots, np.concatenate([for_left, for_right]), cluster_total * size)
        return np.asarray(totals, dtype=np.float64).reshape(cluster_total, size)

    residuals = scores - predicted[pair_of]
    gradients = by_cluster(residuals, -residuals)
    imagined_spread = imagined * cluster_size * (predicted**2 + (1 - predicted) ** 2) / 2
    spread = gradients.T @ gradients + (design.T * imagined_spread) @ design
    variances = np.diag(inverse @ spread @ inverse)
    played = by_cluster(np.ones_like(scores), np.ones_like(scores))
    points = by_cluster(scores, 1 - scores).sum(axis=0)
    ratings = map(_rating, models, strength, variances, played.T, points)
    return tuple(sorted(ratings, key=lambda rating: (-round(rating.value, 6), rating.model)))


def _rating(model: str, strength: float, variance: float, played: Floats, points: float) -> Rating:
    value, n, count = CENTRE + POINTS_PER_LOGIT * float(strength), int(played.sum()), int(np.count_nonzero(played))
    undefeated, winless = bool(points == n), bool(points == 0)
    if count == 1:
        return Rating(model, value, None, None, None, n, undefeated, winless)
    se = POINTS_PER_LOGIT * math.sqrt(variance * count / (count - 1))
    reach = t_quantile(count - 1) * se
    return Rating(model, value, value - reach, value + reach, se, n, undefeated, winless)
