import numpy as np
import pytest
from scipy.special import expit
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from gb_orchestration.stats.ratings import POINTS_PER_LOGIT, bradley_terry

NAMES = np.array(["a", "b", "c", "d"])
STRENGTH = np.array([0.9, 0.2, -0.3, -0.8])


def tournament(rng, n):
    left = rng.integers(0, 4, n)
    right = (left + rng.integers(1, 4, n)) % 4
    return left, right, expit(STRENGTH[left] - STRENGTH[right])


def test_ratings_match_a_clustered_logistic_regression():
    rng = np.random.default_rng(0)
    left, right, chance = tournament(rng, 6000)
    outcomes, groups = rng.binomial(2, chance) / 2, rng.integers(0, 1000, 6000)
    centred = np.vstack([np.eye(3), -np.ones(3)])
    model = GLM(outcomes, centred[left] - centred[right], family=Binomial())
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": groups})
    (ratings,) = bradley_terry(NAMES[left].tolist(), NAMES[right].tolist(), outcomes, groups).groups
    assert [one.model for one in ratings] == list("abcd")
    assert [one.value for one in ratings] == pytest.approx(1000 + POINTS_PER_LOGIT * centred @ fit.params, abs=0.3)
    errors = POINTS_PER_LOGIT * np.sqrt(np.diag(centred @ fit.cov_params() @ centred.T))
    assert [one.se for one in ratings] == pytest.approx(errors, rel=0.01)
    assert sum(one.n for one in ratings) == 12_000


def test_intervals_cover_the_true_ratings_when_prompts_repeat():
    rng, covered = np.random.default_rng(0), []
    truth = dict(zip(NAMES, 1000 + POINTS_PER_LOGIT * STRENGTH, strict=True))
    prompts = np.arange(300) // 3
    for _ in range(500):
        left, right, chance = tournament(rng, 100)
        wins = rng.random(100) < chance
        result = bradley_terry(NAMES[left[prompts]].tolist(), NAMES[right[prompts]].tolist(), wins[prompts], prompts)
        covered += [one.low < truth[one.model] < one.high for one in result.groups[0]]
    print(f"coverage {np.mean(covered):.1%}")
    assert 0.93 < np.mean(covered) < 0.98


@pytest.mark.parametrize("rounds", [30, 30_000])
def test_an_undefeated_model_is_first_finite_and_marked(rounds):
    ((best, middle, worst),) = bradley_terry("aab" * rounds, "bcc" * rounds, [1] * 3 * rounds).groups
    assert (best.model, best.undefeated, best.winless) == ("a", True, False)
    assert (middle.undefeated, middle.winless, worst.winless) == (False, False, True)
    assert 1000 < best.low < best.value < 4000


@pytest.mark.parametrize("copies", [1, 50])
@pytest.mark.parametrize("outcome", [1, 0.5], ids=["wins", "ties"])
def test_five_constant_prompts_prove_nothing(outcome, copies):
    n = 5 * copies
    ((best, _),) = bradley_terry("a" * n, "b" * n, [outcome] * n, [*range(5)] * copies).groups
    assert best.low < 950 < 1050 < best.high


def test_models_that_never_met_are_rated_apart():
    result = bradley_terry("xabxab", "ybcybc", [1, 1, 1, 0.5, 0.5, 0.5])
    assert not result.connected
    assert [[one.model for one in group] for group in result.groups] == [list("abc"), list("xy")]
    assert [np.mean([one.value for one in group]) for group in result.groups] == pytest.approx([1000, 1000])


def test_a_chain_of_comparisons_connects():
    assert bradley_terry("acb", "bdd", [1, 0, 1]).connected


def test_one_cluster_gives_no_interval():
    ((best, _),) = bradley_terry("aa", "bb", [1, 0.5], ["same", "same"]).groups
    assert (best.low, best.high, best.se) == (None, None, None)


@pytest.mark.parametrize("models", ["", "aa"], ids=["no comparisons", "only against itself"])
def test_nothing_to_rate(models):
    assert bradley_terry(models, models, [1] * len(models)) is None
