import pytest

from gb_orchestration.assets.grading_source import generated_responses
from gb_orchestration.automation.launch import materialize
from tests.fakes.provider import Said, Status
from tests.grading.samples import exported, sent

GRADE = ("grade", "in.jsonl", "--run", "r", "--model", "one", "--model", "two", "--judge", "j")


@pytest.fixture
def ready(folder, fake):
    writers = {name: fake.profile("openai", model=name, max_attempts=2) for name in ("one", "two")}
    folder.profiles(j=fake.profile(), **writers)
    folder.write("in.jsonl", [{"prompt": f"Q{number}", "criteria": "Right"} for number in range(5)])
    fake.chat = lambda request: f"{request.model} on {request.messages[-1]['content']}"
    return folder


def test_a_failed_or_truncated_generation_is_counted_and_never_graded(ready, fake):
    faults = {("two", "Q1"): Said("half an ans", "truncated"), ("two", "Q2"): Status(400)}
    fake.fault = lambda request: request.messages and faults.get((request.model, request.messages[-1]["content"]))
    assert "two left 1 unanswered" in ready.gb(*GRADE, status=3).err
    rows = exported(ready, "r")
    assert [row["b.problem"] for row in rows] == [None, "truncated", "failed", None, None]
    assert [row["j.b.correct"] is None and row["j.preference"] is None for row in rows] == [0, 1, 1, 0, 0]
    assert "half an ans" not in sent(fake)

    faults.clear()
    before = len(fake.requests)
    ready.gb(*GRADE)
    assert len(fake.requests) - before == 2 * 3  # the response, its grade and its pair
    assert all(row["j.preference"] for row in exported(ready, "r"))


def test_a_limit_and_a_dry_run_cover_the_generation_too(ready, fake):
    lines = ready.gb(*GRADE, "--limit", 2, "--dry-run").out.splitlines()
    assert [line.split()[2] for line in lines[-3:]] == ["2", "2", "6"]
    ready.gb(*GRADE, "--limit", 2)
    assert len(fake.requests) == 10
    materialize(ready.project, [generated_responses], "r")  # with no config, as "Materialize all" does
    assert len(fake.requests) == 10
    ready.gb(*GRADE)
    assert len(fake.requests) == 25


def test_a_chat_prompt_is_sent_as_its_turns(ready, fake):
    turns = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hi"}]
    ready.write("in.jsonl", [{"messages": turns}])
    ready.gb(*GRADE)
    assert fake.requests[0].body["messages"] == turns


def test_no_response_is_paid_for_if_the_judge_would_be_asked_nothing(ready, fake):
    assert "nothing to ask" in ready.gb(*GRADE[:6], "--judge", "j", "--only", "preference", status=2).err
    assert not fake.requests


def test_a_judge_only_profile_cannot_be_a_contestant(ready, fake):
    assert "cannot write responses" in ready.gb(*GRADE, "--model", "j", status=2).err
    assert not fake.requests
