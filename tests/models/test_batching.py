"""The providers' batch APIs."""

import asyncio
import random
from dataclasses import replace

import pytest

from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.models import batch_courier
from gb_orchestration.models.budget import CapReached
from gb_orchestration.models.calls import Call, Chat
from gb_orchestration.models.loop import run_async
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.providers.anthropic_batch import AnthropicBatches
from gb_orchestration.models.providers.openai_batch import OpenAIBatches
from gb_orchestration.store.batches import open_batches
from gb_orchestration.store.schema import accounts
from tests.fakes.batches import EXPIRED, FakeBatches
from tests.fakes.provider import DROP, EMPTY, HANG, Status
from tests.folder import wait_until
from tests.models.harness import Judged, call, calls, expected, number_of, values


@pytest.fixture
def batches(fake, monkeypatch):
    monkeypatch.setattr(batch_courier, "FIRST_POLL_SECONDS", 0.002)
    monkeypatch.setattr(batch_courier, "ARRIVAL_SECONDS", 0.01)
    return FakeBatches(fake)


@pytest.fixture(params=["openai", "anthropic"])
def profile(request, fake):
    return fake.profile(request.param, batch=True, max_tokens=100)


def counted_against_the_cap(judged):
    with judged.database.read() as connection:
        return connection.execute(accounts.select().filter_by(name=f"judging/{judged.id}")).one().spent_usd


def leave_submitted(judged, batches, profile, count):
    """Cancel a run while it waits for its batch."""

    async def work():
        async with judged.engine() as engine:
            asking = asyncio.create_task(engine.ask_all(Profile(**profile), calls(count)))
            while not (asking.done() or any(one.remote_id for one in open_batches(judged.database, judged.id))):
                await asyncio.sleep(0.01)
            asking.cancel()
            await asyncio.wait([asking])

    batches.ended = False
    run_async(work())
    batches.ended = True


def test_a_batch_gives_the_same_answers_at_half_the_price_of_a_single_call(fake, batches, judged, profile):
    outcomes = judged.ask_all(profile, [*calls(20), replace(call(3), item="twin")])
    assert values(outcomes) == expected(20, "stated") | {"twin": outcomes["3"].value}
    assert (batches.sizes, fake.received, judged.tally.done) == ([20], 0, 21)
    assert counted_against_the_cap(judged) == pytest.approx(judged.spent) == judged.tally.spent_usd
    assert b"000007" in judged.trace(7)[0].request

    async def alone():
        async with judged.engine() as engine:
            return await engine.ask(Profile(**profile), call(0, salt="alone"))

    judged.ask_all(profile, calls(20))
    assert run_async(alone()).cost_usd == pytest.approx(2 * outcomes["0"].cost_usd)
    assert (batches.sizes, fake.received) == ([20], 1)


@pytest.mark.parametrize("seed", range(3))
def test_results_are_matched_by_id_when_shuffled_repeated_or_missing(batches, judged, profile, seed):
    chance = random.Random(seed)
    stranger = {"custom_id": "another's", "response": None}
    batches.tamper = lambda results: [*chance.choices(results, k=2 * len(results)), stranger]
    assert values(judged.ask_all(profile, calls(30))) == expected(30, "stated")
    assert len(batches.sizes) > 1 and batches.sizes[1] < 15


def test_failed_items_are_asked_again_until_their_attempts_are_used_up(fake, batches, judged, profile):
    once = {0: EXPIRED, 1: Status(500), 2: EMPTY}
    fake.fault = lambda request: (
        once.pop(n, None) if (n := number_of(request)) < 3 else {3: Status(400), 4: Status(429)}.get(n)
    )
    judged.ask_all(profile | {"max_attempts": 3}, calls(6))
    assert (judged.items("answered"), judged.items("failed"), batches.sizes) == ([0, 1, 2, 5], [3, 4], [6, 4, 1])
    assert [len(judged.trace(number)) for number in range(6)] == [2, 2, 2, 1, 3, 1]


@pytest.mark.parametrize(("limit", "value"), [("most_requests", 4), ("most_bytes", 8000)])
def test_batches_are_split_at_the_providers_limits(batches, judged, profile, monkeypatch, limit, value):
    for api in (OpenAIBatches, AnthropicBatches):
        monkeypatch.setattr(api, limit, value)
    assert values(judged.ask_all(profile, calls(18))) == expected(18, "stated")
    assert len(batches.sizes) > 1 and sum(batches.sizes) == 18
    for batch in batches.submitted:
        assert (len(batch.requests) if limit == "most_requests" else sum(one.size for one in batch.requests)) <= value


def test_the_cap_holds_and_is_used_nearly_to_its_end(batches, judged, profile):
    with pytest.raises(CapReached):
        judged.ask_all(profile, calls(300), max_cost=0.01)
    assert 0.0085 < judged.spent <= 0.01
    assert sum(batches.sizes) == len(judged.items("answered"))


def test_what_is_submitted_but_not_collected_counts_against_the_cap(fake, batches, judged, profile):
    leave_submitted(judged, batches, profile, 10)
    for batch in (True, False):
        with pytest.raises(CapReached):
            judged.ask_all(profile | {"batch": batch}, calls(1, first=10), max_cost=counted_against_the_cap(judged))
    assert (batches.sizes, fake.received) == ([10], 0)


def test_a_restart_collects_the_batch_even_in_parts_or_with_batch_unset(fake, batches, judged, profile):
    leave_submitted(judged, batches, profile, 10)
    assert len(judged.ask_all(profile, calls(4))) == 4
    assert values(judged.ask_all(profile | {"batch": False}, calls(12))) == expected(12, "stated")
    assert (batches.sizes, fake.received, open_batches(judged.database, judged.id)) == ([10], 2, [])
    assert counted_against_the_cap(judged) == pytest.approx(judged.spent)


def test_a_kill_before_the_id_is_recorded_does_not_submit_twice(batches, judged, profile):
    batches.after_creating = lambda: HANG
    with judged.start(profile, 5) as process:
        wait_until(lambda: batches.submitted)
        process.kill()
    batches.after_creating = lambda: None
    for first in (10, 20, 30):  # others' batches of the same size, which fill the first page of the list
        Judged(judged.url, run="other").ask_all(profile, calls(5, first))
    assert values(judged.ask_all(profile, calls(5))) == expected(5, "stated")
    assert batches.sizes == [5] * 4


@pytest.mark.parametrize("fault", [Status(500), DROP], ids=["error", "dropped"])
@pytest.mark.parametrize("arrived", [True, False], ids=["arrived", "lost"])
def test_a_submission_with_no_clear_reply_ends_as_one_batch(batches, judged, profile, fault, arrived):
    faults = [fault]
    if arrived:
        batches.after_creating = faults.pop
    else:
        batches.before = lambda http: faults.pop() if faults and http.path.endswith("batches") else None
    assert values(judged.ask_all(profile, calls(5))) == expected(5, "stated")
    assert (batches.sizes, counted_against_the_cap(judged)) == ([5], pytest.approx(judged.spent))


def test_a_refused_submission_costs_nothing_and_an_outage_keeps_the_batch(batches, judged, profile, monkeypatch):
    monkeypatch.setattr(batch_courier, "MOST_FAILURES", 3)
    batches.before = lambda http: Status(401)
    with pytest.raises(GbError, match="did not take a batch: HTTP 401"):
        judged.ask_all(profile, calls(5))
    assert counted_against_the_cap(judged) == pytest.approx(0)
    batches.before = lambda http: Status(503) if http.method == "GET" else None
    with pytest.raises(Incomplete, match="did not report on batch batch_0"):
        judged.ask_all(profile, calls(5))
    batches.before = lambda http: None
    assert (len(judged.ask_all(profile, calls(5))), batches.sizes) == (5, [5])


def test_a_spent_quota_inside_a_batch_stops_the_run_and_keeps_the_rest(fake, batches, judged, profile):
    fake.fault = lambda request: Status(402) if number_of(request) > 2 else None
    with pytest.raises(Incomplete, match="quota"):
        judged.ask_all(profile, calls(5))
    assert (judged.items("answered"), judged.items("failed"), batches.sizes) == ([0, 1, 2], [], [5])


def test_openai_gets_smaller_batches_when_its_queue_is_too_short(fake, batches, judged):
    batches.refuse = lambda requests: len(requests) > 3 and {"code": "token_limit_exceeded", "message": "Too many."}
    assert len(judged.ask_all(fake.profile("openai", batch=True), calls(8))) == 8
    assert (batches.sizes, counted_against_the_cap(judged)) == ([8, 4, 2, 2, 2, 2], pytest.approx(judged.spent))
    batches.refuse = lambda requests: {"code": "model_not_found", "message": "No such model."}
    with pytest.raises(GbError, match="refused a batch: No such model"):
        judged.ask_all(fake.profile("openai", batch=True), calls(9))


def test_a_search_is_asked_of_openai_directly(fake, batches, judged):
    search = Call("grade", "1", Chat([{"role": "user", "content": "Look."}], web_search=True))
    judged.ask_all(fake.profile("openai", batch=True), [call(0), search])
    assert (judged.items("answered"), batches.sizes, fake.received) == ([0, 1], [1], 1)


@pytest.mark.parametrize("kind", ["systemone", "decisions", "vllm"])
def test_other_providers_have_no_batch_api(fake, judged, kind):
    with pytest.raises(GbError, match="has no batch API"):
        judged.ask_all(fake.profile(kind, batch=True), calls(1))
