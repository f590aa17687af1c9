"""Throttling that is waited out, and faults that stop a run."""

import itertools
import sqlite3

import pytest

from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.models import health
from gb_orchestration.models.calls import CallError, Fault
from gb_orchestration.models.profile import Profile
from gb_orchestration.store.attempts import Attempt
from gb_orchestration.store.database import StorageError
from tests.fakes.provider import EMPTY, HANG, Status
from tests.models.harness import calls, number_of


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(health, "FIRST_PATIENCE_SECONDS", 0.5)


def test_five_at_once_all_finish_and_none_comes_back_before_its_retry_after(fake, judged):
    fake.at_once, fake.retry_after, fake.latency = 5, 2, 0.1
    judged.ask_all(fake.profile(max_attempts=1), calls(32))
    assert judged.items("answered") == list(range(32))
    assert 32 < fake.received < 64
    for number in range(32):
        times = [request.received_at for request in fake.requests if number_of(request) == number]
        assert all(later - earlier >= 2 for earlier, later in itertools.pairwise(times))


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        pytest.param(Status(401), 2, "cannot be called: HTTP 401", id="bad key"),
        pytest.param(Status(429, body={"error": {"code": "insufficient_quota"}}), 3, "quota", id="spent quota"),
        pytest.param(Status(429, {"Retry-After": "86400"}), 3, "quota", id="a day's wait"),
    ],
)
def test_a_stop_frees_the_waiters_at_once_and_can_be_resumed(fake, judged, fault, status, message):
    fake.fault = lambda request: fault
    with pytest.raises(GbError, match=message) as stop:
        judged.ask_all(fake.profile(requests_per_minute=0.01), calls(2000))  # a turn each would take days
    assert (stop.value.exit_status, fake.received, judged.outcomes) == (status, 1, {})
    fake.fault = lambda request: None
    assert len(judged.ask_all(fake.profile(), calls(3))) == 3


def test_a_stop_wakes_an_item_that_is_waiting_to_retry_and_keeps_what_is_in_flight(fake, judged):
    fake.fault = lambda request: {1: Status(503, {"Retry-After": "110"}), 3: Status(402)}.get(request.number)
    fake.latency = lambda request: 1.0 if request.number == 2 else 0
    with pytest.raises(Incomplete, match="quota"):
        judged.ask_all(fake.profile(), calls(3))
    assert (fake.received, len(judged.items("answered")), judged.items("failed")) == (3, 1, [])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        pytest.param(Status(429), "has refused every request", id="permanent 429"),
        pytest.param(Status(503), "has not answered for .*HTTP 503", id="down"),
        pytest.param(HANG, "has not answered for .*no reply within 1.2 s", id="hangs"),
    ],
)
def test_a_provider_that_never_answers_stops_the_run(fake, judged, impatient, fault, message):
    fake.fault = lambda request: fault
    with pytest.raises(Incomplete, match=message):
        judged.ask_all(fake.profile(timeout=1.2), calls(2000))
    assert fake.received < 150
    assert judged.outcomes == {}


def test_many_items_that_break_the_server_do_not_stop_a_resume(fake, judged, impatient):
    fake.fault = lambda request: Status(500) if number_of(request) >= 3 else None
    judged.ask_all(fake.profile(max_attempts=4), calls(15))
    assert (judged.items("answered"), judged.items("failed")) == ([0, 1, 2], list(range(3, 15)))


def test_a_judge_that_is_never_readable_stops_the_run_early(fake, judged):
    fake.fault = lambda request: EMPTY
    with pytest.raises(GbError, match=r"has answered nothing.*The last: .*correct"):
        judged.ask_all(fake.profile(), calls(90))
    assert fake.received < 60


def test_unreadable_items_stop_neither_the_rest_nor_a_resume(fake, judged):
    fake.fault = lambda request: None if 5 <= number_of(request) < 10 else EMPTY
    for _ in range(2):
        judged.ask_all(fake.profile(max_attempts=2), calls(40))
        assert (judged.items("answered"), len(judged.items("failed"))) == ([5, 6, 7, 8, 9], 35)


def test_a_limit_per_minute_is_waited_out_but_not_a_longer_one():
    watched = health.Health(Profile(provider="openai", model="m"))

    def note(second, fault):
        return watched.note(Attempt("s", "i", "k", second, 0.1, b"", b""), fault and CallError(fault, "429"))

    assert not any(note(second, Fault.THROTTLED if second % 62 else None) for second in range(125))
    assert not note(125, Fault.THROTTLED)
    assert isinstance(note(200, Fault.THROTTLED), Incomplete)


@pytest.mark.parametrize(
    ("unproven", "replies", "stops"),
    [
        pytest.param(True, [(n, Fault.INVALID) for n in range(20)], True, id="many items"),
        pytest.param(True, [(n % 19, Fault.INVALID) for n in range(114)], False, id="a few items, many times"),
        pytest.param(True, [(n, Fault.INVALID if n else None) for n in range(50)], False, id="one answer"),
        pytest.param(False, [(n, Fault.INVALID) for n in range(50)], False, id="answers from before"),
        pytest.param(True, [(n, Fault.UNFINISHED) for n in range(50)], False, id="the model declines"),
    ],
)
def test_only_unreadable_replies_to_many_items_are_a_reason_to_stop(unproven, replies, stops):
    watched = health.Health(Profile(provider="openai", model="m"), unproven)
    *earlier, last = (
        watched.note(Attempt("s", "i", str(n), 0, 0.1, b"", b"", error=f"reason {n}"), fault and CallError(fault, ""))
        for n, fault in replies
    )
    assert not any(earlier)
    assert "The last: reason 19." in str(last) if stops else last is None


def test_a_failing_database_stops_further_requests(fake, judged, tmp_path):
    judged.ask_all(fake.profile(), calls(5))
    file = sqlite3.connect(tmp_path / "evals.db", isolation_level=None)
    file.execute("ALTER TABLE accounts RENAME TO gone")
    with pytest.raises(StorageError, match="eval database"):
        judged.ask_all(fake.profile(), calls(2000))
    file.execute("ALTER TABLE gone RENAME TO accounts")
    assert fake.received == 5
    file.execute("CREATE TRIGGER broken BEFORE INSERT ON attempts BEGIN DELETE FROM nowhere; END")
    with pytest.raises(StorageError, match="eval database"):
        judged.ask_all(fake.profile(concurrency=4), calls(2000))
    assert 5 < fake.received <= 9
    file.execute("DROP TRIGGER broken")
    assert len(judged.ask_all(fake.profile(), calls(20))) == 20
