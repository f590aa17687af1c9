import json
import os

import dagster as dg
import pandas as pd
import pytest

from gb_orchestration.automation.dead_runs import LEASED_TAG
from gb_orchestration.automation.launch import open_instance
from tests.fakes.provider import Status
from tests.folder import wait_until
from tests.grading.samples import exported, paired_tasks

GRADE = ("grade", "in.jsonl", "--run", "r", "--judge", "j")


@pytest.fixture
def ready(folder, fake):
    folder.profiles(j=fake.profile())
    folder.write("in.jsonl", paired_tasks(5))
    return folder


def latest(folder, name):
    event = open_instance(folder.project).get_latest_materialization_event(dg.AssetKey(name))
    return {key: value.value for key, value in event.asset_materialization.metadata.items()}


def coverage(folder, name):
    key = dg.AssetCheckKey(dg.AssetKey(name), "coverage")
    return open_instance(folder.project).get_latest_asset_check_evaluation_record(key).evaluation


def test_each_asset_describes_its_table_and_coverage_fails_on_an_unanswered_item(ready, fake):
    fake.fault = lambda request: (
        Status(400) if request.state.get("response") == {"text": "Beta's answer to 3"} else None
    )
    ready.gb(*GRADE, status=3)
    for name, rows in [("snapshot", 10), ("graded_responses", 10), ("task_groups", 5), ("preferences", 5)]:
        metadata = latest(ready, name)
        frame = pd.read_parquet(metadata["path"])
        assert metadata["dagster/row_count"] == len(frame) == len(metadata["preview"].records) == rows
        assert [column.name for column in metadata["dagster/column_schema"].columns] == list(frame.columns)
        assert metadata["manifest"]["snapshot"] == latest(ready, "snapshot")["sha256"]
    assert latest(ready, "generated_responses")["note"].endswith("No model was asked.")
    billed = [request for request in fake.requests if request.status == 200]
    assert latest(ready, "preferences")["cost_usd"] == pytest.approx(
        sum(one.size // 4 + 2 * len(one.questions) for one in billed) / 1e6
    )
    assert (latest(ready, "graded_responses")["answered"], latest(ready, "graded_responses")["failed"]) == (9, 1)
    assert (coverage(ready, "graded_responses").passed, coverage(ready, "preferences").passed) == (False, True)

    fake.fault = lambda request: None
    ready.gb(*GRADE)
    assert coverage(ready, "graded_responses").passed


def test_dagster_asset_materialize_replays_with_resource_config(ready, fake):
    ready.gb(*GRADE)
    ready.profiles(j=fake.profile(), k=fake.profile())
    ready.gb("snapshot", "in.jsonl", "--run", "r")
    config = json.dumps({"resources": {"judge": {"config": {"model": "configured"}}}})
    process = ready.start(
        *("asset", "materialize", "-m", "gb_orchestration.definitions", "--partition", "k|r", "--config-json", config),
        *("--select", "graded_responses,task_groups,preferences"),
        program="dagster",
        env=os.environ | {"DAGSTER_HOME": str(ready.root / "dagster_home")},
    )
    _, err = process.communicate()
    assert process.returncode == 0, err
    assert [request.model for request in fake.requests[15:]] == ["configured"] * 15
    assert all(row["k.preference"] == row["j.preference"] for row in exported(ready, "r"))
    metadata = latest(ready, "preferences")
    assert metadata["parent"] == "j"
    assert metadata["changed_from_parent"] == {"profile.model": {"from": "fake-judge", "to": "configured"}}
    ready.gb("replay", "r", "--judge", "k")
    assert len(fake.requests) == 30


def test_a_second_command_is_refused_and_a_killed_run_does_not_stay_running(ready, fake):
    fake.latency = 60
    process = ready.start(*GRADE)
    wait_until(lambda: fake.requests)
    assert "already running" in ready.gb(*GRADE, status=3).err
    process.kill()
    process.communicate()
    fake.latency = 0
    unstarted = open_instance(ready.project).add_run(dg.DagsterRun("job", tags={LEASED_TAG: "dagster/gone"}))
    ready.gb(*GRADE)
    assert open_instance(ready.project).get_run_by_id(unstarted.run_id).is_failure
    statuses = [run.status for run in open_instance(ready.project).get_runs()]
    assert dg.DagsterRunStatus.STARTED not in statuses
    assert dg.DagsterRunStatus.FAILURE in statuses


def test_dagsters_logs_stay_out_of_the_terminal_and_keys_out_of_the_project(ready, fake, monkeypatch):
    key = "sk-a-key-that-must-not-be-stored"
    monkeypatch.setenv("MY_KEY", key)
    ready.profiles(j=fake.profile(api_key_env="MY_KEY"))
    fake.fault = lambda request: Status(500, body=f"Bad luck, {key}") if request.number == 2 else None
    out, err = ready.start(*GRADE).communicate()
    assert [line for line in err.splitlines() if not line.startswith("j: ")] == []
    assert "dagster" not in out.lower()
    assert fake.requests[0].headers["Authorization"] == f"Bearer {key}"
    ready.gb("export", "r", "-o", "out.csv")
    ready.gb("report", "r", "-o", "out.html")
    assert [path for path in ready.root.rglob("*") if path.is_file() and key.encode() in path.read_bytes()] == []


def test_an_unexpected_error_in_a_step_surfaces(ready, monkeypatch):
    monkeypatch.setattr("gb_orchestration.assets.grading_stages.run_stage", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        ready.gb(*GRADE)
