"""The figures and the sentence, on imported verdicts."""

import random

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import brier_score_loss, cohen_kappa_score, confusion_matrix

from tests.grading.labelling import judge, label, make_run
from tests.grading.samples import exported, paired_tasks
from tests.verdict.runs import imported, judged_run, numbered, report


@pytest.mark.parametrize(
    ("verdicts", "words"),
    [
        pytest.param("A" * 70 + "B" * 30, "model-a is better than model-b according to the judge j", id="better"),
        pytest.param("A" * 30 + "B" * 70, "model-a is worse than model-b according to the judge j", id="worse"),
        pytest.param("A" * 55 + "B" * 45, "about 290 more tasks would settle it", id="unsettled"),
        pytest.param("AB" * 50, "no lead that more tasks would confirm", id="level"),
        pytest.param("AAAAA", "is not yet distinguishable from", id="five-wins"),
        pytest.param("A---", "on only 1 of 4 tasks, and one prompt cannot say", id="one-of-four"),
    ],
)
def test_the_sentence_comes_first(folder, verdicts, words):
    judged_run(folder, verdicts)
    first_line = folder.gb("report", "r").out.splitlines()[0]
    assert words in first_line
    assert first_line.endswith("people have not checked the judge.")


def test_the_export_recomputes_to_the_headline_whichever_model_is_a(folder):
    rng = random.Random(0)
    names = [("old", "new") if number % 3 == 0 else ("new", "old") for number in range(60)]
    make_run(
        folder, "r", [task | {"model_a": a, "model_b": b} for task, (a, b) in zip(paired_tasks(60), names, strict=True)]
    )
    chances = [rng.choice([(0.9, 0.05), (0.1, 0.7), (0.02, 0.95)]) for _ in range(59)]
    rows = [
        {"task_id": f"t{at}", "preference.a": a, "preference.b": b, "preference.tie": 1 - a - b}
        for at, (a, b) in enumerate(chances)
    ]
    imported(folder, rows)
    outcomes = [
        row["j.preference.a" if row["a.model"] == "old" else "j.preference.b"] + row["j.preference.tie"] / 2
        for row in exported(folder, "r")
        if row["j.preference"]
    ]
    (pair,) = report(folder)["judges"]["j"]["pairs"]
    assert (pair["models"], pair["n"]) == (["old", "new"], 59)
    assert pair["win_rate"] == pytest.approx(np.mean(outcomes))
    assert pair["se"] == pytest.approx(stats.sem(outcomes))
    assert pair["ci"] == pytest.approx([*stats.ttest_1samp(outcomes, 0.5).confidence_interval()])


def test_a_failure_is_no_outcome_and_a_tie_is_half(folder):
    judged_run(folder, "AABt?")
    figures = report(folder)["judges"]["j"]
    (pair,) = figures["pairs"]
    assert (pair["n"], pair["win_rate"], pair["counts"]["failed"], pair["coverage"]) == (4, 2.5 / 4, 1, 0.8)
    assert [figures[name] for name in ("complete", "cost_usd", "human", "order_agreement")] == [False, None, None, None]
    assert pair["corrected"] is None


def test_an_unreadable_grade_is_unscored_and_not_wrong(folder):
    make_run(folder, "r", [{"prompt": f"Q{at}", "criteria": "Right", "model": "m", "response": "R"} for at in range(4)])
    imported(folder, [{"task_id": at, "a.correct": said} for at, said in enumerate(["true"] * 3 + ["it depends"])])
    figures = report(folder)
    grade = figures["judges"]["j"]["models"]["m"]["correct"]
    assert (grade["mean"], grade["counts"]["scored"], grade["counts"]["failed"]) == (1, 3, 1)
    assert "m scores 100.0%" in figures["sentence"] and "3 of 4 responses" in figures["sentence"]


def test_grades_are_compared_in_pairs(folder):
    make_run(folder, "r", paired_tasks(200))
    imported(folder, [{"task_id": f"t{at}", "a.correct": at < 100, "b.correct": at < 110} for at in range(200)])
    figures = report(folder)
    paired = figures["judges"]["j"]["pairs"][0]["differences"]["correct"]
    assert (paired["difference"], paired["gains"], paired["losses"]) == (pytest.approx(-0.05), 0, 10)
    assert paired["p_value"] == pytest.approx(stats.binomtest(0, 10).pvalue)
    assert figures["sentence"].startswith("On correct, model-a is lower than model-b")


def test_copies_of_a_prompt_add_no_evidence(folder):
    tasks = [task | {"prompt": f"Question {at % 10}"} for at, task in enumerate(paired_tasks(200))]
    judged_run(folder, "AAAAAAABBB" * 20, tasks=tasks)
    figures = report(folder)
    (pair,) = figures["judges"]["j"]["pairs"]
    assert pair["se"] == pytest.approx(stats.sem([1] * 7 + [0] * 3))
    assert pair["finding"] == "not yet distinguishable"
    assert "10 distinct prompts" in figures["notes"][0]


def test_judges_that_disagree_are_named_first_and_crossed(folder):
    first, second = "A" * 70 + "B" * 25 + "t" * 5, "A" * 25 + "B" * 74 + "-"
    judged_run(folder, first, other=second)
    figures = report(folder)
    assert figures["sentence"].startswith("The judges disagree: other finds that model-a is worse than model-b, while")
    (between,) = figures["agreement"]
    said = list(first[:99]), list(second[:99])
    assert (between["judges"], between["question"], between["n"]) == (["j", "other"], "preference", 99)
    assert between["rate"] == pytest.approx(50 / 99)
    assert between["kappa"] == pytest.approx(cohen_kappa_score(*said))
    assert between["confusion"]["counts"] == confusion_matrix(*said, labels=list("ABt")).tolist()


def test_a_judge_no_better_than_chance_gets_no_verdict_and_does_not_lead(folder):
    truth = "AB" * 60
    judged_run(folder, "A" * 120, sound=truth)
    label(folder, "r", numbered(truth))
    figures = report(folder)
    assert figures["judges"]["j"]["sentence"].startswith("No verdict: the judge j is no better than chance")
    assert figures["judges"]["j"]["pairs"][0]["finding"] == "no verdict"
    assert (figures["lead"], figures["judges_disagree"]) == ("sound", False)
    assert "agrees with people on 100.0% of 120 random labels" in figures["sentence"]
    assert figures["judges"]["sound"]["human"]["brier"] == 0


def test_calibration_and_the_brier_score_use_the_stated_probabilities(folder):
    make_run(folder, "r", paired_tasks(20))
    stated = [(0.8, 0.2)] * 10 + [(0.4, 0.6)] * 10
    imported(
        folder,
        [
            {"task_id": f"t{at}", "preference.a": a, "preference.b": b, "preference.tie": 0}
            for at, (a, b) in enumerate(stated)
        ],
    )
    truth = "A" * 9 + "B" * 6 + "A" * 5
    label(folder, "r", numbered(truth))
    human = report(folder)["judges"]["j"]["human"]
    assert [(one["predicted"], one["observed"]) for one in human["calibration"]] == [
        pytest.approx((0.6, 0.5)),
        pytest.approx((0.8, 0.9)),
    ]
    assert human["brier"] == pytest.approx(2 * brier_score_loss([one == "A" for one in truth], [a for a, _ in stated]))


def test_a_judge_of_correctness_alone_is_held_to_labels_too(folder):
    make_run(folder, "r", paired_tasks(60))
    truth = [{"task_id": f"t{at}", "a.correct": at % 2 == 0, "b.correct": at % 2 == 1} for at in range(60)]
    imported(folder, [row | {"a.correct": True, "b.correct": False} for row in truth])
    imported(folder, truth, "sound")
    folder.gb("label", "r", folder.write("labels.jsonl", truth))
    figures = report(folder)
    assert figures["judges"]["j"]["sentence"].startswith("No verdict: the judge j is no better than chance")
    assert figures["lead"] == "sound" and "100.0% of 120 labelled responses" in figures["sentence"]


def kind_judge(truth, rng):
    """It gives 30% of A's wins to B."""
    return "".join("B" if rng.random() < 0.3 else one for one in truth)


def test_only_fifty_random_labels_correct_a_biased_judge(folder):
    rng, truth = random.Random(1), "AB" * 300
    judged_run(folder, kind_judge(truth, rng))
    drawn = rng.sample(range(600), 100)
    label(folder, "r", {at: truth[at] for at in drawn})
    figures = report(folder)
    assert figures["judges"]["j"]["human"] is None and figures["judges"]["j"]["pairs"][0]["corrected"] is None
    assert "is worse than" in figures["sentence"] and "a random sample among their 100 labels" in figures["sentence"]

    label(folder, "r", {at: truth[at] for at in drawn[:49]}, "--random")
    figures = report(folder)["judges"]["j"]
    assert (figures["human"]["n"], figures["pairs"][0]["corrected"]) == (49, None)

    label(folder, "r", {at: truth[at] for at in drawn}, "--random")
    figures = report(folder)
    (pair,) = figures["judges"]["j"]["pairs"]
    assert pair["ci"][1] < 0.5 and pair["corrected"]["ci"][0] < 0.5 < pair["corrected"]["ci"][1]
    assert pair["corrected"]["labels"] == 100
    assert "not yet distinguishable" in figures["sentence"] and "human-corrected" in figures["sentence"]
    assert any("kinder to model-b" in one for one in figures["judges"]["j"]["caveats"])


def test_old_labels_correct_a_larger_run_only_once_its_new_tasks_are_sampled(folder):
    truth = "A" * 90 + "B" * 10 + "ABBBB" * 60
    make_run(folder, "old", paired_tasks(100))
    label(folder, "old", numbered(truth[:100]))
    judged_run(folder, truth)
    figures = report(folder)["judges"]["j"]
    assert figures["human"]["population"] == 100 and figures["pairs"][0]["corrected"] is None
    assert any("300 of the 400 pairs had no chance to be drawn" in one for one in figures["caveats"])

    label(folder, "r", {at: truth[at] for at in random.Random(0).sample(range(400), 40)}, "--random")
    corrected = report(folder)["judges"]["j"]["pairs"][0]["corrected"]
    assert corrected["labels"] > 120
    assert any("cover 100% of one part" in one for one in report(folder)["notes"])
    assert corrected["win_rate"] == pytest.approx(150 / 400)  # pooling the labels would give over 0.7


def test_the_corrected_rate_covers_the_pairs_that_the_judge_failed(folder):
    truth = "AABB" * 100
    judged_run(folder, "AA?B" * 100)
    label(folder, "r", {at: truth[at] for at in random.Random(0).sample(range(400), 200)}, "--random")
    figures = report(folder)
    corrected = figures["judges"]["j"]["pairs"][0]["corrected"]
    assert (corrected["labels"], corrected["n"]) == (200, 400)
    assert corrected["ci"][0] < 0.5 < corrected["ci"][1] < 0.6  # the judged pairs alone give 2/3
    assert "not yet distinguishable" in figures["sentence"]


def duels(outcomes):
    """Tasks and verdicts from {(A's model, B's model): verdicts}."""
    rows = [(a, b, verdict) for (a, b), verdicts in outcomes.items() for verdict in verdicts]
    tasks = [task | {"model_a": a, "model_b": b} for task, (a, b, _) in zip(paired_tasks(len(rows)), rows, strict=True)]
    return {"verdicts": "".join(row[2] for row in rows), "tasks": tasks}


@pytest.mark.parametrize(
    ("wins", "words"),
    [
        pytest.param(70, "Of 3 models, x is better than every other", id="clear"),
        pytest.param(61, "Of 3 models, x has the best record but is not yet distinguishable from y", id="one-of-three"),
    ],
)
def test_more_models_get_ratings_and_allow_for_every_comparison(folder, wins, words):
    sweep = "A" * 80 + "B" * 20
    judged_run(folder, **duels({("y", "z"): sweep, ("y", "x"): "B" * wins + "A" * (100 - wins), ("x", "z"): sweep}))
    figures = report(folder)
    assert figures["sentence"].startswith(words)
    pairs = {tuple(one["models"]): one for one in figures["judges"]["j"]["pairs"]}
    assert pairs["y", "x"]["ci"][1] < 0.5
    assert all(one["coverage"] == 1 for one in pairs.values())
    (rated,) = figures["judges"]["j"]["ratings"]
    assert [one["model"] for one in rated] == ["x", "y", "z"]


def test_the_best_record_and_the_chart_follow_the_corrected_rates(folder):
    sweep = "A" * 80 + "B" * 20
    run = duels({("x", "y"): "A" * 65 + "B" * 35, ("x", "z"): sweep, ("y", "z"): sweep})
    judged_run(folder, **run)
    label(folder, "r", numbered("B" * 20 + run["verdicts"][20:]))
    assert "y has the best record but is not yet distinguishable from x" in report(folder)["sentence"]
    folder.gb("report", "r", "-o", "r.html")
    assert "x vs y, corrected: 45.0%" in (folder.root / "r.html").read_text(encoding="utf-8")


def test_lists_of_runs_follow_imports_and_labels_from_any_run(folder):
    judged_run(folder, "A" * 40 + "B" * 20)
    assert "people have not checked" in folder.gb("runs", "--json").json[0]["headline"]
    make_run(folder, "other", paired_tasks(60))
    label(folder, "other", numbered("A" * 40 + "B" * 20))
    assert any("100.0% of 60 random labels" in one["headline"] for one in folder.gb("runs", "--json").json)


def test_code_checks_that_contradict_the_judge_are_said(folder):
    tasks = [task | {"checks": [{"type": "contains", "value": "Beta"}]} for task in paired_tasks(30)]
    judged_run(folder, "A" * 30, tasks=tasks)
    printed = folder.gb("report", "r").out
    assert "prefers the response that fails its code checks in 30 of the 30 pairs" in printed
    assert "Code checks favour model-b by 100.0 points" in printed


def test_a_lead_that_length_explains_is_said(folder):
    longer = "AAAB" * 50
    tasks = [
        task | {f"response_{side.lower()}": "word " * (20 + at % 7)}
        for at, (task, side) in enumerate(zip(paired_tasks(200), longer, strict=True))
    ]
    judged_run(folder, longer, tasks=tasks)
    figures = report(folder)["judges"]["j"]
    assert (figures["longer_wins"], figures["pairs"][0]["length_controlled"]) == (1, pytest.approx(0.5, abs=0.02))
    assert any(one.startswith("Length may explain") for one in figures["caveats"])


def test_slices_by_any_carried_column(folder):
    tasks = [task | {"topic": "law" if at < 10 else "code", "size": at} for at, task in enumerate(paired_tasks(40))]
    judged_run(folder, "A" * 10 + "B" * 30, tasks=tasks)

    def rates(*flags):
        return {
            one["value"]: (one["tasks"], one["pairs"][0]["win_rate"]) for one in report(folder, "r", *flags)["slices"]
        }

    assert rates() == {"law": (10, 1), "code": (30, 0)}
    assert rates("--by", "size") == {"0 to 9": (10, 1), "10 to 19": (10, 0), "20 to 29": (10, 0), "30 to 39": (10, 0)}
    assert "topic" in folder.gb("report", "r", "--by", "subject", status=2).err


def test_a_run_without_a_judge_has_a_report_in_every_form(folder):
    make_run(folder, "r", paired_tasks(3))
    assert report(folder)["judges"] == {}
    for flags in ((), ("--markdown",), ("-o", "r.html")):
        assert "has no judge yet" in folder.gb("report", "r", *flags).out


def test_names_stay_text_in_markdown_and_the_terminal(folder):
    name = "![x](http://a/b) | @team <b>\x1b[2J"
    make_run(folder, "r", [task | {"model_a": name, "model_b": "plain"} for task in paired_tasks(3)])
    judge(folder, "r", "j", numbered("AAB"))
    summary = folder.gb("report", "r", "--markdown").out
    folder.gb("report", "r", "-o", "summary.md")
    assert (folder.root / "summary.md").read_text(encoding="utf-8") == summary
    assert r"\!\[x\](http\://a/b) \| \@team \<b\>" in summary and "![x]" not in summary
    assert "\x1b" not in summary + folder.gb("report", "r").out
