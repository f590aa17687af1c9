"""A judge's leaning to the first slot or the longer response. An outcome is P(A wins) + P(tie) / 2, mapped back."""

import numpy as np
from scipy.special import expit

from gb_orchestration.stats.intervals import Estimate, interval_around, mean_interval
from gb_orchestration.stats.logistic import fit_logistic
from gb_orchestration.stats.sampling import (
    ROUNDING,
    Floats,
    Labels,
    Values,
    bounded,
    cluster_codes,
    cluster_count,
    same_length,
)

MIN_CLUSTERS_EACH_WAY = 5
_RIDGE = 1e-4  # only keeps the fit finite when length decides every task


def first_slot_rate(outcomes: Values, a_shown_first: Values, clusters: Labels | None = None) -> Estimate | None:
    """The first slot's win rate from one order per task; 0.5 is no bias. None unless both orders occur.

    The two orders weigh the same, so a better model that was first more often does not look like bias.
    """
    n = same_length(outcomes, a_shown_first)
    scores, a_first, codes = bounded(outcomes), np.asarray(a_shown_first, dtype=bool), cluster_codes(clusters, n)
    if a_first.all() or not a_first.any():
        return None
    for_first = np.where(a_first, scores, 1 - scores)
    order = a_first.astype(np.intp)
    counts = np.bincount(order)
    means = np.bincount(order, for_first) / counts
    influence = (for_first - means[order]) / (2 * counts[order])
    scarcest = min(codes[a_first], codes[~a_first], key=cluster_count)
    return interval_around(float(means.mean()), influence, codes, scarcest=scarcest)


def first_slot_in_both_orders(
    with_a_first: Values, with_b_first: Values, clusters: Labels | None = None
) -> Estimate | None:
    """The first slot's win rate from each task's outcomes in the two orders. None for no tasks."""
    same_length(with_a_first, with_b_first)
    return mean_interval((bounded(with_a_first) + 1 - bounded(with_b_first)) / 2, clusters)


def longer_win_rate(
    outcomes: Values, lengths_a: Values, lengths_b: Values, clusters: Labels | None = None
) -> Estimate | None:
    """The longer response's win rate, over the tasks whose lengths differ. None if there are none."""
    n = same_length(outcomes, lengths_a, lengths_b)
    scores, gap = bounded(outcomes), _length_gap(lengths_a, lengths_b)
    return mean_interval(np.where(gap > 0, scores, 1 - scores)[gap != 0], cluster_codes(clusters, n)[gap != 0])


def length_controlled_win_rate(
    outcomes: Values, lengths_a: Values, lengths_b: Values, clusters: Labels | None = None
) -> Estimate | None:
    """A's win rate if neither model had the edge in length.

    None when one model is nearly always the longer, since length and model cannot then be told apart.
    """
    n = same_length(outcomes, lengths_a, lengths_b)
    scores, gap, codes = bounded(outcomes), _length_gap(lengths_a, lengths_b), cluster_codes(clusters, n)
    if not gap.any():
        return mean_interval(scores, codes)
    scarcest = min(codes[gap > 0], codes[gap < 0], key=cluster_count)
    if cluster_count(scarcest) < MIN_CLUSTERS_EACH_WAY:
        return None
    # A smooth term alone would credit the wordier model with part of a judge's liking for whichever is longer.
    design = np.column_stack([np.ones(n), np.sign(gap), gap])
    coefficients, inverse = fit_logistic(design, scores, np.ones(n), _RIDGE * np.eye(3))

    # Close the gap: where lengths differ, A becomes barely longer half the time and barely shorter otherwise.
    unequal = np.count_nonzero(gap) / n
    closed = np.array([[1.0, 1, 0], [1, -1, 0], [1, 0, 0]])
    shares = np.array([unequal / 2, unequal / 2, 1 - unequal])
    rates = expit(closed @ coefficients)
    gradient = (shares * rates * (1 - rates)) @ closed
    predicted = expit(design @ coefficients)
    influence = design @ (inverse @ gradient) * (scores - predicted)
    # Tasks far from the rest pull the fit towards themselves, which hides their error (the HC3 correction).
    leverage = predicted * (1 - predicted) * ((design @ inverse) * design).sum(axis=1)
    return interval_around(float(shares @ rates), influence / (1 - leverage), codes, scarcest=scarcest)


def _length_gap(lengths_a: Values, lengths_b: Values) -> Floats:
    """(a - b) / (a + b): free of the unit, and bounded, so that one runaway response cannot steer a fit."""
    a, b = bounded(lengths_a, (0, np.inf)), bounded(lengths_b, (0, np.inf))
    return (a - b) / np.maximum(a + b, ROUNDING)
