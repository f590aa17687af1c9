"""Answers, the cache and resuming."""

import asyncio
import math
import signal
from dataclasses import replace

import pytest

from gb_orchestration.models.calls import Call, Chat, Judgement
from gb_orchestration.models.engine import unanswered
from gb_orchestration.models.loop import run_async
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.questions import InvalidAnswer, Question
from tests.fakes.provider import DROP, EMPTY, HANG, Said, Status
from tests.folder import wait_until
from tests.models.harness import QUESTIONS, Judged, call, calls, expected, number_of, values


def test_each_item_is_asked_once_and_a_second_run_needs_no_request_or_key(fake, judged):
    assert values(judged.ask_all(fake.profile(), calls(600))) == expected(600)
    assert judged.tally.spent_usd == pytest.approx(judged.spent)
    judged.ask_all(fake.profile(api_key_env="NOT_SET_ANYWHERE"), calls(600))
    assert (fake.received, judged.tally.done, judged.tally.reused, judged.tally.spent_usd) == (600, 600, 600, 0)


def test_another_run_shares_answers_and_their_cost_but_spends_nothing(fake, judged):
    judged.ask_all(fake.profile(), calls(5))
    other = Judged(judged.url, run="other")
    assert values(other.ask_all(fake.profile(), calls(5))) == expected(5)
    assert (fake.received, other.costs) == (5, (pytest.approx(judged.spent), 0))
    assert other.trace(3) == judged.trace(3)


def test_a_changed_request_is_asked_again_under_the_same_item(fake, judged):
    judged.ask_all(fake.profile(), [call(0)])
    reworded = {"correct": Question(type="noul", instructions="Is it wrong?")}
    judged.ask_all(fake.profile(), [replace(call(0), request=Judgement({"n": "000000"}, reworded))])
    judged.ask_all(fake.profile(), [call(0, salt="repeat 2")])
    assert fake.received == 3


def test_identical_requests_are_sent_once_however_far_apart(fake, judged):
    asked = [replace(call(number % 700), item=str(number)) for number in range(1500)]
    assert len(list(unanswered(judged.database, Profile(**fake.profile()), asked))) == 700
    outcomes = judged.ask_all(fake.profile(), asked)
    assert (fake.received, len(judged.items("answered"))) == (700, 1500)
    assert outcomes["1403"].value == outcomes["3"].value == expected(4)["3"]


def test_a_shared_answer_must_pass_the_borrowers_own_check(fake, judged):
    def refuse(value):
        raise InvalidAnswer("not for this caller")

    judged.ask_all(fake.profile(max_attempts=1), [call(0), replace(call(0, check=refuse), item="1")])
    judged.ask_all(fake.profile(max_attempts=1), [replace(call(0, check=refuse), item="2")])
    assert (judged.items("answered"), judged.items("failed")) == ([0], [1, 2])


def test_a_truncated_text_is_kept_only_for_the_call_that_accepts_it(fake, judged):
    fake.chat = lambda request: Said("Half a", "truncated")
    chat = Chat([{"role": "user", "content": "Write."}])
    judged.ask_all(fake.profile("openai"), [Call("grade", "0", chat, keep_truncated=True)])
    outcomes = judged.ask_all(fake.profile("openai"), [Call("grade", "1", chat)])
    assert (outcomes["0"].value["text"], outcomes["1"].value, outcomes["1"].reason) == ("Half a", None, "truncated")
    assert fake.received == 3


def test_failures_are_not_cached_and_only_they_are_asked_again(fake, judged):
    fake.fault = lambda request: {1: Status(500), 2: Status(502), 3: EMPTY}.get(number_of(request))
    outcomes = judged.ask_all(fake.profile(max_attempts=2), calls(6))
    assert (judged.items("failed"), judged.tally.failed, outcomes["1"].value) == ([1, 2, 3], 3, None)
    assert [attempt.error for attempt in judged.trace(2)] == ["HTTP 502: Fake error 502."] * 2
    fake.fault, fake.requests = lambda request: None, []
    assert values(judged.ask_all(fake.profile(), calls(6))) == expected(6)
    assert sorted(map(number_of, fake.requests)) == [1, 2, 3]


def test_a_tenth_of_faults_changes_no_answer(fake, judged):
    faults = {0: Status(500), 10: Status(529), 20: EMPTY, 30: DROP}
    fake.fault = lambda request: faults.get(request.number % 40)
    assert values(judged.ask_all(fake.profile(max_attempts=10), calls(300))) == expected(300)
    assert sum(len(judged.trace(number)) for number in range(300)) == fake.received


@pytest.mark.parametrize(
    ("fault", "attempts"),
    [
        pytest.param(Status(400), 1, id="rejected"),
        pytest.param(Status(200, body=b"\xff\x00 not JSON"), 2, id="garbage"),
        pytest.param(Status(500, body={"error": "a \0 in the message"}), 2, id="server error"),
        pytest.param(HANG, 2, id="hang"),
    ],
)
def test_one_bad_item_fails_alone(fake, judged, fault, attempts):
    fake.fault = lambda request: fault if number_of(request) == 0 else None
    judged.ask_all(fake.profile(max_attempts=2, timeout=0.7 if fault is HANG else 60), calls(5))
    assert (judged.items("failed"), judged.items("answered"), len(judged.trace(0))) == ([0], [1, 2, 3, 4], attempts)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        pytest.param(call(0, check=lambda value: math.sqrt(-1)), "ValueError", id="its check breaks"),
        pytest.param(Call("grade", "0", Judgement("\ud800", QUESTIONS)), "cannot be sent as JSON", id="unsendable"),
    ],
)
def test_an_unexpected_exception_fails_one_item(fake, judged, bad, reason):
    outcomes = judged.ask_all(fake.profile(), [bad, *calls(3, first=1)])
    assert (judged.items("answered"), outcomes["0"].status) == ([1, 2, 3], "failed")
    assert reason in outcomes["0"].reason


def test_no_key_is_stored_even_if_the_server_repeats_it(fake, judged, monkeypatch, tmp_path):
    monkeypatch.setenv("MY_KEY", key := "sk-0123456789-secret")
    fake.model_version, fake.chat = key, lambda request: f"You sent {request.headers['Authorization']}"
    fake.fault = lambda request: Status(500, body={"error": f"bad {key}"}) if request.number == 1 else None
    chat = Call("grade", "0", Chat([{"role": "user", "content": "Hello."}]))
    outcomes = judged.ask_all(fake.profile("openai", api_key_env="MY_KEY"), [chat])
    assert outcomes["0"].value["text"] == "You sent Bearer [key]"
    assert not any(key.encode() in path.read_bytes() for path in tmp_path.iterdir())


def test_cancelling_one_ask_leaves_an_identical_one_to_finish(fake, judged):
    fake.fault = lambda request: HANG if request.number == 1 else None
    profile = Profile(**fake.profile())

    async def work():
        async with judged.engine() as engine:
            first = asyncio.create_task(engine.ask(profile, call(0)))
            second = asyncio.create_task(engine.ask(profile, replace(call(0), item="1")))
            while not fake.received:
                await asyncio.sleep(0.01)
            first.cancel()
            return await second

    assert run_async(work()).value == expected(1)["0"]


@pytest.mark.parametrize(
    ("number", "status"),
    [
        pytest.param(signal.SIGINT, 130, id="Ctrl-C"),
        pytest.param(signal.SIGTERM, -signal.SIGTERM, id="terminate"),
        pytest.param(signal.SIGKILL, -signal.SIGKILL, id="kill -9"),
    ],
)
def test_an_interruption_loses_only_what_was_in_flight(fake, judged, number, status):
    fake.fault = lambda request: HANG if request.number > 50 else None
    with judged.start(fake.profile(concurrency=8), 100) as process:
        wait_until(lambda: fake.received == 58)
        process.send_signal(number)
        assert (process.communicate()[1], process.returncode) == ("", status)
    assert len(judged.items("answered")) == 50
    fake.fault = lambda request: None
    assert values(judged.ask_all(fake.profile(), calls(100))) == expected(100)
    assert fake.received == 108


def test_two_judges_on_one_model_keep_their_own_totals_over_a_resume(fake, judged):
    other, dearer = Judged(judged.url, judge="other"), fake.profile(temperature=1, price_input=3, price_output=6)
    for count in (5, 10):
        judged.ask_all(fake.profile(), calls(count))
        other.ask_all(dearer, calls(count))
    assert fake.received == 20
    assert judged.spent == pytest.approx(10 * judged.outcomes["0"].cost_usd)
    assert other.costs == pytest.approx((3 * judged.spent, 3 * judged.spent))
