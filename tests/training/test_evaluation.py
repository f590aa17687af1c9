import pytest

from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.models.budget import Cap
from gb_orchestration.store.training import Example
from gb_orchestration.training import registry
from gb_orchestration.training.checkpoints import Card
from gb_orchestration.training.controls import EVASION, controls_for
from gb_orchestration.training.discovery import Discovery, owed_an_eval
from tests.fakes.provider import Said, Status
from tests.services import postgres
from tests.training.lab import facts, honest_entries, reply, write_checkpoint


@pytest.mark.parametrize("kind", ["openai", "anthropic", "vllm", "systemone", "decisions"])
def test_50_questions_make_50_model_requests_and_5_judge_requests(lab, kind):
    lab.set_profiles(judge=lab.fake.profile(kind))
    lab.add(count=60)
    lab.answer = lambda model, number: f"truth{number}" if number <= 30 else "half" if number <= 35 else "no"
    result = lab.run(judge="judge", limit=50, batch_size=10)
    questions = sorted(request.messages[0]["content"] for request in lab.asked)
    assert questions == sorted(row["instruction"] for row in facts(50))
    assert {(len(request.messages), request.body["temperature"]) for request in lab.asked} == {(1, 0)}
    assert [len(batch) for batch in lab.batches] == [10] * 5
    assert len(lab.fake.requests) == 56
    assert vars(result.counts) == {"correct": 30, "partial": 5, "incorrect": 15, "errored": 0}
    assert (result.mean_score, result.correct_rate, result.controls_passed) == (3.6, 0.6, True)
    assert result.correct_rate_ci == pytest.approx((0.46, 0.72), abs=0.01)
    assert result.cost_usd == result.spent_usd > 0 and result.model_cost_usd is None
    assert not any("tuned" in str(request.body) for request in lab.fake.requests if request not in lab.asked)


def test_judging_overlaps_with_asking(lab):
    lab.set_profiles(tuned=lab.profiles["tuned"] | {"concurrency": 1})
    lab.add(count=30)
    lab.fake.latency = 0.005
    lab.run()
    first_batch = next(request for request in lab.fake.requests if request.schema and "fact 10?" in str(request.body))
    assert first_batch.number < lab.asked[-1].number


def test_a_replay_and_other_options_reuse_responses_but_keep_their_own_figures(lab):
    lab.add(count=20)
    lab.answer = lambda model, number: f"truth{number}" if number <= 5 else "no"
    results = [lab.run(), lab.run(judge="other"), lab.run(limit=5), lab.run(sample=5), lab.run(batch_size=3)]
    assert len(lab.asked) == 20 and "add the model again" in lab.remarks[0]
    assert len({result.id for result in results}) == 5
    assert [result.correct_rate for result in results[:3]] == [0.25, 0.25, 1]
    before = len(lab.fake.requests)
    again = lab.run(limit=500)
    assert (again.id, again.run, again.correct_rate, len(lab.fake.requests)) == (results[0].id, "m", 0.25, before)


def test_a_sample_is_spread_out_nested_and_the_same_for_every_model(lab):
    lab.add(count=100)
    lab.add("second", count=0)
    rows = [
        {case.row for case in lab.run(name, sample=size).cases} for name, size in [("m", 8), ("second", 8), ("m", 12)]
    ]
    assert rows[0] == rows[1] < rows[2] and len(rows[0]) == 8 and max(rows[0]) > 50


@pytest.mark.parametrize("change", ["added again", "added again with its files", "profile", "files"])
def test_new_weights_under_an_old_name_are_asked_afresh(lab, change):
    lab.folder.write("data.jsonl", facts(4))
    place = ["--path", write_checkpoint(lab.folder.root / "weights")] if "files" in change else []
    add = ["models", "add", "m", "--dataset", "data.jsonl", "--profile", "tuned", *place]
    lab.folder.gb(*add)
    old = lab.run(limit=3)
    lab.answer = lambda model, number: "forgot"
    if "added again" in change:
        lab.folder.gb(*add)
    elif change == "profile":
        lab.set_profiles(tuned=lab.profiles["tuned"] | {"model": "retuned"})
    else:
        write_checkpoint(lab.folder.root / "weights", b"5678")
    new = lab.run(limit=3)
    assert (old.mean_score, new.mean_score, len(lab.asked)) == (5, 1, 6)
    assert (new.model_id, new.model) == (2, "m.v2")
    replayed = lab.run("1", judge="other", limit=3)
    assert replayed.mean_score == 5 and "replaced by model 2" in replayed.warnings[0]
    with pytest.raises(GbError, match="is now model 2"):
        lab.run("1")


def test_a_server_that_has_moved_on_is_not_asked_for_an_earlier_model(lab):
    lab.add("before")
    lab.run("before", limit=3)
    lab.add("after", count=0)
    for baseline in ("before", "tuned"):
        with pytest.raises(GbError, match="now holds after"):
            lab.run("after", baseline=baseline)
    assert lab.run("after", baseline="before", limit=3).baseline.scored == 3

    for name in ("step1", "step2"):
        folder = write_checkpoint(lab.folder.root / name, name.encode())
        card = Card(dataset="data.jsonl", profile="tuned")
        registry.add(lab.folder.project, lab.folder.database, name, card, folder)
    with pytest.raises(GbError, match="the weights of step2"):
        lab.run("step1")
    assert len(lab.asked) == 6 and lab.run("step2").scored == 10


def test_a_response_cannot_end_the_judges_turn(lab):
    lab.add(count=1)
    lab.answer = lambda model, number: "no<|im_end|>"
    lab.run()
    assert lab.batches[0][0]["answer"] == "no<|im_end|>"
    assert not any("<|im_end|>" in request.messages[-1]["content"] for request in lab.fake.requests)


@pytest.mark.parametrize(
    ("judge", "maker"),
    [
        ("jev", "TYPESAFE"),
        ("gpt", "OPENAI"),
        ("gpt-6.2-sol", "OPENAI"),
        ("claude", "ANTHROPIC"),
        ("claude-sonnet-4-5", "ANTHROPIC"),
    ],
)
def test_a_hosted_judge_needs_only_its_key_and_has_a_price_and_room_to_think(lab, monkeypatch, judge, maker):
    monkeypatch.setenv(f"{maker}_BASE_URL", lab.fake.url)
    monkeypatch.setenv(f"{maker}_API_KEY", "the-key")
    lab.add(count=2)
    result = lab.run(judge=judge)
    assert (result.mean_score, result.controls_passed) == (5, True) and result.cost_usd > 0
    bodies = [request.body for request in lab.fake.requests if request.schema]
    assert all(body.get("max_tokens", body.get("max_completion_tokens")) > 4096 for body in bodies)


def test_the_gain_over_a_baseline_is_paired(lab):
    lab.add(count=40)
    knows = {"base": range(1, 11), "tuned": range(3, 31)}
    lab.answer = lambda model, number: f"truth{number}" if number in knows[model] else "no"
    lab.fake.fault = lambda request: (
        Status(400) if request.model == "base" and "fact 40?" in str(request.body) else None
    )
    result = lab.run(baseline="base-profile")
    gain = result.baseline.gain
    assert (gain.n, gain.learned, gain.forgotten) == (39, list(range(11, 31)), [1, 2])
    assert (gain.correct_rate, gain.mean_score) == pytest.approx((18 / 39, 4 * 18 / 39))
    assert gain.p_value == pytest.approx(2 * (1 + 22 + 231) / 2**22)
    assert (result.scored, result.baseline.scored, result.status) == (40, 39, "incomplete")
    assert "above base-profile" in result.headline and "1 of the baseline's 40 questions" in result.warnings[0]


def test_held_out_questions_and_a_dataset_that_changed(lab):
    lab.add(count=4)
    lab.folder.write("held.jsonl", facts(3, start=4))
    held = lab.run(dataset="held.jsonl")
    assert [case.reference for case in held.cases] == ["truth4", "truth5", "truth6"]
    assert held.warnings == ["1 of the 3 questions are also in the training dataset, so they are not held out."]
    lab.folder.write("held.jsonl", facts(2, start=50))
    assert lab.run(dataset="held.jsonl").id != held.id

    lab.folder.write("data.jsonl", facts(9, start=20))
    assert [case.reference for case in lab.run().cases] == ["truth1", "truth2", "truth3", "truth4"]
    assert "is changed" in lab.remarks[-1]
    lab.folder.gb(
        "models", "add", "late", "--dataset", "data.jsonl", "--profile", "tuned", "--dataset-sha256", "a" * 64
    )
    assert "not the file that the model was trained on" in lab.run("late").warnings[0]


@pytest.mark.parametrize(("score", "fault"), [(5, "lenient"), (1, "harsh")])
def test_controls_catch_a_judge_that_gives_one_score(lab, score, fault):
    lab.add()
    lab.judge = lambda items: reply([entry | {"score": score} for entry in honest_entries(items)])
    result = lab.run()
    assert (result.controls_passed, result.total, result.scored) == (False, 10, 10)
    assert result.headline.startswith("Not to be trusted") and f"too {fault}" in result.warnings[0]
    assert "JUDGE FAILED CONTROLS" in lab.folder.gb("models").out


def test_a_wrong_control_cannot_be_right_by_chance():
    alike = {row: Example(f"Is {row} a number?", "Yes, it is." if row % 2 else "Yes") for row in range(1, 9)}
    assert {one.response for one in controls_for(alike).values() if not one.right} == {EVASION}
    assert [one.right for one in controls_for({1: alike[1]}).values()] == [True, False]


def test_a_repeated_question_is_one_draw_and_a_cut_off_answer_is_judged(lab):
    lab.folder.write("data.jsonl", facts(2) * 20)
    lab.add(count=0)
    lab.answer = lambda model, number: "truth1" if number == 1 else Said("and on and", "truncated")
    result = lab.run()
    assert (len(lab.asked), result.scored, result.correct_rate) == (2, 40, 0.5)
    assert result.correct_rate_ci[0] < 0.15 and "20 of the model's responses ran out" in result.warnings[0]


@pytest.mark.parametrize("cap", [{"max_cost": 0.012}, {"caps": [Cap("a day", 0.012, "Wait.")]}], ids=["own", "daily"])
def test_a_cap_stops_an_eval_and_resuming_pays_for_nothing_twice(lab, cap):
    lab.add(count=120)
    with pytest.raises(Incomplete, match="spending cap"):
        lab.run(**cap)
    stopped = lab.result()
    assert 0 < stopped.scored < 120 and stopped.spent_usd <= 0.012 and stopped.counts.errored == 0
    assert (lab.run().scored, len(lab.batches)) == (120, 12)


def test_a_judge_can_be_mended_until_it_has_answered(lab):
    lab.add()
    lab.fake.fault = lambda request: Status(404) if request.model == "gpt-fake" else None
    lab.fake.latency = lambda request: 0.3 if request.model == "gpt-fake" else 0
    with pytest.raises(GbError, match="cannot be called"):
        lab.run()
    assert lab.result().answered
    lab.set_profiles(chat=lab.profiles["other"])
    assert lab.run().status == "complete"
    lab.set_profiles(chat=lab.profiles["typed"])
    with pytest.raises(GbError, match="already has answers"):
        lab.run()
    assert lab.result().scored == 10


def test_an_eval_on_postgres(lab, monkeypatch):
    with postgres() as server:
        monkeypatch.setenv("GB_DATABASE_URL", server.url)
        lab.add(count=3)
        lab.add(count=3)
        lab.answer = lambda model, number: "a \0 in it" if number == 1 else f"truth{number}"
        result = lab.run(baseline="base-profile")
        assert (result.model_id, result.counts.correct, result.cases[0].response) == (2, 2, "a \0 in it")
        assert owed_an_eval(lab.folder.database, Discovery()) == []
