import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.proportion import proportion_confint

from gb_orchestration.stats.intervals import (
    mean_interval,
    paired_difference,
    share_interval,
    sign_test,
    tasks_to_settle,
)


def ends(estimate):
    return estimate.low, estimate.high


def test_an_ordinary_mean_has_scipys_t_interval():
    values = np.random.default_rng(0).integers(0, 6, 200)
    estimate = mean_interval(values, bounds=(0, 5))
    assert estimate.se == pytest.approx(stats.sem(values))
    assert ends(estimate) == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))


def test_a_clustered_mean_matches_statsmodels():
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 150, 600)
    values = (rng.random(150)[groups] * 3 + rng.random(600)) / 4
    fit = OLS(values, np.ones(600)).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
    estimate = mean_interval(values, [f"prompt {group}" for group in groups])
    assert estimate.se == pytest.approx(fit.bse[0])
    assert ends(estimate) == pytest.approx(tuple(fit.conf_int()[0]))
    assert (estimate.n, estimate.clusters) == (600, len(set(groups)))


@pytest.mark.parametrize("value", [0.5, 0.6, 0.9, 1])
@pytest.mark.parametrize("n", [1, 2, 3, 4, 5])
def test_five_identical_values_pass_no_gate(value, n):
    estimate = mean_interval([value] * n)
    assert estimate.low < 0.45
    assert estimate.high > 0.55


def test_many_straight_wins_are_evidence_but_not_certainty():
    assert 0.9 < mean_interval([1] * 100).low < 0.97


@pytest.mark.parametrize("interval", [mean_interval, share_interval])
class TestBothIntervals:
    @pytest.mark.parametrize("flags", [[1] * 5, [1, 0, 1, 1, 0, 1] * 5], ids=["constant", "mixed"])
    def test_copies_add_no_evidence(self, interval, flags):
        copied = interval(flags * 20, list(range(len(flags))) * 20)
        assert ends(copied) == pytest.approx(ends(interval(flags)))

    def test_one_cluster_gives_the_whole_range(self, interval):
        estimate = interval([1, 0, 1], ["same"] * 3)
        assert (estimate.low, estimate.high, estimate.se) == (0, 1, None)

    def test_nothing_gives_none(self, interval):
        assert interval([]) is None

    def test_figures_are_plain_numbers(self, interval):
        figures = asdict(interval(np.array([True, False, True]), np.array([7, 7, 9])))
        assert {type(figure) for figure in figures.values()} == {int, float}
        assert json.loads(json.dumps(figures, allow_nan=False)) == figures

    @pytest.mark.parametrize("bad", [None, float("nan"), 2, -1])
    def test_a_failure_is_never_a_score(self, interval, bad):
        with pytest.raises(ValueError, match="is not a number from"):
            interval([1, bad])

    def test_clusters_must_match_the_values(self, interval):
        with pytest.raises(ValueError, match="differ in length"):
            interval([1, 0], ["a"])

    @pytest.mark.parametrize("n", [5, 10, 20, 50, 200])
    def test_exact_coverage_of_wins_and_losses(self, interval, n):
        low, high = np.array([ends(interval(np.arange(n) < wins)) for wins in range(n + 1)]).T
        rates = np.linspace(0.05, 0.95, 91)[:, None]
        coverage = (stats.binom.pmf(np.arange(n + 1), n, rates) * ((low <= rates) & (rates <= high))).sum(axis=1)
        print(f"mean coverage {coverage.mean():.1%}, least {coverage.min():.1%}")
        assert coverage.mean() > 0.94
        assert coverage.min() > 0.89


@pytest.mark.parametrize(("hits", "n"), [(0, 10), (10, 10), (1, 2), (37, 120), (1, 5000)])
def test_a_share_has_wilsons_interval(hits, n):
    assert ends(share_interval(np.arange(n) < hits)) == pytest.approx(proportion_confint(hits, n, method="wilson"))


def test_ten_fixes_and_no_breaks_are_a_paired_gain():
    before, after = np.arange(200) < 100, np.arange(200) < 110
    gain = paired_difference(after, before)
    assert ends(gain) == pytest.approx(tuple(stats.ttest_rel(1.0 * after, 1.0 * before).confidence_interval()))
    assert gain.low > 0
    assert sign_test(10, 0) == pytest.approx(0.002, abs=1e-4)


def test_five_equal_pairs_do_not_show_equality():
    gain = paired_difference([4] * 5, [4] * 5, bounds=(0, 5))
    assert gain.low < -2 < 2 < gain.high


@pytest.mark.parametrize(("gains", "losses"), [(0, 1), (3, 3), (7, 19), (50_300, 49_700)])
def test_the_sign_test_matches_scipy(gains, losses):
    assert sign_test(gains, losses) == pytest.approx(stats.binomtest(gains, gains + losses).pvalue)


def test_no_change_has_no_p_value():
    assert sign_test(0, 0) is None


@pytest.mark.parametrize("wins", [11, 9], ids=["ahead", "behind"])
def test_the_tasks_asked_for_settle_it(wins):
    pattern = np.arange(20) < wins
    total = 100 + tasks_to_settle(mean_interval(np.tile(pattern, 5)))
    assert mean_interval(np.tile(pattern, total // 20 + 1)).excludes(0.5)
    assert not mean_interval(np.tile(pattern, int(total * 0.9) // 20)).excludes(0.5)


@pytest.mark.parametrize(
    ("values", "expected"), [([1] * 50, 0), ([1, 0] * 50, None), ([1], None)], ids=["settled", "level", "one task"]
)
def test_tasks_to_settle_at_the_edges(values, expected):
    assert tasks_to_settle(mean_interval(values)) == expected


def test_importing_the_statistics_loads_nothing_slow():
    script = "import sys; from gb_orchestration.stats import agreement, bias, ppi, ratings; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy.stats", "pandas"} & set(loaded)
