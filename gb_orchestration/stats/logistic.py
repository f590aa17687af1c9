"""Logistic regression on soft outcomes, for ratings and length control."""

import numpy as np
from scipy.special import expit

from gb_orchestration.stats.sampling import Floats

_MAX_STEPS = 200


def fit_logistic(design: Floats, outcomes: Floats, weights: Floats, penalty: Floats) -> tuple[Floats, Floats]:
    """The coefficients b that maximise the likelihood less b'(penalty)b / 2, and the inverse Hessian there."""

    def loss(coefficients: Floats) -> float:
        logits = design @ coefficients
        misfit = weights @ (np.logaddexp(0, logits) - outcomes * logits)
        return float(misfit + coefficients @ penalty @ coefficients / 2)

    fitted: Floats = np.zeros(design.shape[1])
    current = loss(fitted)
    for _ in range(_MAX_STEPS):
        predicted = expit(design @ fitted)
        gradient = design.T @ (weights * (outcomes - predicted)) - penalty @ fitted
        inverse = np.linalg.inv((design.T * (weights * predicted * (1 - predicted))) @ design + penalty)
        step = inverse @ gradient
        if gradient @ step < 1e-10 * (1 + current):
            return fitted + step, inverse.astype(np.float64)
        while (reached := loss(fitted + step)) > current:  # Newton's step can overshoot on lopsided outcomes
            step /= 2
        fitted, current = fitted + step, reached
    raise ArithmeticError("the logistic fit did not converge")
