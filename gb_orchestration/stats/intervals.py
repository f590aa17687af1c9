"""Means, shares and paired differences with 95% intervals. Items with the same `clusters` label count as one draw."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from gb_orchestration.stats.sampling import (
    ROUNDING,
    UNIT,
    Bounds,
    Codes,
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


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure and its 95% interval, from `n` items in `clusters` clusters. One cluster has no `se`."""

    value: float
    low: float
    high: float
    se: float | None
    n: int
    clusters: int

    def excludes(self, null: float) -> bool:
        """Whether the whole interval lies on one side of `null`."""
        return self.low > null or self.high < null


def mean_interval(values: Values, clusters: Labels | None = None, bounds: Bounds = UNIT) -> Estimate | None:
    """The mean of values that lie within `bounds`, with a cluster-robust t interval. None for no values."""
    array = bounded(values, bounds)
    n = len(array)
    if n == 0:
        return None
    mean = float(array.mean())
    return interval_around(mean, (array - mean) / n, cluster_codes(clusters, n), bounds)


def interval_around(
    value: float, influence: Floats, codes: Codes, bounds: Bounds = UNIT, scarcest: Codes | None = None
) -> Estimate:
    """The cluster-robust t interval of a statistic, from each item's centred contribution to it.

    Where the statistic leans on a part of the sample, `scarcest` holds that part's codes and sets the caution.
    """
    n, count = len(codes), cluster_count(codes)
    scarcest = codes if scarcest is None else scarcest
    floor, ceiling = map(float, bounds)
    if cluster_count(scarcest) == 1:
        return Estimate(value, floor, ceiling, None, n, count)
    se = math.sqrt(cluster_variance(influence, codes))
    reach = t_quantile(cluster_count(scarcest) - 1) * se
    # A small or constant sample understates its spread, so leave room for values that it has not met yet.
    unseen = unseen_share(scarcest)
    low = value - max(reach, unseen * (value - floor))
    high = value + max(reach, unseen * (ceiling - value))
    return Estimate(value, max(low, floor), min(high, ceiling), se, n, count)


def share_interval(flags: Values, clusters: Labels | None = None) -> Estimate | None:
    """The share of true flags, with Wilson's interval at the sample's effective size. None for no flags."""
    array = bounded(flags)
    n = len(array)
    if n == 0:
        return None
    codes = cluster_codes(clusters, n)
    count, share = cluster_count(codes), float(array.mean())
    if count == 1:
        return Estimate(share, 0.0, 1.0, None, n, count)
    variance = cluster_variance((array - share) / n, codes)
    size = effective_size(share * (1 - share), variance, codes)
    return Estimate(share, *wilson(share, size), math.sqrt(variance), n, count)


def wilson(share: float, size: float) -> Bounds:
    """Wilson's score interval for a share of `size` independent draws."""
    pull = Z**2 / size
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return centre - reach if share > 0 else 0.0, centre + reach if share < 1 else 1.0


def paired_difference(
    first: Values, second: Values, clusters: Labels | None = None, bounds: Bounds = UNIT
) -> Estimate | None:
    """The mean of `first - second` over the same items. `bounds` is the range of the values, not of the difference."""
    same_length(first, second)
    span = bounds[1] - bounds[0]
    return mean_interval(np.subtract(bounded(first, bounds), bounded(second, bounds)), clusters, (-span, span))


def sign_test(gains: int, losses: int) -> float | None:
    """The exact two-sided p-value that gains and losses are equally likely. None when nothing changed."""
    if gains + losses == 0:
        return None
    return min(1.0, 2 * float(bdtr(min(gains, losses), gains + losses, 0.5)))


def tasks_to_settle(estimate: Estimate, null: float = 0.5) -> int | None:
    """About how many more tasks would move the interval off `null`, if the value holds.

    0 when it is off already. None when the value sits on `null`, or one cluster gives no spread to go by.
    """
    if estimate.excludes(null):
        return 0
    gap = abs(estimate.value - null)
    if estimate.se is None or gap < ROUNDING:
        return None
    reach = estimate.value - estimate.low if estimate.value > null else estimate.high - estimate.value
    return max(1, math.ceil(estimate.n * ((reach / gap) ** 2 - 1)))
