"""What is refused before any work is handed out, and what a project without workers loads."""

import subprocess
import sys

import pytest

from tests.cluster.cluster import DEPLOY, PASSWORD
from tests.grading.samples import paired_tasks

BROKER = {"GB_BROKER_URL": f"redis://:{PASSWORD}@127.0.0.1:9/0"}
DATABASE = {"GB_DATABASE_URL": f"postgresql+psycopg2://gb:{PASSWORD}@127.0.0.1:9/gb"}


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        pytest.param({}, "Workers need a broker", id="no-broker"),
        pytest.param({"GB_BROKER_URL": f"amqp://u:{PASSWORD}@127.0.0.1:9"}, "must start with redis://", id="not-redis"),
        pytest.param(BROKER, "eval database on Postgres", id="evals-on-sqlite"),
        pytest.param(BROKER | DATABASE, "Dagster's storage on Postgres", id="dagster-on-sqlite"),
    ],
)
def test_a_worker_names_what_is_missing(folder, monkeypatch, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    error = folder.gb("worker", status=2).err
    assert message in error and PASSWORD not in error


def test_without_the_extra_grading_names_it_and_calls_nothing(folder, fake, monkeypatch):
    monkeypatch.setitem(sys.modules, "dagster_celery", None)
    folder.write("resources/project.yaml", {"broker_url": "redis://127.0.0.1:9/0"})
    folder.profiles(j=fake.profile())
    folder.write("in.jsonl", paired_tasks(2))
    assert ".[cluster]" in folder.gb("grade", "in.jsonl", "--run", "r", "--judge", "j", status=2).err
    assert not fake.received


def test_a_url_that_dagster_cannot_use_is_explained(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.setenv("DAGSTER_URL", "postgresql://gb@127.0.0.1:9/gb")
    folder.write("dagster_home/dagster.yaml", (DEPLOY / "dagster.yaml").read_text().replace("GB_DATABASE", "DAGSTER"))
    folder.write("in.jsonl", paired_tasks(2))
    assert "postgresql+psycopg2://" in folder.gb("snapshot", "in.jsonl", "--run", "r", status=2).err


def test_a_project_without_workers_imports_neither_celery_nor_redis(folder):
    code = "import sys, gb_orchestration.cli.main, gb_orchestration.definitions; print(*sys.modules)"
    loaded = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split())
    assert "gb_orchestration.automation.grading_runs" in loaded
    assert not loaded & {"celery", "dagster_celery", "kombu", "redis"}
