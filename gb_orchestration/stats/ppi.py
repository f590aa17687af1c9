"""Correct a judge's mean with a random sample of human labels, by prediction-powered inference (PPI++)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gb_orchestration.stats.intervals import Estimate, mean_interval
from gb_orchestration.stats.sampling import (
    ROUNDING,
    Floats,
    Labels,
    Values,
    Z,
    bounded,
    cluster_codes,
    cluster_count,
    cluster_variance,
    effective_size,
    same_length,
    t_quantile,
    unseen_share,
)


def corrected_mean(
    judge: Values, labelled: Sequence[int] | NDArray[Any], human: Values, clusters: Labels | None = None
) -> Estimate | None:
    """The mean that people would give on tasks like these. None without labels.

    `judge` and `clusters` cover every task. `labelled` holds the positions of a *random* subset of them, and `human`
    people's values for those. Values are from 0 to 1. The result's `n` and `clusters` count the labels.
    """
    predictions, truth = bounded(judge), bounded(human)
    total, n = len(predictions), same_length(labelled, human)
    if n == 0:
        return None
    rows, codes = np.asarray(labelled), cluster_codes(clusters, total)
    if rows.dtype.kind not in "iu" or rows.min() < 0 or len(np.unique(rows)) < n:
        raise ValueError("labelled must hold distinct positions in judge")
    sample = codes[rows]
    count = cluster_count(sample)
    if n == total or count < 3:
        return mean_interval(truth, sample)

    weighted = _judge_weight(predictions[rows], truth) * predictions
    errors = truth - weighted[rows]
    value = float(np.clip(weighted.mean() + errors.mean(), 0, 1))
    # A labelled task counts in both terms. The root pays for the degree of freedom spent on the weight.
    influence = (weighted - weighted.mean()) / total
    influence[rows] += (errors - errors.mean()) / n * math.sqrt(count / (count - 2))
    variance = float(np.square(np.bincount(codes, influence)).sum())

    size = effective_size(float(truth.var()), cluster_variance((truth - truth.mean()) / n, sample), sample)
    quantile = Z * t_quantile(count - 1) / t_quantile(n - 1)
    judge_variance = float(weighted.var()) * (1 - n / total)

    def reach(room: float) -> float:
        """How far the truth may lie towards a bound that is `room` away.

        A few dozen labels often miss a judge's rare errors, so the variance seen is too small just when the value
        is wrong. As Wilson does, use the variance that would hold at the interval's end, where a share s of tasks
        sits at the bound whatever the judge said, and solve for s:
        (s room)² = quantile² ((1 - s) variance + (s judge_variance + s (1 - s) room²) / size)
        """
        if room < ROUNDING:
            return 0.0
        a = room**2 * (1 / quantile**2 + 1 / size)
        b = (judge_variance + room**2) / size - variance
        share = (b + math.sqrt(b**2 + 4 * a * variance)) / (2 * a)
        return room * min(max(share, unseen_share(sample)), 1)

    return Estimate(value, value - reach(value), value + reach(1 - value), math.sqrt(variance), n, count)


def _judge_weight(predictions: Floats, truth: Floats) -> float:
    """The weight from 0 (ignore the judge) to 1 that leaves the least variance."""
    spread = predictions - predictions.mean()
    return float(np.clip(spread @ truth / (spread @ spread), 0, 1)) if spread @ spread > ROUNDING else 0.0
