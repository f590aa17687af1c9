"""Real Postgres, Redis and two workers, on one host."""

import os
import signal
import threading
import time
from collections import Counter

import dagster as dg
import orjson
import pandas as pd
import pytest
import sqlalchemy as sa
from dagster._core.execution.backfill import PartitionBackfill

from gb_orchestration.assets.grading_source import PARTITIONS
from gb_orchestration.automation import grading
from gb_orchestration.automation.launch import open_instance
from gb_orchestration.resources.defaults import RESOURCES
from gb_orchestration.store.attempts import costs
from gb_orchestration.store.leases import live_leases
from gb_orchestration.store.runs import list_judgings
from tests.cluster.cluster import DEPLOY, PASSWORD, Workers, on_postgres, rounded, workers_of
from tests.fakes.provider import Status
from tests.folder import ProjectFolder, wait_until
from tests.grading.samples import exported, paired_tasks
from tests.services import free_port, postgres, redis
from tests.serving import serving

pytestmark = pytest.mark.xdist_group("cluster")

STAGES = ("graded_responses", "task_groups", "preferences")
KEY = "sk-4d8be1a7c3f0"
AT_ONCE = 4


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with postgres() as database, redis() as broker, pytest.MonkeyPatch.context() as patch:
        folder = on_postgres(tmp_path_factory.mktemp("cluster"), database, patch)
        folder.write("resources/project.yaml", {"shards": 2, "tables_url": str(tmp_path_factory.mktemp("tables"))})
        patch.setenv("GB_BROKER_URL", broker.url.replace("//", f"//default:{PASSWORD}@"))
        patch.setenv("JUDGE_KEY", KEY)
        with Workers(folder) as workers:
            yield workers


@pytest.fixture
def workers(cluster, fake):
    cluster.top_up()
    cluster.folder.profiles(j=fake.profile(concurrency=AT_ONCE, api_key_env="JUDGE_KEY"))
    return cluster


@pytest.fixture
def freeze(fake):
    """Stops the provider after some more requests, with each worker's in flight. Set its result to go on."""
    thawed = threading.Event()

    def after(count):
        last = fake.received + count
        fake.fault = lambda request: None if request.number < last or thawed.wait(120) else Status(500)
        return thawed

    yield after
    thawed.set()


def working(folder):
    """The id of the process that holds each judging or shard, by the lease's last part. The judging's own is 0."""
    with folder.database.read() as connection:
        held = live_leases(connection).items()
    return {int(name.split("/")[2]): int(holder.split()[1]) for name, holder in held if name.startswith("judging/")}


def sent_twice(fake):
    return sum(count - 1 for count in Counter(orjson.dumps(request.body) for request in fake.requests).values())


def alone(workers, root, monkeypatch, *commands):
    """The same commands in one process on SQLite."""
    monkeypatch.delenv("GB_BROKER_URL")
    monkeypatch.delenv("GB_DATABASE_URL")
    folder = ProjectFolder(root)
    for name in ("resources/profiles.yaml", *(path.name for path in workers.folder.root.glob("*.jsonl"))):
        folder.write(name, (workers.folder.root / name).read_text())
    for words in commands:
        folder.gb(*words)
    return folder


def outcome(folder, run):
    """A run's export, and each stage's table, metadata and checks, less what depends on the time and place."""
    instance, key = open_instance(folder.project), f"j|{run}"
    found = {"export": exported(folder, run)}
    for name in STAGES:
        records = instance.fetch_materializations(dg.AssetRecordsFilter(dg.AssetKey(name), [key]), 1).records
        metadata = {label: value.value for label, value in records[0].asset_materialization.metadata.items()}
        table = pd.read_parquet(metadata.pop("path"))
        assert metadata.pop("spent_usd") > 0
        logs = instance.all_logs(records[0].run_id, of_type=dg.DagsterEventType.ASSET_CHECK_EVALUATION)
        checks = [one.dagster_event.event_specific_data for one in logs]
        results = [(one.check_name, one.passed, one.metadata) for one in checks if one.asset_key.path == [name]]
        if name != "preferences":
            del metadata["cost_usd"]  # it includes the later stages of an earlier try
        rows = table.astype(object).where(table.notna(), None).to_dict("records")
        found[name] = {"rows": rows, "metadata": metadata, "checks": results}
    return rounded(found)


def assert_no_secret_is_stored(folder):
    with folder.database.read() as connection:
        tables = sa.inspect(connection).get_table_names()
        rows = [row for table in tables for row in connection.exec_driver_sql(f'SELECT * FROM "{table}"')]
    assert {"runs", "event_logs", "attempts"} <= set(tables)
    stored = b"".join(bytes(cell) if isinstance(cell, memoryview) else str(cell).encode() for r in rows for cell in r)
    stored += b"".join(path.read_bytes() for path in folder.root.rglob("*") if path.is_file())
    assert PASSWORD.encode() not in stored and KEY.encode() not in stored


def test_shards_share_a_cap_outlive_a_worker_and_equal_one_process(workers, fake, freeze, tmp_path, monkeypatch):
    folder, grade = workers.folder, ("grade", "big.jsonl", "--run", "big", "--judge", "j")
    tasks = paired_tasks(100)
    folder.write("big.jsonl", tasks + [task | {"task_id": f"again-{task['task_id']}"} for task in tasks[::3]])

    thawed = freeze(1)
    threading.Thread(target=lambda: (wait_until(lambda: len(working(folder)) == 3), thawed.set())).start()
    assert "spending cap of $0.0200" in folder.gb(*grade, "--max-cost", 0.02, status=3).err
    (judging,) = list_judgings(folder.database, "grading", "big")
    assert 0.015 < costs(folder.database, judging.id)[1] <= 0.02
    assert judging.status == "incomplete"

    thawed.clear()
    freeze(10)
    command = folder.start(*grade)
    wait_until(lambda: len(working(folder)) == 3)
    with monkeypatch.context() as without_workers:
        without_workers.delenv("GB_BROKER_URL")
        assert "already running" in folder.gb(*grade, status=3).err
    victim = next(one for one in workers.running if one.pid == os.getpgid(working(folder)[1]))
    workers.kill(victim)
    (survivor,) = workers.running
    thawed.set()
    _, errors = command.communicate(timeout=180)
    assert command.returncode == 0, errors

    assert sent_twice(fake) <= AT_ONCE
    assert {request.headers["authorization"] for request in fake.requests} == {f"Bearer {KEY}"}
    runs = open_instance(folder.project).get_runs(dg.RunsFilter(tags={"gb/run": "big", "gb/stage": "grade"}))
    assert workers_of(folder, runs[0].run_id)["shard[1]"] == [victim.pid, survivor.pid]
    assert_no_secret_is_stored(folder)
    sharded = outcome(folder, "big")
    assert sharded == outcome(alone(workers, tmp_path, monkeypatch, grade), "big")
    assert sharded["preferences"]["checks"][0][:2] == ("coverage", True)


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)], ids=["kill", "ctrl-c"])
def test_workers_stop_with_their_command_and_the_next_one_pays_only_for_the_rest(
    workers, fake, monkeypatch, stop, status
):
    folder, run = workers.folder, stop.name
    grade = ("grade", f"{run}.jsonl", "--run", run, "--judge", "j")
    folder.write(f"{run}.jsonl", paired_tasks(100, start=1000 * stop))
    fake.latency = 0.5
    command = folder.start(*grade)
    wait_until(lambda: fake.received > AT_ONCE)
    command.send_signal(stop)
    command.communicate(timeout=60)
    assert command.returncode == status
    monkeypatch.delenv("GB_BROKER_URL")
    if stop == signal.SIGINT:
        assert not working(folder)
    wait_until(lambda: not working(folder))
    assert fake.received < 100
    fake.latency = 0
    folder.gb(*grade)
    assert sent_twice(fake) <= 2 * AT_ONCE


def test_a_backfill_spreads_over_both_workers_and_outlives_a_killed_step(workers, fake, freeze, tmp_path, monkeypatch):
    folder, runs = workers.folder, ("one", "two")
    for number, run in enumerate(runs, 1):
        folder.write(f"{run}.jsonl", paired_tasks(10, start=100 * number))
        folder.gb("snapshot", f"{run}.jsonl", "--run", run)
    instance = open_instance(folder.project)
    PARTITIONS.register(instance, judges=["j"])
    defined = dg.Definitions.merge(grading.definitions(folder.project), dg.Definitions(resources=RESOURCES))
    # Stored before the daemon starts, which looks for backfills only every 30 seconds.
    backfill = PartitionBackfill.from_asset_partitions(
        backfill_id="both",
        asset_graph=defined.resolve_asset_graph(),
        partition_names=[f"j|{run}" for run in runs],
        asset_selection=list(map(dg.AssetKey, STAGES)),
        backfill_timestamp=time.time(),
        tags={},
        dynamic_partitions_store=instance,
        all_partitions=False,
        title=None,
        description=None,
        run_config=None,
    )
    instance.add_backfill(backfill)

    def started():
        return instance.get_runs(dg.RunsFilter(tags={"dagster/backfill": "both"}))

    def judgings():
        return [judging for run in runs for judging in list_judgings(folder.database, "grading", run)]

    thawed = freeze(5)
    with serving(folder):
        wait_until(lambda: [judging.status for judging in judgings()] == ["running"] * 2, 180)
        os.kill(working(folder)[0], signal.SIGKILL)  # as the kernel does when memory runs out
        thawed.set()
        assert "interrupted" not in {judging.status for judging in judgings()}
        wait_until(lambda: time.sleep(0.5) or all(run.is_finished for run in started()), 180)
    assert [run.status for run in started()] == [dg.DagsterRunStatus.SUCCESS] * 2
    given = [pids for run in started() for pids in workers_of(folder, run.run_id).values()]
    assert {pid for pids in given for pid in pids} == {worker.pid for worker in workers.running}
    assert max(map(len, given)) == 2
    assert sent_twice(fake) <= AT_ONCE
    assert_no_secret_is_stored(folder)
    assert not (folder.project.home / "tables").exists()
    spread = [outcome(folder, run) for run in runs]
    commands = [("grade", f"{run}.jsonl", "--run", run, "--judge", "j") for run in runs]
    single = alone(workers, tmp_path, monkeypatch, *commands)
    assert spread == [outcome(single, run) for run in runs]


@pytest.mark.parametrize(
    ("broker_path", "message"), [("/1", "No worker answers"), (None, "The broker failed")], ids=["worker", "broker"]
)
def test_a_missing_part_ends_the_command_with_one_message(workers, fake, monkeypatch, broker_path, message):
    monkeypatch.setattr("gb_orchestration.automation.cluster_executor.SILENCE_SECONDS", 0)
    monkeypatch.setattr("gb_orchestration.automation.cluster_executor.PING_SECONDS", 0.2)
    url = os.environ["GB_BROKER_URL"].removesuffix("/0")
    monkeypatch.setenv("GB_BROKER_URL", url + broker_path if broker_path else f"{url.rpartition(':')[0]}:{free_port()}")
    workers.folder.write("few.jsonl", paired_tasks(3, start=500))
    result = workers.folder.gb("grade", "few.jsonl", "--run", "few", "--judge", "j", status=3)
    assert message in result.err and PASSWORD not in result.err
    assert not fake.received
    assert_no_secret_is_stored(workers.folder)


@pytest.mark.parametrize(
    ("variable", "status", "message"),
    [("GB_DATABASE_URL", 2, "another eval database"), ("DAGSTER_URL", 3, "A worker could not run a step")],
    ids=["another-database", "a-variable-that-workers-lack"],
)
def test_workers_set_up_otherwise_end_the_command(workers, fake, tmp_path, monkeypatch, variable, status, message):
    url, name = os.environ["GB_DATABASE_URL"], variable.lower()
    with workers.folder.database.read() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(f"CREATE DATABASE {name}")
    monkeypatch.setenv(variable, f"{url.rpartition('/')[0]}/{name}")
    folder = ProjectFolder(tmp_path)
    folder.write(
        "dagster_home/dagster.yaml", (DEPLOY / "dagster.yaml").read_text().replace("GB_DATABASE_URL", variable)
    )
    folder.profiles(j=fake.profile())
    folder.write("few.jsonl", paired_tasks(3, start=600))
    result = folder.gb("grade", "few.jsonl", "--run", name, "--judge", "j", status=status)
    assert message in result.err and PASSWORD not in result.err
    assert not fake.received
