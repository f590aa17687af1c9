"""Intervals that hold together: over several comparisons, and over the strata of one population."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from gb_orchestration.stats.intervals import Estimate
from gb_orchestration.stats.sampling import TAIL, UNIT, Bounds, t_quantile


def one_of_many(rate: Estimate, comparisons: int, bounds: Bounds = UNIT) -> Estimate:
    """An interval, widened so that all of `comparisons` such intervals hold at once (Bonferroni)."""
    if comparisons == 1 or rate.se is None:
        return rate
    stretch = float(stdtrit(rate.clusters - 1, 1 - TAIL / comparisons)) / t_quantile(rate.clusters - 1)
    low, high = (rate.value + stretch * (end - rate.value) for end in (rate.low, rate.high))
    return replace(rate, low=max(low, bounds[0]), high=min(high, bounds[1]))


def stratified(rates: Sequence[Estimate], sizes: Sequence[int], independent: bool = True) -> Estimate:
    """A population's rate from those of its strata, each weighed by its size and not by its sample's.

    Each end gathers the strata's distances to their own (Zou and Donner's MOVER). Strata that share clusters are not
    `independent`, and their distances are added, as if they erred together.
    """
    if len(rates) == 1:
        return rates[0]
    weights = np.divide(sizes, sum(sizes))
    values, lows, highs = np.array([(one.value, one.low, one.high) for one in rates]).T
    value, clusters = float(weights @ values), sum(one.clusters for one in rates)
    # The strata's sizes are themselves a draw.
    between = math.sqrt(weights @ (values - value) ** 2 / sum(sizes))

    def gathered(distances: Sequence[float], multiple: float) -> float:
        within = np.linalg.norm(weights * distances, ord=2 if independent else 1)
        return math.hypot(within, multiple * between)

    down, up = (gathered(side, t_quantile(clusters - 1)) for side in (values - lows, highs - values))
    se = gathered([0.5 if one.se is None else one.se for one in rates], 1)
    return Estimate(value, max(value - down, 0.0), min(value + up, 1.0), se, sum(one.n for one in rates), clusters)
