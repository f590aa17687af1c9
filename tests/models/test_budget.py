"""The spending cap, and what is known about cost."""

import asyncio

import orjson
import pytest

from gb_orchestration.errors import GbError
from gb_orchestration.models.budget import Cap, CapReached
from gb_orchestration.models.loop import run_async
from gb_orchestration.models.prices import largest_usage
from gb_orchestration.models.profile import Profile
from tests.fakes.provider import EMPTY, HANG, Status
from tests.folder import wait_until
from tests.models.harness import Judged, call, calls

CAP = 0.01  # about 200 requests


def test_the_cap_is_used_nearly_to_its_end_and_holds_across_resumes(fake, judged):
    fake.fault = lambda request: EMPTY if request.number % 5 == 0 else None  # billed, though no answer
    for cap in (CAP, CAP, 2 * CAP):
        with pytest.raises(CapReached, match="higher --max-cost"):
            judged.ask_all(fake.profile(), calls(1000), max_cost=cap)
        assert 0.97 * cap < judged.spent <= cap
    assert judged.items("failed") == []


def test_a_cap_of_nothing_sends_nothing_but_a_free_model_needs_none(fake, judged):
    with pytest.raises(CapReached):
        judged.ask_all(fake.profile(), calls(3), max_cost=0)
    assert fake.received == 0
    assert len(judged.ask_all(fake.profile(price_input=0, price_output=0), calls(3), max_cost=0)) == 3


def test_the_cap_holds_across_two_processes(fake, judged):
    fake.latency = 0.05
    processes = [judged.start(fake.profile(concurrency=4), 1000, first, CAP) for first in (0, 1000)]
    assert [("spending cap" in one.communicate()[1], one.returncode) for one in processes] == [(True, 3)] * 2
    assert 0.97 * CAP < judged.spent <= CAP


def test_money_held_by_a_killed_process_is_freed(fake, judged):
    fake.fault = lambda request: HANG
    with judged.start(fake.profile(), 1000, max_cost=CAP) as process:
        wait_until(lambda: fake.received)
        process.kill()
    fake.fault = lambda request: None
    with pytest.raises(CapReached):
        judged.ask_all(fake.profile(), calls(1000), max_cost=CAP)
    assert 0.97 * CAP < judged.spent <= CAP


def test_an_idle_engine_does_not_block_another_under_a_shared_cap(fake, judged):
    other, day, profile = Judged(judged.url, run="other"), [Cap("day", CAP, "Wait a day.")], Profile(**fake.profile())

    async def work():
        async with asyncio.timeout(60), judged.engine(caps=day) as idle, other.engine(caps=day) as busy:
            await idle.ask(profile, call(0))
            await busy.ask_all(profile, calls(1000, first=1))

    with pytest.raises(CapReached, match="Wait a day"):
        run_async(work())
    assert 0.97 * CAP < judged.spent + other.spent <= CAP


def reply_with(fake, usage):
    fake.fault = lambda request: Status(200, body=orjson.dumps(fake.answer(request) | {"usage": usage}))


def test_requests_far_dearer_than_their_estimate_stay_under_the_cap(fake, judged):
    reply_with(fake, {"input_tokens": 300_000, "output_tokens": 0})
    with pytest.raises(CapReached):
        judged.ask_all(fake.profile(concurrency=1), calls(100), max_cost=1)
    assert judged.spent == pytest.approx(0.9)


def test_replies_without_usage_have_an_unknown_cost_and_still_use_up_the_cap(fake, judged):
    reply_with(fake, None)
    with pytest.raises(CapReached):
        judged.ask_all(fake.profile(), calls(1000), max_cost=CAP)
    assert (judged.costs, judged.tally.spent_usd) == ((None, None), None)
    assert 0 < fake.received < 200


def test_requests_that_time_out_use_up_the_cap(fake, judged):
    fake.fault = lambda request: HANG
    with pytest.raises(CapReached):
        judged.ask_all(fake.profile(price_input=1e6, timeout=0.2), calls(1), max_cost=2.5 * worst_tokens())
    assert len(fake.requests) <= 2


def worst_tokens():
    return largest_usage(Profile(provider="systemone", model="m"), call(0).request).input_tokens


def test_an_unpriced_model_costs_unknown_and_does_not_run_if_hosted(fake, judged, monkeypatch):
    judged.ask_all(fake.profile(price_input=None, price_output=None), calls(2))
    assert judged.costs == (None, None)
    monkeypatch.setenv("TYPESAFE_BASE_URL", fake.url)
    with pytest.raises(GbError, match="price of unheard-of is unknown"):
        judged.ask_all({"provider": "systemone", "model": "unheard-of"}, calls(2))
    assert fake.received == 2


def test_cached_input_tokens_are_billed_once(fake, judged):
    usage = {"prompt_tokens": 17903, "completion_tokens": 0, "prompt_tokens_details": {"cached_tokens": 17817}}
    reply_with(fake, usage)
    judged.ask_all(fake.profile("openai", model="gpt-4o", price_input=None, price_output=None), calls(1))
    assert judged.spent == pytest.approx((86 * 2.5 + 17817 * 1.25) / 1e6)
