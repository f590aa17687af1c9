"""A project on real Postgres and Redis, with real workers, set up as docs/deployment.md says."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import sqlalchemy as sa

from gb_orchestration.automation.launch import open_instance
from tests.folder import ProjectFolder

DEPLOY = Path(__file__).parents[2] / "deploy"
PASSWORD = "pw-7c1f09e2b5"


def on_postgres(root, server, patch):
    """A project that keeps Dagster's storage and the eval database in one database of `server`."""
    # The server trusts loopback, so the password is there only to be looked for.
    url = sa.make_url(server.url).set(drivername="postgresql+psycopg2", password=PASSWORD)
    patch.setenv("GB_DATABASE_URL", url.render_as_string(hide_password=False))
    (root / "dagster_home").mkdir(parents=True)
    shutil.copy(DEPLOY / "dagster.yaml", root / "dagster_home")
    return ProjectFolder(root)


class Workers(contextlib.ExitStack):
    """`gb worker` processes, each in a process group of its own."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.running = folder, []

    def top_up(self):
        """Start workers until there are two."""
        while len(self.running) < 2:
            log = self.enter_context((self.folder.root / "workers.log").open("a"))
            self.running.append(self.folder.start("worker", stdout=log, stderr=subprocess.STDOUT))

    def kill(self, process):
        """SIGKILL, to the worker and to the step that it is running."""
        self.running.remove(process)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def __exit__(self, *error):
        for process in list(self.running):
            self.kill(process)
        return super().__exit__(*error)


def workers_of(folder, run_id):
    """The process ids of the workers that each step of a Dagster run was given to, in order."""
    found = {}
    for entry in open_instance(folder.project).all_logs(run_id):
        event = entry.dagster_event
        if event and event.is_engine_event and (name := event.engine_event_data.metadata.get("Celery worker")):
            found.setdefault(event.step_key, []).append(int(name.value.partition("@")[0].removeprefix("gb-")))
    return found


def rounded(value):
    """A result without its timings, and without the last digits of sums, which depend on their order."""
    if isinstance(value, dict):
        return {name: rounded(one) for name, one in value.items() if not name.endswith("seconds")}
    if isinstance(value, list):
        return list(map(rounded, value))
    return round(value, 12) if isinstance(value, float) else value
