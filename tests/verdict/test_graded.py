"""Verdicts on runs that a judge behind the fake provider has graded."""

import pytest

from tests.fakes.provider import Said, Status
from tests.grading.samples import paired_tasks
from tests.verdict.runs import certain, gate, knowing, report, spoiled


@pytest.fixture
def ready(folder, fake):
    folder.profiles(j=fake.profile(max_attempts=1), other=fake.profile(model="another"))
    fake.judge = knowing
    return folder


def grade(folder, tasks, *flags, run="r", status=0):
    return folder.gb("grade", folder.write(f"{run}.jsonl", tasks), "--run", run, "--judge", "j", *flags, status=status)


def test_grading_ends_with_the_verdict_the_models_and_the_first_tasks(ready, fake):
    lines = grade(ready, spoiled(paired_tasks(40), "b", range(20)), "--limit", 30).out.splitlines()
    assert lines[0].startswith("model-a is better than model-b according to the judge j: its win rate is 83.3%")
    assert "only the first 30 of 40 tasks" in lines[1]
    cells = [line.split() for line in lines]
    assert next(line for line in cells if line[:2] == ["j", "model-b"])[2] == "33.3%"
    assert ["Task", "A", "correct", "B", "correct", "A", "quality", "B", "quality", "Preference", "(j)"] in cells
    assert ["t0", "1.00", "0.00", "4.00", "1.00", "A", "1.00"] in cells
    assert "model-a is better than model-b" in ready.gb("runs", "--json").json[0]["headline"]
    gate(ready, candidate="model-a", baseline="model-b", status=0)

    assert "other finds the same" in ready.gb("replay", "r", "--judge", "other").out.splitlines()[0]
    figures = report(ready)
    replayed = figures["judges"]["other"]
    assert (replayed["parent"], replayed["changes_from_parent"]) == ("j", {"profile.model": ["fake-judge", "another"]})
    assert replayed["models"]["model-b"]["failure_mode"]["options"]["wrong_answer"]["value"] == pytest.approx(2 / 3)
    assert replayed["cost_usd"] > 0 and replayed["position_bias"] is False
    agreement = {one["question"]: (one["n"], one["kappa"]) for one in figures["agreement"]}
    assert agreement == {"correct": (60, 1), "failure_mode": (60, 1), "quality": (60, 1), "preference": (30, 1)}


def test_a_judge_that_always_picks_the_first_slot_is_found_out(ready, fake):
    fake.judge = lambda state, name, question: certain(question, "A")
    for flags, tolerance, order_agreement in (((), 0.05, None), (("--both-orders",), 0, 0)):
        printed = grade(ready, paired_tasks(1000), "--only", "preference", *flags).out
        assert printed.startswith("No verdict") and "has a position bias" in printed
        figures = report(ready)["judges"]["j"]
        assert figures["pairs"][0]["win_rate"] == pytest.approx(0.5, abs=tolerance)
        assert (figures["first_slot"], figures["order_agreement"]) == (1, order_agreement)
        gate(ready, "--margin", 0.2, status=1)


def test_a_stopped_run_has_a_verdict_with_its_coverage_and_mixed_versions(ready, fake):
    tasks = spoiled(paired_tasks(4), "a", range(4))
    fake.fault = lambda request: None if request.state["task"]["prompt"] == "Question 0" else Status(400)
    printed = grade(ready, tasks, status=3).out
    assert "on only 1 of 4 tasks" in printed.splitlines()[0] and "1 scored, 3 failed" in printed
    assert "coverage is 25.0%" in gate(ready, status=1).out

    fake.fault, fake.model_version = lambda request: None, "newer"
    assert "preference mixes model versions: fake-judge (1), newer (3)" in grade(ready, tasks).out


def test_generated_models_show_what_they_took_and_a_judge_that_competes(ready, fake):
    ready.profiles(
        j=fake.profile("openai", model="one"), **{name: fake.profile("openai", model=name) for name in ("one", "two")}
    )
    fake.chat = lambda request: (
        Said("cut", "truncated") if (request.model, request.messages[-1]["content"]) == ("two", "Q0") else request.model
    )
    printed = grade(ready, [{"prompt": f"Q{at}"} for at in range(4)], "--model", "one", "--model", "two").out
    assert "The judge j is also a contestant, as one" in printed and "two are missing (1 truncated)" in printed
    assert "Median latency" in printed
    figures = report(ready)
    written = figures["generation"][1]
    assert written["counts"] == {"generated": 3, "truncated": 1, "refused": 0, "failed": 0}
    assert min(written["input_tokens"], written["output_tokens"], written["cost_usd"], written["median_seconds"]) > 0
    assert figures["judges"]["j"]["pairs"][0]["counts"]["unpaired"] == 1


def test_a_workflow_with_its_own_questions_gets_a_report(ready, fake):
    sides = {"A": "Response A", "B": "Response B", "tie": "Neither"}
    stages = [
        {
            "id": "each",
            "input": "source:in",
            "kind": "evaluate",
            "questions": {"polite": {"type": "noul", "instructions": "Polite?"}},
        },
        {"id": "both", "input": "each", "kind": "group", "key": ["task_id"]},
        {
            "id": "pick",
            "input": "both",
            "kind": "evaluate",
            "questions": {"warmer": {"type": "choice", "instructions": "Which is warmer?", "criteria": sides}},
        },
    ]
    ready.write(
        "assets/workflows/tone.json",
        {"name": "Tone", "schema_version": "jevreduce.local.v1", "sources": {"in": "x"}, "stages": stages},
    )
    printed = grade(ready, spoiled(paired_tasks(20), "a", range(15)), "--workflow", "tone").out
    assert printed.startswith("On polite, model-a is lower than model-b") and "Warmer (j)" in printed
    (pair,) = report(ready)["judges"]["j"]["pairs"]
    assert (pair["win_rate"], pair["other_questions"]["warmer"]["mean"]) == (None, 0.125)
    assert "model-a is picked over model-b" in ready.gb("report", "r").out
    ready.gb("report", "r", "-o", "r.html")
    assert "no verdict" in gate(ready, status=1).out


def test_against_names_a_planted_regression_and_what_changed(ready, fake):
    grade(ready, spoiled(paired_tasks(30), "a", {20}), run="old")
    tasks = spoiled(paired_tasks(35), "b", {*range(12), 29, 33})
    tasks[29]["prompt"] = "Reworded"
    # The same models on the other sides, in another order.
    tasks = [
        task
        | {
            "model_a": "model-b",
            "model_b": "model-a",
            "response_a": task["response_b"],
            "response_b": task["response_a"],
        }
        for task in tasks[::-1]
    ]
    fake.model_version = "newer"
    grade(ready, tasks, "--rubric", ready.write("rubric.txt", "Be strict."), "--judge", "other")
    against = report(ready, "r", "--against", "old")["against"]
    assert {(one["task_id"], one["model"], one["same_response"]) for one in against["worse"]} == {
        (f"t{at}", "model-b", False) for at in range(12)
    }
    assert against["worse"][0]["falls"] == [
        "correct yes to no (j)",
        "quality 4.00 to 1.00 (j)",
        "tie to loss against model-a (j)",
    ]
    assert against["sentence"].startswith("Against old, 12 of 29 shared tasks got worse; for model-b, correct fell")
    changes = {(one["model"], one["question"]): one["paired"]["difference"] for one in against["changes"]}
    assert changes["model-b", "correct"] == pytest.approx(-12 / 29)
    assert changes["model-b", "win rate"] == pytest.approx(-6.5 / 29)
    assert against["judges"] == {"j": "j"}
    for flags in ((), ("--markdown",)):
        printed = ready.gb("report", "r", "--against", "old", *flags).out
        for words in (
            "5 added, 1 edited",
            "it was edited",
            "from fake-judge to newer",
            "gb replay old --judge other",
            "t7",
        ):
            assert words in printed


def test_against_follows_a_renamed_model_and_refuses_another_judge_of_the_same_name(ready, fake):
    def rows(model, text):
        return [{"prompt": f"Q{at}", "criteria": "Right", "model": model, "response": text} for at in range(3)]

    grade(ready, rows("v1", "good"), run="old")
    grade(ready, rows("v2", "bad"))
    assert [one["model"] for one in report(ready, "r", "--against", "old")["against"]["worse"]] == ["v2"] * 3
    ready.profiles(j=fake.profile(model="another"))
    grade(ready, rows("v2", "bad"), run="rejudged")
    against = report(ready, "rejudged", "--against", "old")["against"]
    assert "nothing can be compared" in against["sentence"] and not against["worse"]
    assert "its model went from fake-judge to another" in against["changed"][-1]
