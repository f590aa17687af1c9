from collections import Counter

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from statsmodels.stats.inter_rater import cohens_kappa

from gb_orchestration.stats.agreement import (
    Skill,
    agreement_rate,
    brier_score,
    calibration_bins,
    cohen_kappa,
    confusion,
    skill_against_chance,
)

CLASSES = ["A", "B", "tie"]


@pytest.fixture
def verdicts():
    rng = np.random.default_rng(0)
    truth = rng.choice(CLASSES, 500, p=[0.5, 0.4, 0.1])
    return truth.tolist(), np.where(rng.random(500) < 0.6, truth, rng.choice(CLASSES, 500)).tolist()


def test_agreement_matches_scikit_learn(verdicts):
    assert agreement_rate(*verdicts).value == pytest.approx(metrics.accuracy_score(*verdicts))
    assert cohen_kappa(*verdicts).value == pytest.approx(metrics.cohen_kappa_score(*verdicts))
    assert np.array_equal(confusion(*verdicts).counts, metrics.confusion_matrix(*verdicts))


def test_kappas_interval_matches_statsmodels(verdicts):
    ours, theirs = cohen_kappa(*verdicts), cohens_kappa(metrics.confusion_matrix(*verdicts))
    assert ours.se == pytest.approx(theirs.std_kappa * (500 / 499) ** 0.5)
    assert (ours.low, ours.high) == pytest.approx((theirs.kappa_low, theirs.kappa_upp), abs=5e-4)


def test_copies_do_not_narrow_kappa(verdicts):
    first, second = verdicts
    assert cohen_kappa(first * 5, second * 5, [*range(500)] * 5).low == pytest.approx(cohen_kappa(first, second).low)


@pytest.mark.parametrize("labels", ["ABABA", "A" * 98 + "BB", "A" * 99 + "B"], ids=["few", "lopsided", "one other"])
def test_perfect_agreement_on_little_evidence_is_uncertain(labels):
    kappa = cohen_kappa(labels, labels)
    assert kappa.value == pytest.approx(1)
    assert kappa.low < 0.2


def test_undefined_figures_are_none():
    assert cohen_kappa("AAA", "AAA") is None
    assert cohen_kappa([], []) is None
    assert agreement_rate([], []) is None
    assert brier_score([], [], CLASSES) is None
    assert calibration_bins([], []) == ()


@pytest.mark.parametrize("missing", [None, float("nan")])
def test_two_failures_do_not_agree(missing):
    with pytest.raises(ValueError, match="missing verdict"):
        agreement_rate(["A", missing], ["A", missing])


def test_confusion_keeps_the_given_classes_and_adds_the_rest():
    table = confusion(["A", "other"], ["B", "A"], classes=["tie", "B", "A"])
    assert table.classes == ("tie", "B", "A", "other")
    assert table.counts == ((0, 0, 0, 0), (0, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0))


def test_brier_score_matches_scikit_learn(verdicts):
    probabilities = np.random.default_rng(1).dirichlet([1, 2, 3], 500)
    expected = metrics.brier_score_loss(verdicts[0], probabilities)
    assert brier_score(probabilities.tolist(), verdicts[0], CLASSES).value == pytest.approx(expected)
    assert brier_score(probabilities[:, ::-1], verdicts[0], CLASSES[::-1]).value == pytest.approx(expected)


def test_calibration_matches_scikit_learn():
    rng = np.random.default_rng(0)
    probabilities = np.concatenate([rng.random(300) * 0.7, [0, 0.1, 0.3, 0.5, 1]])
    happened = rng.random(305) < probabilities
    observed, predicted = calibration_curve(happened, probabilities, n_bins=10)
    bins = calibration_bins(probabilities, happened)
    assert [one.observed.value for one in bins] == pytest.approx(observed)
    assert [one.predicted for one in bins] == pytest.approx(predicted)
    assert (bins[-1].low, bins[-1].high, bins[-1].observed.n) == (0.9, 1, 1)


@pytest.mark.parametrize(
    ("said", "labels", "expected"),
    [
        pytest.param("A" * 50, "AB" * 25, Skill.CHANCE, id="always A"),
        pytest.param("A" * 100, "A" * 85 + "B" * 15, Skill.CHANCE, id="always A, and A is better"),
        pytest.param("A" * 1000, "A" * 999 + "B", Skill.UNKNOWN, id="always A, and A nearly always wins"),
        pytest.param(["tie"] * 50, "AB" * 25, Skill.CHANCE, id="always a tie"),
        pytest.param("BA" * 10, "AB" * 10, Skill.CHANCE, id="always wrong"),
        pytest.param("AB" * 50, "A" * 100, Skill.CHANCE, id="coin flip on unanimous labels"),
        pytest.param("A" * 90 + "B" * 10, "A" * 100, Skill.UNKNOWN, id="honest on unanimous labels"),
        pytest.param("AAABBBBA", "AAAABBBB", Skill.UNKNOWN, id="six of eight"),
        pytest.param("AAAABBBB", "AAAABBBB", Skill.BETTER, id="eight of eight"),
        pytest.param("AB", "AB", Skill.UNKNOWN, id="two of two"),
        pytest.param("", "", Skill.UNKNOWN, id="no labels"),
    ],
)
def test_skill(said, labels, expected):
    assert skill_against_chance(said, labels) is expected


def test_copies_of_two_prompts_show_no_skill():
    assert skill_against_chance("AB" * 50, "AB" * 50, clusters="xy" * 50) is Skill.UNKNOWN


@pytest.mark.parametrize(
    ("accuracy", "n", "outcome", "least", "most"),
    [
        pytest.param(0.5, 8, Skill.BETTER, 0, 0.04, id="a coin is seldom trusted on 8"),
        pytest.param(0.5, 50, Skill.CHANCE, 0.9, 1, id="a coin is caught on 50"),
        pytest.param(0.5, 100, Skill.CHANCE, 0.95, 1, id="a coin is caught on 100"),
        pytest.param(0.8, 8, Skill.CHANCE, 0, 0.03, id="an honest judge is seldom condemned on 8"),
        pytest.param(0.8, 50, Skill.BETTER, 0.95, 1, id="an honest judge is trusted on 50"),
    ],
)
def test_skill_over_many_samples(accuracy, n, outcome, least, most):
    rng = np.random.default_rng(0)
    labels, wrong = rng.random((1000, n)) < 0.5, rng.random((1000, n)) > accuracy
    outcomes = Counter(map(skill_against_chance, labels ^ wrong, labels))
    print(accuracy, n, outcomes)
    assert least <= outcomes[outcome] / 1000 <= most
