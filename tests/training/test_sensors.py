import json

import dagster as dg
import pytest

from gb_orchestration.assets import training as assets
from gb_orchestration.automation import training, training_sensors
from gb_orchestration.automation.dead_runs import LEASED_TAG, fail_dead_runs
from gb_orchestration.automation.launch import open_instance
from gb_orchestration.resources.defaults import RESOURCES
from gb_orchestration.store.runs import list_judgings
from gb_orchestration.training import checkpoints
from tests.fakes.provider import Status
from tests.folder import wait_until
from tests.serving import serving_pages
from tests.training.lab import facts, honest_entries, reply, write_checkpoint

CARD = {"dataset": "../../data.jsonl", "profile": "tuned"}
# The definitions, with a run that stops before its eval has begun.
STUCK = """
import pathlib, time
from gb_orchestration.assets import training
from gb_orchestration.definitions import defs
training.open_eval = lambda *_: pathlib.Path("stuck").touch() or time.sleep(300)
"""


class Daemon:
    """Ticks the sensor with no cursor, as after a restart, and runs what it asks for."""

    def __init__(self, lab):
        self.instance = open_instance(lab.folder.project)
        self.definitions = dg.Definitions.merge(
            training.definitions(lab.folder.project), dg.Definitions(resources=RESOURCES)
        )
        lab.folder.write("data.jsonl", facts(4))

    def tick(self):
        context = dg.build_sensor_context(
            self.instance, definitions=self.definitions, instance_ref=self.instance.get_ref()
        )
        tick = training_sensors.new_trained_models.evaluate_tick(context)
        self.said = tick.skip_message
        return tick.run_requests

    def run(self, request):
        job = self.definitions.resolve_job_def("training_eval")
        result = job.execute_in_process(
            instance=self.instance, partition_key=request.partition_key, tags=request.tags, raise_on_error=False
        )
        self.checks = [check.passed for check in result.get_asset_check_evaluations()]
        return result.success


@pytest.fixture
def daemon(lab, no_quiet_time):
    return Daemon(lab)


def test_a_backlog_is_not_paid_for_and_a_new_model_is_evaluated_once(lab, daemon):
    write_checkpoint(lab.folder.root / "checkpoints/old", **CARD)
    lab.add("added-before", count=0)
    assert daemon.tick() == daemon.tick() == []
    write_checkpoint(
        lab.folder.root / "checkpoints/run 1/step-5",
        b"new",
        **CARD | {"dataset": "../../../data.jsonl", "baseline": "base"},
    )
    (request,) = daemon.tick()
    assert daemon.run(request) and daemon.tick() == daemon.tick() == []
    assert daemon.checks == [True]
    (judging,) = list_judgings(lab.folder.database)
    assert judging.judge == "chat" and "run-1-step-5 is correct on 4 of 4" in judging.summary["headline"]
    assert [request.model for request in lab.asked] == ["tuned"] * 4 + ["base"] * 4

    lab.folder.write("data.jsonl", facts(5))
    lab.folder.write("resources/project.yaml", {"judge": "other"})
    assert daemon.tick() == []
    write_checkpoint(lab.folder.root / "checkpoints/old", b"retrained")
    assert [request.partition_key for request in daemon.tick()] == ["other|old.v2"]


def test_a_checkpoint_is_left_until_it_is_whole(lab, daemon, monkeypatch):
    daemon.tick()
    folder = write_checkpoint(lab.folder.root / "checkpoints/new")
    weights = folder / "adapter_model.safetensors"
    whole = weights.read_bytes()

    def waits_because(reason):
        assert daemon.tick() == [] and reason in daemon.said

    waits_because("no trained_on.yaml")
    lab.folder.write("checkpoints/new/trained_on.yaml", {"datset": "x"})
    waits_because("Did you mean dataset?")
    lab.folder.write("checkpoints/new/trained_on.yaml", CARD)
    weights.write_bytes(whole[:-1])
    waits_because("cut short")
    weights.write_bytes(whole)
    index = folder / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {"w": "model-00002-of-00002.safetensors"}}))
    waits_because("no model-00002-of-00002")
    index.unlink()
    monkeypatch.setattr(checkpoints, "QUIET_SECONDS", 600)
    waits_because("still being written")
    monkeypatch.setattr(checkpoints, "QUIET_SECONDS", 0)
    assert [request.partition_key for request in daemon.tick()] == ["chat|new"]


def test_an_eval_that_stopped_is_resumed_after_a_wait_within_the_days_cap(lab, daemon, monkeypatch):
    daemon.tick()
    lab.add(count=0)
    lab.fake.fault = lambda request: Status(404) if request.model == "tuned" else None
    (first,) = daemon.tick()
    assert not daemon.run(first) and daemon.tick() == []
    monkeypatch.setattr(training_sensors, "FIRST_WAIT_SECONDS", 0)
    lab.fake.fault = lambda request: None
    (second,) = daemon.tick()
    assert second.run_key != first.run_key and daemon.run(second) and daemon.tick() == []

    lab.folder.write("resources/project.yaml", {"judge": "chat", "max_cost_usd": 0.0075})
    for number in range(9):
        lab.answer = lambda model, fact, number=number: f"guess {number}"
        lab.add(f"m{number}", count=0)
        if not daemon.run(*daemon.tick()):
            break
    assert number > 0 and "cap for a day" in list_judgings(lab.folder.database)[-1].summary["error"]


def test_a_killed_run_is_resumed_after_a_restart_unless_it_was_being_cancelled(lab, daemon, monkeypatch):
    monkeypatch.setattr(training_sensors, "FIRST_WAIT_SECONDS", 0)
    monkeypatch.setenv("DAGSTER_HOME", str(lab.folder.project.home))
    instance, database = daemon.instance, lab.folder.database
    daemon.tick()
    lab.add(count=0)
    (first,) = daemon.tick()
    words = ("-f", lab.folder.write("stuck.py", STUCK), "-j", "training_eval", "--tags", json.dumps(first.tags))
    with lab.folder.start("job", "execute", *words, program="dagster") as process:
        try:
            wait_until(lambda: (lab.folder.root / "stuck").exists() or process.poll() is not None)
            fail_dead_runs(database, instance)
            assert [run.status.value for run in instance.get_runs()] == ["STARTED"] and daemon.tick() == []
        finally:
            process.kill()
    fail_dead_runs(database, instance)
    (second,) = daemon.tick()
    assert daemon.run(second) and daemon.tick() == [] and len(lab.asked) == 4

    lab.add("unwanted", count=0)
    tags = daemon.tick()[0].tags | {LEASED_TAG: "gone"}
    instance.add_run(dg.DagsterRun("training_eval", status=dg.DagsterRunStatus.CANCELING, tags=tags))
    fail_dead_runs(database, instance)
    assert daemon.tick() == [] and instance.get_runs()[0].status == dg.DagsterRunStatus.CANCELED


def test_a_backfill_does_not_call_a_judge_that_nobody_chose(lab, daemon, monkeypatch):
    lab.add(count=0)
    assets.PARTITIONS.register(daemon.instance, ["m"], ["other"])
    request = dg.RunRequest(partition_key="other|m")
    with monkeypatch.context() as patch:
        patch.setattr(assets, "swept_in_by_backfill", lambda context: True)
        assert daemon.run(request) and not lab.fake.requests and daemon.checks == []
    lab.judge = lambda items: reply([entry | {"score": 5} for entry in honest_entries(items)])
    assert daemon.run(request) and len(lab.asked) == 4 and daemon.checks == [False]


def test_new_weights_in_an_added_folder_are_a_new_model(lab, daemon):
    folder = write_checkpoint(lab.folder.root / "elsewhere")
    lab.folder.gb("models", "add", "m", "--dataset", "data.jsonl", "--path", folder, "--profile", "tuned")
    assert daemon.tick() == []
    write_checkpoint(folder)
    assert daemon.tick() == []
    write_checkpoint(folder, b"new")
    with serving_pages(lab.folder) as served:
        refused = served.http.post("/v1/gb/training/models/1/evals")
    assert refused.status_code == 409 and "is now model 2" in refused.text
    write_checkpoint(folder, b"newer")
    assert [request.partition_key for request in daemon.tick()] == ["chat|m.v3"]
