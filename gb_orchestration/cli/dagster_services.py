"""The Dagster processes behind `gb serve`: the code server, the UI and the daemon."""

import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from gb_orchestration.errors import GbError
from gb_orchestration.process_group import process_group
from gb_orchestration.project import Project

LOCATION = "gb_orchestration"
START_SECONDS = 300
_LOAD_ERRORS = """{workspaceOrError {... on Workspace {locationEntries {
    locationOrLoadError {... on PythonError {message errorChain {error {message}}}}}}}}"""


class Services:
    """Starts the processes in one group, and notices when one ends."""

    def __init__(self, project: Project, group: int, log: IO[str]) -> None:
        self._home, self._group, self._log = project.home, group, log
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._environment = os.environ | {
            "DAGSTER_HOME": str(project.home),
            "GB_PROJECT": str(project.root),
            "DAGSTER_DISABLE_TELEMETRY": "1",
        }

    def start(self, name: str, *words: str) -> None:
        """Run a Python module."""
        # Dagster lets a `.env` in the folder where it starts override the environment. Started in the project, its
        # runs could then use another home, database or endpoint than `gb` does.
        self._processes[name] = subprocess.Popen(
            [sys.executable, "-P", "-m", *words],
            cwd=self._home,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            process_group=self._group,
        )

    def watch(self, until: Callable[[], bool] | None = None) -> None:
        """Wait for a step of the start-up, or for ever. It is an error for a process to end."""
        deadline = time.monotonic() + START_SECONDS
        while not (until and until()):
            for name, process in self._processes.items():
                if process.poll() is not None:
                    raise GbError(f"Dagster's {name} stopped with status {process.returncode}. See {self._log.name}.")
            if until and time.monotonic() > deadline:
                raise GbError(f"Dagster did not start within {START_SECONDS} seconds. See {self._log.name}.")
            time.sleep(0.2)


@contextmanager
def dagster_services(project: Project, ui_port: int, log: IO[str]) -> Iterator[Services]:
    """Run Dagster until the block ends. The block starts once the UI has loaded the definitions."""
    with tempfile.TemporaryDirectory(prefix="gb-") as scratch, process_group() as group:
        folder, services = Path(scratch), Services(project, group, log)
        socket = folder / "code"
        workspace = {"load_from": [{"grpc_server": {"socket": str(socket), "location_name": LOCATION}}]}
        (folder / "workspace.yaml").write_text(json.dumps(workspace))
        code = ("-m", f"{__package__}.served_location", "-d", str(project.root), "--location-name", LOCATION)
        services.start("code server", "dagster", "code-server", "start", "--socket", str(socket), *code)
        services.watch(until=socket.exists)
        common = ("-w", str(folder / "workspace.yaml"), "--log-format", "json")
        services.start("UI", "dagster_webserver", "-h", "127.0.0.1", "-p", str(ui_port), *common)
        services.start("daemon", "dagster._daemon", "run", *common)
        services.watch(until=lambda: _has_loaded(ui_port))
        yield services


def _has_loaded(ui_port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", ui_port, timeout=30)) as ui:
            ui.request("POST", "/graphql", json.dumps({"query": _LOAD_ERRORS}), {"content-type": "application/json"})
            (entry,) = json.load(ui.getresponse())["data"]["workspaceOrError"]["locationEntries"]
    except OSError:
        return False
    location = entry["locationOrLoadError"]
    if location and location.get("message"):
        cause = location["errorChain"][-1]["error"] if location["errorChain"] else location
        raise GbError(f"Dagster could not load the definitions: {cause['message'].strip()}")
    return location is not None
