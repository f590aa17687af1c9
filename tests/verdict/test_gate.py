import random
import subprocess
import sys

import pytest

from tests.grading.labelling import label, make_run, numbers, queued, save_csv
from tests.grading.samples import paired_tasks
from tests.verdict.runs import gate, imported, judged_run, numbered, report


@pytest.mark.parametrize(
    ("verdicts", "flags", "status", "words"),
    [
        pytest.param("B" * 60 + "A" * 40, (), 0, "60.0%", id="better"),
        pytest.param("AB" * 250, (), 0, "above 45.0%", id="level-on-many-tasks"),
        pytest.param("AB" * 250, ("--margin", 0), 1, "not above 50.0%", id="level-with-no-margin"),
        pytest.param("AB" * 25, (), 1, "not above 45.0%", id="level-on-few-tasks"),
        pytest.param("B" * 30 + "A" * 70, (), 1, "30.0%", id="worse"),
        pytest.param("BBBBB", ("--margin", 0.5), 1, "too little evidence", id="five-tasks"),
        pytest.param("B" * 90 + "?" * 10, (), 1, "90 of 100 tasks; 10 failed", id="failed-tasks"),
        pytest.param("B" * 90 + "-" * 10, (), 1, "coverage is 90.0%", id="unanswered-tasks"),
        pytest.param("B" * 90 + "-" * 10, ("--min-coverage", 0.9), 0, "People have not checked", id="coverage-allowed"),
    ],
)
def test_it_passes_only_on_evidence(folder, verdicts, flags, status, words):
    judged_run(folder, verdicts)
    assert words in gate(folder, *flags, status=status).out
    assert gate(folder, *flags, "--json", status=status).json["passed"] is (status == 0)


def test_the_candidate_may_be_either_model(folder):
    judged_run(folder, "A" * 70 + "B" * 30)
    figures = gate(folder, "--json", candidate="model-a", baseline="model-b", status=0).json
    assert figures["judges"]["j"]["win_rate"] == pytest.approx(0.7)


def test_tasks_that_the_candidate_skipped_count_against_coverage(folder):
    rows = [
        {"task_id": f"t{at}", "prompt": f"Q{at}", "model": model, "response": f"{model} on {at}"}
        for at in range(50)
        for model in ("model-a", "model-b")[: 1 + (at < 40)]
    ]
    judged_run(folder, "B" * 40, tasks=rows)
    assert "40 of 50 tasks; 10 unpaired" in gate(folder, status=1).out


def test_every_judge_must_pass_unless_one_is_named(folder):
    judged_run(folder, "B" * 40, harsh="A" * 40)
    assert "--judge" in gate(folder, status=1).out
    gate(folder, "--judge", "j", status=0)
    gate(folder, "--judge", "harsh", status=1)


def test_it_uses_the_corrected_rate(folder):
    rng, truth = random.Random(0), "AAABB" * 100
    judged_run(folder, "".join("B" if rng.random() < 0.3 else one for one in truth))
    gate(folder, status=0)
    label(folder, "r", {at: truth[at] for at in rng.sample(range(500), 100)}, "--random")
    assert gate(folder, "--json", status=1).json["judges"]["j"]["corrected"]


def too_few(folder, truth):
    label(folder, "r", {at: truth[at] for at in random.Random(0).sample(range(500), 49)}, "--random")


def before_one_more_task(folder, truth):
    make_run(folder, "old", paired_tasks(499))
    label(folder, "old", {at: truth[at] for at in random.Random(0).sample(range(499), 200)}, "--random")


def with_the_first_skipped(folder, truth):
    rows = queued(folder, "r", 200)[10:]
    filled = [row | {"preference": truth[at]} for row, at in zip(rows, numbers(rows), strict=True)]
    folder.gb("label", "r", save_csv(folder, "filled.csv", filled))


@pytest.mark.parametrize("labelling", [too_few, before_one_more_task, with_the_first_skipped])
@pytest.mark.parametrize(("truth", "status"), [("AAABB", 1), ("ABBBB", 0)], ids=["biased judge", "sound judge"])
def test_labels_that_do_not_correct_the_rate_still_stop_a_biased_judge(folder, labelling, truth, status):
    judged_run(folder, ("AABBB" if status else truth) * 100)
    gate(folder, status=0)
    labelling(folder, truth * 100)
    outcome = gate(folder, "--json", status=status).json["judges"]["j"]
    assert not outcome["corrected"]
    for text in (outcome["reason"], report(folder)["sentence"]):
        assert ("points kinder to model-b than people are" in text) is bool(status)


def test_no_verdict_fails(folder):
    make_run(folder, "r", paired_tasks(100))
    assert "no judge yet" in gate(folder, status=1).out
    imported(folder, [{"task_id": f"t{at}", "preference": "A", "preference_swapped": "B"} for at in range(100)], "slot")
    assert "picks the response shown first 100.0%" in gate(folder, status=1).out
    imported(folder, [{"task_id": f"t{at}", "preference": "B"} for at in range(100)], "coin")
    label(folder, "r", numbered("BBBA" * 25))
    assert "no better than chance" in gate(folder, "--judge", "coin", status=1).out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        pytest.param(("--candidate", "nobody"), "model-a", id="unknown-model"),
        pytest.param(("--candidate", "model-a"), "same model", id="same-model"),
        pytest.param(("--judge", "nobody"), "Its judges are: j", id="unknown-judge"),
        pytest.param(("--margin", 5), "such as 0.05", id="margin-in-points"),
        pytest.param(("--margin", "nan"), "such as 0.05", id="margin-nan"),
        pytest.param(("--min-coverage", 95), "such as 0.95", id="coverage-in-percent"),
    ],
)
def test_bad_input_is_not_a_failed_gate(folder, flags, words):
    judged_run(folder, "BBB")
    assert words in gate(folder, *flags, status=2).err


def test_the_report_and_the_gate_start_without_the_heavy_libraries(folder):
    judged_run(folder, "B" * 20)
    script = """
import sys
from gb_orchestration.cli.main import run_command
assert run_command("gate r --candidate model-b --baseline model-a".split()) == 0
assert run_command("report r -o r.html".split()) == 0
assert not {"dagster", "pandas", "scipy.stats"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], cwd=folder.root, check=True, capture_output=True)
