"""The shared tables, on SQLite and on a real Postgres."""

import os
import signal
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace

import pytest
import sqlalchemy as sa

from gb_orchestration.errors import GbError
from gb_orchestration.store import attempts, leases, schema
from gb_orchestration.store.attempts import Attempt, Outcome
from gb_orchestration.store.database import Database, StorageError
from gb_orchestration.store.leases import Busy, lease
from gb_orchestration.store.runs import add_judging, list_judgings, working_on
from gb_orchestration.store.spending import charge, hold
from tests.fakes.provider import Status
from tests.folder import wait_until
from tests.models.harness import Judged, calls
from tests.services import postgres, redis


@pytest.fixture(scope="module")
def server():
    with postgres() as started:
        yield started


@pytest.fixture
def postgres_url(server):
    name = f"test_{uuid.uuid4().hex}"
    engine = sa.create_engine(server.url.replace("postgresql", "postgresql+psycopg2"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    return f"{server.url.rpartition('/')[0]}/{name}"


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else f"sqlite:///{tmp_path}/evals.db"


def test_attempts_come_back_as_stored_and_only_successes_are_cached(url):
    database = Database(url)
    failed = Attempt("s", "007", "key", 1.5, 0.25, b"\0\xff", b"", error="HTTP 500", cost_usd=0.0)
    first = replace(failed, error=None, value={"text": "a\0é"}, input_tokens=3, cost_usd=0.5)
    later, never = replace(first, item="7", value={"text": "later"}), replace(failed, item="x", key="other")
    with database.write() as connection:
        attempts.record(connection, 1, [failed], [Outcome("s", "007", "failed", "key")])
        attempts.record(connection, 1, [first, later, never], [Outcome("s", "007", "answered", "key", first.value)])
    assert attempts.trace(database, 1, "s", ["007"]) == {"007": [failed, first]}
    assert {key: one.value for key, one in attempts.cached(database, ["key", "other"]).items()} == {"key": first.value}
    assert [(one.item, one.value) for one in attempts.read_outcomes(database, 1, "s")] == [("007", first.value)]
    assert (attempts.has_answers(database, 1), attempts.has_answers(database, 2)) == (True, False)
    assert attempts.costs(database, 1) == (0, 1.0)


def test_racing_holders_never_get_more_than_the_cap(url):
    database = Database(url)

    def spend(name):
        count = 0
        with lease(database, name, name) as holder:
            while hold(database, "account", holder, 40, 0, 1, 0)[0]:
                with database.write() as connection:
                    charge(connection, ["account"], holder, 1)
                count += 1
        return count

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(spend, "abcd")) == 40


def test_one_of_several_racers_gets_a_lease(url):
    database = Database(url)
    with ExitStack() as held, ThreadPoolExecutor(4) as pool:

        def take(_):
            with suppress(Busy):
                return held.enter_context(lease(database, "work", "The work"))

        assert sum(map(bool, pool.map(take, range(8)))) == 1


HOLDER = """
import sys
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import add_judging, working_on
database = Database(sys.argv[1])
with working_on(database, add_judging(database, "grading", "run", "judge", {}), None):
    print(flush=True)
    input()
"""


def test_a_killed_process_neither_stays_running_nor_blocks_the_next(url):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, url], **pipes) as process:
        database = Database(url)  # both may be creating the tables
        judging = add_judging(database, "grading", "run", "judge", {})
        process.stdout.readline()
        assert list_judgings(database)[0].status == "running"
        with pytest.raises(Busy, match=f"already running .process {process.pid}"), working_on(database, judging, None):
            pass
        os.kill(process.pid, signal.SIGKILL)
    assert list_judgings(database)[0].status == "interrupted"
    with working_on(database, judging, None):
        assert list_judgings(database)[0].status == "running"


def test_a_lease_from_another_host_holds_until_it_expires(url):
    database = Database(url)
    with database.write() as connection:
        for name, seconds in (("live", 600), ("dead", -1)):
            row = {"name": name, "holder": "elsewhere 1 0 id", "expires_at": time.time() + seconds}
            connection.execute(schema.leases.insert(), row)
    with lease(database, "dead", "This"), pytest.raises(Busy, match="on elsewhere"), lease(database, "live", "That"):
        pass


def test_a_database_from_a_newer_version_is_refused_untouched(tmp_path):
    path = tmp_path / "evals.db"
    with sa.create_engine(f"sqlite:///{path}").begin() as connection:
        connection.exec_driver_sql("CREATE TABLE gb_version AS SELECT '9999' AS version_num")
    before = path.read_bytes()
    with pytest.raises(GbError, match="newer gb_orchestration"):
        Database(f"sqlite:///{path}")
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_run_stops_when_postgres_goes_away_and_finishes_when_it_is_back(fake, server, postgres_url, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 0.6)
    judged, profile = Judged(postgres_url), fake.profile(concurrency=4)
    fake.model_version = "a \0 version"
    fake.fault = lambda request: {1: Status(500, body="a \0 message")}.get(request.number)
    with pytest.raises(StorageError, match="What was stored is kept"):
        judged.ask_all(profile, calls(100), each=lambda outcome: judged.tally.done == 20 and server.stop())
    server.start()
    assert len(judged.ask_all(profile, calls(100))) == 100
    assert fake.received <= 1 + 100 + 4

    def leases_left():
        with judged.database.read() as connection:
            return leases.live_leases(connection)

    wait_until(lambda: not leases_left())


def test_an_unreachable_database_is_named_without_its_password():
    with pytest.raises(StorageError, match=r"127\.0\.0\.1:9") as error:
        Database("postgresql://gb:hunter2@127.0.0.1:9/evals")
    assert "hunter2" not in str(error.value)


def test_the_redis_service_keeps_a_value():
    from redis import Redis

    with redis() as started, Redis.from_url(started.url) as client:
        client.set("key", "value")
        assert client.get("key") == b"value"
