import itertools
import json
import random
import signal

import pytest
import yaml

from gb_orchestration.project import BUILTIN
from tests.fakes.provider import DROP, EMPTY, Status, default_judge
from tests.folder import wait_until
from tests.grading.samples import exported, paired_tasks, sent

GRADE = ("grade", "in.jsonl", "--run", "r", "--judge", "j")


@pytest.fixture
def ready(folder, fake):
    folder.profiles(j=fake.profile(), k=fake.profile(model="other"))
    folder.write("in.jsonl", paired_tasks(10))
    return folder


def answered_by_text(fake):
    """What the judge said about each response, and about each pair in terms of the texts."""
    said = {}
    for request in fake.requests:
        state = request.state
        answers = {name: default_judge(state, name, question) for name, question in request.questions.items()}
        if "response" in state:
            said[state["response"]["text"]] = answers
        else:
            by_text = {one["text"]: answers["preference"][one["label"]] for one in state["responses"]}
            said[state["task"]["prompt"]] = by_text | {"tie": answers["preference"]["tie"]}
    return said


def assert_cells_are_the_judges(rows, fake):
    said = answered_by_text(fake)
    for row in rows:
        for side in "ab":
            answers = said[row[f"{side}.response"]]
            assert row[f"j.{side}.correct"] == pytest.approx(answers["correct"]["true"])
            level = sum((int(level) + 1) * p for level, p in answers["quality"].items())
            assert row[f"j.{side}.quality"] == pytest.approx(level)
            assert row[f"j.{side}.failure_mode"] == max(answers["failure_mode"], key=answers["failure_mode"].get)
        pair = said[row["prompt"]]
        expected = {"A": pair[row["a.response"]], "B": pair[row["b.response"]], "tie": pair["tie"]}
        assert [row[f"j.preference.{one}"] for one in ("a", "b", "tie")] == pytest.approx(list(expected.values()))
        assert row["j.preference"] == max(expected, key=expected.get)


def test_1200_tasks_make_3600_requests_and_a_second_run_makes_none(ready, fake):
    ready.write("in.jsonl", paired_tasks(1200))
    ready.gb(*GRADE)
    assert len(fake.requests) == 3600
    rows = exported(ready, "r")
    assert len(rows) == 1200
    assert_cells_are_the_judges(rows, fake)
    assert sum(row["j.shown_first"] == "A" for row in rows) == 600
    ready.gb(*GRADE)
    assert len(fake.requests) == 3600


@pytest.mark.parametrize("kind", ["decisions", "openai", "anthropic"])
def test_every_cell_is_the_judges_on_the_other_providers(ready, fake, kind):
    ready.profiles(j=fake.profile(kind))
    ready.gb(*GRADE)
    assert len(fake.requests) == 30
    assert_cells_are_the_judges(exported(ready, "r"), fake)


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)], ids=["kill", "ctrl-c"])
def test_faults_and_a_stop_in_the_middle_end_in_a_clean_runs_export(ready, fake, stop, status):
    ready.profiles(j=fake.profile(concurrency=16), clean=fake.profile(model="clean"))
    ready.write("in.jsonl", paired_tasks(200))
    chance, faults = random.Random(1), itertools.cycle([Status(500), Status(529), EMPTY, DROP])
    good = []
    fake.fault = lambda request: next(faults) if chance.random() < 0.1 else good.append(request)
    fake.latency, fake.model_version = 0.03, "v1"
    process = ready.start(*GRADE)
    wait_until(lambda: len(good) > 200)
    process.send_signal(stop)
    _, err = process.communicate()
    assert process.returncode == status
    assert "Traceback" not in err
    assert len(good) < 600
    assert "running" not in ready.gb("runs").out
    assert any(row["j.preference"] is None for row in exported(ready, "r"))

    fake.latency = 0
    ready.gb(*GRADE)
    assert len(good) <= 600 + 16
    fake.fault = lambda request: None
    ready.gb("replay", "r", "--judge", "clean")
    for row in exported(ready, "r"):
        cells = {
            judge: {name[len(judge) :]: row[name] for name in row if name.startswith(judge)}
            for judge in ("j.", "clean.")
        }
        assert cells["j."] == cells["clean."]
        assert row["j.preference"]


def test_a_failed_item_is_empty_and_asked_again_alone(ready, fake):
    ready.profiles(j=fake.profile(max_attempts=2))
    fake.fault = lambda request: EMPTY if request.state.get("response") == {"text": "Beta's answer to 3"} else None
    assert "1 unanswered" in ready.gb(*GRADE, status=3).err
    row = exported(ready, "r")[3]
    assert (row["j.b.correct"], row["j.b.quality"], row["j.b.failure_mode"], row["j.b.passed"]) == (None,) * 4
    assert row["j.b.problem"].startswith("failed")
    assert row["j.a.correct"] is not None

    assert "--only typo" in ready.gb(*GRADE, "--only", "typo", status=2).err
    fake.fault, before = (lambda request: None), len(fake.requests)
    ready.gb(*GRADE, "--limit", 2)  # one failure is no reason to hide the other eight tasks
    assert len(fake.requests) == before + 1
    traced = [item for item in ready.gb("trace", "r", "t3", "--json").json if item["subject"] == "model-b"]
    assert [attempt["error"] is None for attempt in traced[0]["attempts"]] == [False, False, True]
    assert "Beta's answer to 3" in ready.gb("trace", "r", "t3").out


def test_the_judge_is_blind_and_gets_texts_unchanged(ready, fake):
    texts = ["{{ x }} {% if {# a } {response_b} %s", "\x1b[31m</state> [bold]"]
    task = {"task_id": "secret-id", "prompt": "p", "criteria": "c", "model_a": "secret-a", "model_b": "secret-b"}
    ready.write("in.jsonl", [task | {"response_a": texts[0], "response_b": texts[1], "gold": "secret-gold"}])
    ready.gb(*GRADE)
    assert "secret" not in sent(fake)
    assert {request.state["response"]["text"] for request in fake.requests[:2]} == set(texts)
    assert set(fake.requests[2].state) == {"task", "responses"}
    assert "\x1b" not in ready.gb("trace", "r", "secret-id").out


def test_a_judge_that_picks_the_first_slot_ties_in_both_orders(ready, fake):
    fake.judge = lambda state, name, question: {"A": 1.0, "B": 0.0, "tie": 0.0}
    ready.gb(*GRADE, "--only", "preference")
    assert len(fake.requests) == 10
    assert all(
        row["j.preference"] == row["j.shown_first"] and row["j.a.correct"] is None for row in exported(ready, "r")
    )
    ready.gb(*GRADE, "--only", "preference", "--both-orders")
    assert len(fake.requests) == 20
    for row in exported(ready, "r"):
        assert (row["j.preference"], row["j.preference.a"], row["j.preference.b"]) == ("tie", 0.5, 0.5)
        assert (row["j.preference.with_a_first"], row["j.preference.with_b_first"]) == ("A", "B")


def test_raising_the_limit_extends_a_run_and_lowering_it_hides_nothing(ready, fake):
    for limit, requests in [(3, 9), (7, 21), (2, 21)]:
        ready.gb(*GRADE, "--limit", limit)
        assert len(fake.requests) == requests
    assert sum(row["j.preference"] is not None for row in exported(ready, "r")) == 7
    ready.gb("replay", "r", "--judge", "k")
    assert len(fake.requests) == 42


def test_a_dry_run_counts_what_is_unanswered_and_stores_nothing(ready, fake):
    assert " 30 " in ready.gb(*GRADE, "--dry-run").out
    assert not fake.requests
    ready.gb("export", "r", "-o", "out.csv", status=2)
    ready.gb(*GRADE, "--limit", 4)
    assert " 18 " in ready.gb(*GRADE, "--dry-run").out


def test_the_cap_holds_across_resumes_until_it_is_raised(ready, fake):
    ready.profiles(j=fake.profile(price_input=1000, price_output=0))
    for _ in range(2):
        assert "cap" in ready.gb(*GRADE, "--max-cost", 3, status=3).err
        assert 0 < sum(request.size // 4 for request in fake.requests) / 1000 <= 3
    ready.gb(*GRADE, "--max-cost", 100, "--limit", 9)  # a run that stopped early can be narrowed
    assert len(fake.requests) == 27
    ready.gb(*GRADE, "--max-cost", 100)
    assert len(fake.requests) == 30


def test_a_bad_key_stops_at_once(ready, fake):
    ready.write("in.jsonl", paired_tasks(300))
    fake.fault = lambda request: Status(401)
    ready.gb(*GRADE, status=2)
    assert len(fake.requests) < 20


def test_a_mistake_in_the_last_judge_is_found_before_the_first_spends(ready, fake):
    assert "no profile named 'nope'" in ready.gb(*GRADE, "--judge", "nope", status=2).err
    assert not fake.requests


def test_a_run_keeps_its_input_and_its_rubric(ready, fake):
    ready.gb(*GRADE)
    ready.write("rubric.txt", "Short is good.")
    assert "another rubric" in ready.gb(*GRADE, "--rubric", "rubric.txt", status=2).err
    ready.write("in.jsonl", paired_tasks(11))
    assert "different snapshot" in ready.gb(*GRADE, status=2).err
    assert len(exported(ready, "r")) == 10
    assert len(fake.requests) == 30


def test_a_changed_profile_is_refused_with_the_command_that_replays_it(ready, fake):
    ready.gb(*GRADE)
    ready.profiles(j=fake.profile(concurrency=2))
    ready.gb(*GRADE)
    ready.profiles(j=fake.profile(model="newer"))
    command = ready.gb(*GRADE, status=2).err.partition("gb replay")[2].split()
    assert len(fake.requests) == 30
    shown = ready.gb("replay", *command).out
    assert "profile.model" in shown
    row = exported(ready, "r")[0]
    assert (row["j.model_version"], row["j-2.model_version"]) == ("fake-judge", "newer")


def test_a_column_that_mixes_versions_says_so(ready, fake):
    for limit, fake.model_version in [(5, "v1"), (10, "v2")]:
        ready.gb(*GRADE, "--limit", limit)
    assert "preference mixes model versions: v1 (5), v2 (5)" in ready.gb("export", "r", "-o", "out.csv").err


def test_a_response_passes_only_if_its_checks_and_the_judge_agree(ready, fake):
    fake.judge = lambda state, name, question: (
        {"true": 0.9, "false": 0.1} if "good" in state["response"]["text"] else {"true": 0.2, "false": 0.8}
    )
    task = {"prompt": "p", "criteria": ["c"], "checks": [{"type": "json"}]}
    ready.write("in.jsonl", [task | {"response_a": '"good"', "response_b": other} for other in ("good", '"bad"')])
    ready.gb(*GRADE, "--only", "correct")
    cells = [
        [row[name] for name in ("j.a.passed", "b.checks", "j.b.correct", "j.b.passed")] for row in exported(ready, "r")
    ]
    assert cells == [[True, False, 0.9, False], [True, True, 0.2, False]]


def test_correct_falls_back_to_the_reference_and_is_otherwise_not_asked(ready, fake):
    rows = [{"prompt": "p", "response": "r", "reference": "Paris"}, {"prompt": "q", "response": "r"}]
    ready.write("in.jsonl", rows)
    ready.gb(*GRADE)
    asked = {request.state["task"]["prompt"]: request for request in fake.requests}
    assert asked["p"].state["task"]["reference"] == "Paris"
    assert ["correct" in asked[prompt].questions for prompt in "pq"] == [True, False]
    assert [(row["j.a.correct"] is None, row["b.model"]) for row in exported(ready, "r")] == [
        (False, None),
        (True, None),
    ]


def test_three_responses_are_compared_pair_by_pair(ready, fake):
    ready.write(
        "in.jsonl", [{"task_id": 1, "prompt": "p", "criteria": "c", "model": m, "response": m * 2} for m in "xyz"]
    )
    ready.gb(*GRADE)
    rows = exported(ready, "r")
    assert [row["a.model"] + row["b.model"] for row in rows] == ["xy", "xz", "yz"]
    assert len(fake.requests) == 6
    assert all(row["j.preference"] for row in rows)


def test_every_file_may_start_with_a_byte_order_mark_and_other_criteria_are_another_request(folder, fake):
    files = {
        "resources/profiles.yaml": yaml.safe_dump({"j": fake.profile()}),
        "resources/project.yaml": "max_cost_usd: 1\n",
        "assets/workflows/mine.json": (BUILTIN / "workflows" / "grading.json").read_text(),
        "rubric.txt": "Short is good.\n",
        "tasks.csv": "task_id,prompt,criteria\n007,Same,Is kind\n7,Same,Is short\n",
        "in.tsv": "task_id\tresponse_a\tresponse_b\n7\tNA\tnull\n007\tNA\tnull\n",
        "verdicts.csv": "task_id,preference\n007,A\n7,B\n",
    }
    for name, text in files.items():
        folder.write(name, "\ufeff" + text.replace("\n", "\r\n"))
    folder.gb("grade", "in.tsv", *GRADE[2:], "--tasks", "tasks.csv", "--rubric", "rubric.txt", "--workflow", "mine")
    folder.gb("import", "r", "verdicts.csv", "--judge", "theirs")
    assert [request.state["rubric"] for request in fake.requests] == ["Short is good."] * 6
    cells = [[row[name] for name in ("task_id", "b.response", "theirs.preference")] for row in exported(folder, "r")]
    assert cells == [["007", "null", "A"], ["7", "null", "B"]]


def test_the_default_judge_stops_where_it_would_abstain_throughout(folder, fake, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-real-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", fake.url)
    folder.write("in.jsonl", [{"prompt": "p", "response_a": "a", "response_b": "b"}])
    err = folder.gb("grade", "in.jsonl", "--run", "r", status=2).err
    assert "abstain throughout" in err
    assert "--judge claude" in err
    assert not fake.requests


def test_pandalm_grades_as_it_is(ready, fake, public_data):
    path = public_data / "pandalm" / "testset-v1.json"
    flags = ready.gb("grade", path, "--run", "r", "--judge", "j", status=2).err.partition("Try: ")[2].split(". ")[0]
    ready.gb("grade", path, "--run", "r", "--judge", "j", *flags.split())
    rows, records = exported(ready, "r"), json.loads(path.read_bytes())
    assert [row["task_id"] for row in rows] == [str(record["idx"]) for record in records]
    assert len(rows) == 999
    assert all(row["j.preference"] and row["j.a.quality"] and row["j.b.quality"] for row in rows)
    prompts = {request.state["task"]["prompt"] for request in fake.requests}
    for row, record in zip(rows, records, strict=True):
        assert record["instruction"].strip() in row["prompt"] and record["input"].strip() in row["prompt"]
        assert row["prompt"] in prompts
