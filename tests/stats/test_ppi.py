"""The corrected mean. `pytest -s` prints the simulation figures in docs/statistics.md."""

import numpy as np
import pytest

from gb_orchestration.stats.intervals import mean_interval
from gb_orchestration.stats.ppi import corrected_mean

SIMULATIONS = 2000
KINDNESS = 0.15


def draw(rng, judge, rate, tasks):
    """People's values with mean `rate`, and a judge's with mean `rate` + 15 points."""
    noise = rng.random(tasks)
    if judge == "ties":  # people call 30% of tasks a tie, and the judge never does
        human = np.where(rng.random(tasks) < 0.3, 0.5, rng.random(tasks) < (rate - 0.15) / 0.7)
        return human, 1.0 * (noise < rate + KINDNESS + 0.6 * (human - rate))
    human = 1.0 * (rng.random(tasks) < rate)
    if judge == "soft":
        return human, np.where(human, 1 - 0.1 * noise, 2 * noise * (KINDNESS + 0.05 * rate) / (1 - rate))
    missed = {"kind": 0, "noisy": 0.1, "useless": 1 - rate - KINDNESS}[judge]
    return human, 1.0 * np.where(human, noise >= missed, noise < (KINDNESS + rate * missed) / (1 - rate))


def simulate(sample, rate):
    """Coverage of the population's rate, and the mean widths of the corrected interval and of the labels' own."""
    rng, results = np.random.default_rng(0), []
    for _ in range(SIMULATIONS):
        judged, rows, human, clusters = sample(rng)
        corrected = corrected_mean(judged, rows, human[rows], clusters)
        own = mean_interval(human[rows], None if clusters is None else clusters[rows])
        results.append((not corrected.excludes(rate), corrected.high - corrected.low, own.high - own.low))
    figures = np.mean(results, axis=0)
    print("coverage {:.2%}, width {:.3f}, labels alone {:.3f}".format(*figures))
    return figures


@pytest.mark.parametrize("labels", [50, 100])
@pytest.mark.parametrize(
    ("judge", "rate", "tasks"),
    [
        ("kind", 0.5, 1000),
        ("kind", 0.8, 5000),
        ("noisy", 0.3, 200),
        ("soft", 0.45, 1000),
        ("ties", 0.5, 500),
        ("useless", 0.5, 1000),
    ],
)
def test_covers_the_truth_and_is_no_wider_than_the_labels(judge, rate, tasks, labels):
    human, judged = draw(np.random.default_rng(1), judge, rate, 100_000)
    assert (human.mean(), judged.mean()) == pytest.approx((rate, rate + KINDNESS), abs=0.005)

    def sample(rng):
        human, judged = draw(rng, judge, rate, tasks)
        return judged, np.arange(labels), human, None

    coverage, width, own_width = simulate(sample, rate)
    assert coverage >= 0.93
    assert width <= own_width


@pytest.mark.parametrize("labels", [50, 100])
def test_covers_the_truth_when_prompts_repeat(labels):
    clusters = np.arange(400) // 5

    def sample(rng):
        human, judged = (values[clusters] for values in draw(rng, "kind", 0.5, 80))
        return judged, rng.choice(400, labels, replace=False), human, clusters

    coverage, width, own_width = simulate(sample, 0.5)
    assert coverage >= 0.93
    assert width <= own_width


@pytest.mark.parametrize("labels", [50, 100])
def test_covers_the_truth_when_every_task_is_labelled(labels):
    def sample(rng):
        human, judged = draw(rng, "kind", 0.5, labels)
        return judged, np.arange(labels), human, None

    coverage, width, own_width = simulate(sample, 0.5)
    assert coverage >= 0.93
    assert width == own_width


def test_matches_ppi_python():
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    human, judged = draw(np.random.default_rng(2), "noisy", 0.5, 20_000)
    ours = corrected_mean(judged, np.arange(2000), human[:2000])
    theirs = (human[:2000], judged[:2000], judged[2000:])
    assert ours.value == pytest.approx(ppi_mean_pointestimate(*theirs).item(), abs=3e-4)
    assert (ours.low, ours.high) == pytest.approx(np.ravel(ppi_mean_ci(*theirs, alpha=0.05)), abs=6e-4)
    # ppi-python weighs the unlabelled tasks alone, and estimates the weight a little differently.
    weight = np.polyfit(judged[:2000], human[:2000], 1)[0] * 0.9
    assert ours.value == pytest.approx(ppi_mean_pointestimate(*theirs, lam=weight).item())


def test_with_every_task_labelled_the_judge_is_ignored():
    human, judged = draw(np.random.default_rng(3), "noisy", 0.5, 100)
    assert corrected_mean(judged, range(100), human) == mean_interval(human)


def test_labels_that_all_agree_leave_room_for_unseen_errors():
    judged = np.tile([0.0, 1.0], 50_000)
    corrected = corrected_mean(judged, range(50), judged[:50])
    assert corrected.value == pytest.approx(0.5)
    unseen_errors = 1 - 0.05 ** (1 / 50)  # 50 labels miss this share of one-sided errors one time in 20
    assert 0.4 < corrected.low < 0.5 - unseen_errors
    assert 0.5 + unseen_errors < corrected.high < 0.6


@pytest.mark.parametrize("labels", [1, 2, 3, 5])
def test_a_few_straight_wins_prove_nothing(labels):
    assert corrected_mean([1] * 1000, range(labels), [1] * labels).low < 0.45


def test_a_judge_that_is_always_wrong_gets_no_weight():
    human = np.arange(1000) < 30
    assert corrected_mean(~human, range(50), human[:50]).value == pytest.approx(0.6)


def test_no_labels_give_no_estimate():
    assert corrected_mean([1, 0], [], []) is None


@pytest.mark.parametrize("rows", [[0, 0], [-1, 2], [True, False]], ids=["repeated", "negative", "mask"])
def test_bad_positions_are_refused(rows):
    with pytest.raises(ValueError, match="distinct positions"):
        corrected_mean([1, 0, 1], rows, [1, 0])
