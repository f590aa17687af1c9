"""A Celery worker that runs Dagster steps for as long as their sender wants them."""

import importlib
import os
import signal
import socket
import threading
from contextlib import suppress
from typing import Any

import celery
from celery.signals import worker_ready
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task

from gb_orchestration.automation.cluster_executor import celery_arguments, wanted_lease, working_lease
from gb_orchestration.project import Project
from gb_orchestration.report.terminal import note
from gb_orchestration.store.database import Database, StorageError, open_database
from gb_orchestration.store.leases import lease, live_leases

CHECK_SECONDS = 1.0
# Imported once, before the forks. The definitions are not, so that each step reads the project's files afresh.
PRELOADED = ("pandas", "dagster_postgres", "gb_orchestration.automation.cluster_shards")


class Leased(celery.Task):  # type: ignore[misc]
    """A step that holds a lease while it works. One that nobody wants gives None."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        database, task_id, ended = open_database(Project.current()), self.request.id, threading.Event()
        with lease(database, working_lease(task_id), "This task"):
            if not _is_wanted(database, task_id):
                return None
            signal.signal(signal.SIGINT, signal.default_int_handler)  # Celery's processes ignore it
            threading.Thread(target=_stop_if_unwanted, args=(database, task_id, ended), daemon=True).start()
            try:
                return super().__call__(*arguments, **options)
            finally:
                ended.set()


def run_worker(project: Project, slots: int) -> int:
    """Work until stopped, on `slots` steps at a time. Returns the exit status."""
    os.environ.update(GB_PROJECT=str(project.root), DAGSTER_HOME=str(project.home), DAGSTER_DISABLE_TELEMETRY="1")
    os.chdir(project.root)
    for module in PRELOADED:
        importlib.import_module(module)
    app = make_app(celery_arguments(project))  # type: ignore[no-untyped-call]
    create_task(app, base=Leased, track_started=True)  # type: ignore[no-untyped-call]
    # A busy worker leaves tasks in the queue for the others.
    app.conf.update(worker_disable_prefetch=True, worker_prefetch_multiplier=1, broker_connection_max_retries=None)
    worker_ready.connect(lambda **_: note("Waiting for work. Press Ctrl-C to stop."), weak=False)
    worker = app.Worker(
        hostname=f"gb-{os.getpid()}@{socket.gethostname()}",
        concurrency=slots,
        max_tasks_per_child=1,  # frees a local model's memory
        without_mingle=True,
        without_gossip=True,
        quiet=True,
        redirect_stdouts=False,
    )
    worker.start()
    return int(worker.exitcode or 0)


def _is_wanted(database: Database, task_id: str) -> bool:
    with database.read() as connection:
        return wanted_lease(task_id) in live_leases(connection)


def _stop_if_unwanted(database: Database, task_id: str, ended: threading.Event) -> None:
    while not ended.wait(CHECK_SECONDS):
        with suppress(StorageError):  # the step's own next write reports it
            if not _is_wanted(database, task_id) and not ended.is_set():
                os.kill(os.getpid(), signal.SIGINT)
                return
