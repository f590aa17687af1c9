import numpy as np
import pytest
from scipy import stats

from gb_orchestration.stats.combining import one_of_many, stratified
from gb_orchestration.stats.intervals import mean_interval
from gb_orchestration.stats.ppi import corrected_mean


def test_one_of_many_is_the_t_interval_at_bonferronis_level():
    values = np.random.default_rng(0).random(200)
    widened = one_of_many(mean_interval(values), 10)
    assert (widened.low, widened.high) == pytest.approx(stats.ttest_1samp(values, 0.5).confidence_interval(0.995))


def test_strata_sampled_at_different_rates_cover_the_populations_rate():
    rng, covered, trials = np.random.default_rng(0), 0, 1000
    for _ in range(trials):
        sizes = rng.multinomial(1000, [0.2, 0.8])
        rates = []
        for size, rate, labels in zip(sizes, (0.8, 0.4), (100, 30), strict=True):
            truth = rng.random(size) < rate
            judge = truth | (rng.random(size) < 0.3)
            rates.append(corrected_mean(judge, np.arange(labels), truth[:labels]))
        combined = stratified(rates, sizes)
        covered += combined.low <= 0.48 <= combined.high
    print(f"coverage {covered / trials:.1%}")
    assert covered / trials >= 0.93


def test_strata_that_share_prompts_gain_nothing_from_each_other():
    rate = mean_interval([0, 1] * 50)
    together, apart = (stratified([rate, rate], [100, 100], independent) for independent in (False, True))
    assert together.low == pytest.approx(rate.low)
    assert 0.5 - apart.low == pytest.approx((0.5 - rate.low) / 2**0.5)
