"""What every interval needs: checked arrays, cluster codes and cluster-robust variances."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
Values = Sequence[float] | NDArray[Any]
Labels = Sequence[Hashable] | NDArray[Any]
Bounds = tuple[float, float]

UNIT: Bounds = (0.0, 1.0)
TAIL = 0.025
Z = 1.959963984540054
ROUNDING = 1e-9


def bounded(values: Values, bounds: Bounds = UNIT) -> Floats:
    """The values as an array. A missing or out-of-range one is the caller's bug, and never becomes a score."""
    array = np.asarray(values, dtype=np.float64)
    inside = (array >= bounds[0] - 1e-6) & (array <= bounds[1] + 1e-6)
    if not inside.all():
        raise ValueError(f"{array[~inside][0]} is not a number from {bounds[0]} to {bounds[1]}")
    return np.clip(array, *bounds)


def same_length(*columns: Values | Labels) -> int:
    """The columns' common length, checked because NumPy would stretch a column of one."""
    lengths = {len(column) for column in columns}
    if len(lengths) > 1:
        raise ValueError(f"columns differ in length: {sorted(lengths)}")
    return lengths.pop()


def encode(labels: Labels) -> tuple[list[Any], Codes]:
    """The distinct labels, and each item's position among them."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "iub":
        distinct, codes = np.unique(labels, return_inverse=True)
        return distinct.tolist(), codes
    items = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
    position = {label: index for index, label in enumerate(dict.fromkeys(items))}
    return list(position), np.fromiter(map(position.__getitem__, items), np.intp, len(items))


def cluster_codes(clusters: Labels | None, n: int) -> Codes:
    """Each of n items' cluster, numbered from 0 without gaps. With no clusters, each item is its own."""
    if clusters is None:
        return np.arange(n)
    same_length(clusters, range(n))
    return encode(clusters)[1]


def cluster_count(codes: Codes) -> int:
    """How many clusters the codes name."""
    return int(np.count_nonzero(np.bincount(codes)))


def effective_clusters(codes: Codes) -> float:
    """Kish's count: the number of equal clusters that hold as much as these uneven ones."""
    return len(codes) ** 2 / float(np.square(np.bincount(codes)).sum())


def cluster_variance(influence: Floats, codes: Codes) -> float:
    """The variance of a statistic from each item's centred contribution to it. Needs two clusters."""
    count = cluster_count(codes)
    return float(np.square(np.bincount(codes, influence)).sum()) * count / (count - 1)


def t_quantile(degrees_of_freedom: float) -> float:
    """The multiple of a standard error that gives a 95% interval."""
    return float(stdtrit(degrees_of_freedom, 1 - TAIL))


def effective_size(item_variance: float, mean_variance: float, codes: Codes) -> float:
    """How many independent draws a clustered sample is worth (Korn and Graubard): at least one for each cluster."""
    n = len(codes)
    size = min(item_variance / max(mean_variance, 1 / n**3), n)
    few_clusters = (t_quantile(n - 1) / t_quantile(cluster_count(codes) - 1)) ** 2
    return max(size * few_clusters, effective_clusters(codes))


def unseen_share(codes: Codes) -> float:
    """How much of the population could be unlike everything sampled: Wilson's limit for a count of 0, with t for z."""
    t_squared = t_quantile(cluster_count(codes) - 1) ** 2
    return t_squared / (effective_clusters(codes) + t_squared)
