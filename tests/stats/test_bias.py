import numpy as np
import pytest
from scipy.special import expit
from statsmodels.discrete.discrete_model import Logit
from statsmodels.regression.linear_model import OLS

from gb_orchestration.stats.bias import (
    first_slot_in_both_orders,
    first_slot_rate,
    length_controlled_win_rate,
    longer_win_rate,
)

A_FIRST = np.arange(200) % 2 == 0


def lengths(rng, n):
    """A is the longer on about three tasks in four."""
    a, b = rng.lognormal(6.5, 0.5, n), rng.lognormal(6, 0.5, n)
    return a, b, (a - b) / (a + b)


def test_a_judge_that_always_picks_the_first_slot_is_found():
    rate = first_slot_rate(A_FIRST, A_FIRST)
    assert rate.value == 1
    assert 0.9 < rate.low < 1
    assert first_slot_in_both_orders([1] * 200, [0] * 200).value == 1


def test_a_better_model_shown_first_more_often_is_not_bias():
    assert first_slot_rate([1] * 200, np.arange(200) < 150).value == 0.5


def test_the_first_slot_rate_matches_a_regression_on_the_order():
    rng = np.random.default_rng(0)
    outcomes, groups = rng.random(200) < 0.5 + 0.2 * A_FIRST, np.arange(200) // 2
    design = np.column_stack([np.ones(200), 2.0 * A_FIRST - 1])
    fit = OLS(1.0 * outcomes, design).fit(cov_type="cluster", cov_kwds={"groups": groups})
    rate = first_slot_rate(outcomes, A_FIRST, groups)
    assert (rate.value, rate.se) == pytest.approx((0.5 + fit.params[1], fit.bse[1]), rel=0.005)


@pytest.mark.parametrize("others", [1, 2])
def test_an_order_that_was_hardly_used_shows_no_bias(others):
    a_first = np.arange(200) >= others
    assert not first_slot_rate(a_first, a_first).excludes(0.5)


def test_both_orders_weigh_the_same():
    assert first_slot_in_both_orders([0.9, 0.9, 0.5, 0.2], [0.6, 0.1, 0, 0.2]).value == pytest.approx(0.7)


def test_equal_lengths_are_left_out_of_the_longer_win_rate():
    rate = longer_win_rate([1, 0, 0.25, 1], [9, 1, 9, 0], [1, 9, 1, 0], clusters="xxyz")
    assert (rate.value, rate.n, rate.clusters) == (0.75, 3, 2)


def test_undefined_figures_are_none():
    assert first_slot_rate([1, 0], [True, True]) is None
    assert first_slot_rate([], []) is None
    assert first_slot_in_both_orders([], []) is None
    assert longer_win_rate([1, 0], [5, 5], [5, 5]) is None
    assert length_controlled_win_rate([], [], []) is None


def test_length_control_matches_statsmodels():
    rng = np.random.default_rng(0)
    a, b, gap = lengths(rng, 3000)
    outcomes = rng.random(3000) < expit(-0.3 + 3 * gap)
    fit = Logit(outcomes, np.column_stack([np.ones(3000), np.sign(gap), gap])).fit(disp=0, cov_type="HC0")
    closed = np.array([[1, 1, 0], [1, -1, 0]])
    rates = fit.predict(closed)
    gradient = (rates * (1 - rates)) @ closed / 2
    controlled = length_controlled_win_rate(outcomes, a, b)
    assert controlled.value == pytest.approx(rates.mean(), abs=1e-5)
    assert controlled.se == pytest.approx(np.sqrt(gradient @ fit.cov_params() @ gradient), rel=0.01)
    assert outcomes.mean() > 0.55 > 0.5 > controlled.high


@pytest.mark.parametrize(
    ("chance", "truth"),
    [
        pytest.param(lambda gap: 0.65 + 0 * gap, 0.65, id="blind to length"),
        pytest.param(lambda gap: expit(4 * gap), 0.5, id="likes length by degrees"),
        pytest.param(lambda gap: 0.5 + 0.3 * np.sign(gap), 0.5, id="likes whichever is longer"),
    ],
)
def test_length_control_covers_the_rate_at_equal_length(chance, truth):
    rng, covered = np.random.default_rng(0), []
    for _ in range(500):
        a, b, gap = lengths(rng, 200)
        covered.append(not length_controlled_win_rate(rng.random(200) < chance(gap), a, b).excludes(truth))
    print(f"coverage {np.mean(covered):.1%}")
    assert 0.93 <= np.mean(covered) < 0.99


def test_a_judge_that_always_picks_the_longer_gives_an_even_rate():
    a, b, gap = lengths(np.random.default_rng(0), 1000)
    controlled = length_controlled_win_rate(gap > 0, a, b)
    assert longer_win_rate(gap > 0, a, b).value == 1
    assert controlled.low < 0.5 < controlled.high
    assert controlled.value == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("shorter", [0, 4])
def test_a_model_that_is_nearly_always_longer_cannot_be_controlled(shorter):
    assert length_controlled_win_rate([1] * 200, [10] * shorter + [900] * (200 - shorter), [100] * 200) is None


def test_equal_lengths_need_no_control():
    assert length_controlled_win_rate([1, 1, 1, 0], [0] * 4, [0] * 4).value == 0.75


@pytest.mark.parametrize("outcome", [0, 0.5, 1])
def test_constant_outcomes_and_two_lengths_still_give_an_interval(outcome):
    controlled = length_controlled_win_rate([outcome] * 20, [1, 2] * 10, [2, 1] * 10)
    assert controlled.value == pytest.approx(outcome, abs=0.001)
    assert controlled.high - controlled.low > 0.3
