import contextlib
import signal
import socket
import subprocess
import sys

import dagster as dg
import httpx
import psutil
import pytest
from fastapi import FastAPI
from fastapi.responses import StreamingResponse

from gb_orchestration.automation.dead_runs import LEASED_TAG
from gb_orchestration.automation.launch import open_instance
from gb_orchestration.web.server import listen, running
from tests.folder import wait_until
from tests.serving import free_ports, serving

LOCATIONS = "{repositoriesOrError {... on RepositoryConnection {nodes {location {name}}}}}"
# Holds a child that ignores Ctrl-C and has a child of its own.
STUBBORN = """
import subprocess, time
from gb_orchestration.process_group import process_group
with process_group(grace_seconds=1) as group:
    subprocess.Popen(["sh", "-c", "trap '' INT; sleep 300 & echo; wait"], process_group=group)
    time.sleep(300)
"""


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] if process.status() != psutil.STATUS_ZOMBIE else []
    return found


def test_serve_runs_dagster_on_the_projects_home_and_stops_it_all(folder):
    folder.write(".env", f"DAGSTER_HOME={folder.root}/other\nGB_PROJECT={folder.root}/other\n")
    folder.write("other/resources/project.yaml", "not: a setting")
    instance = open_instance(folder.project)
    killed, foreign = (
        instance.add_run(dg.DagsterRun("job", status=dg.DagsterRunStatus.STARTED, tags=tags))
        for tags in ({LEASED_TAG: "dagster/gone"}, {})
    )
    with serving(folder) as served:
        assert served.http.get("/").status_code == served.http.get("/docs").status_code == 200
        assert served.graphql(LOCATIONS)["repositoriesOrError"]["nodes"] == [{"location": {"name": "gb_orchestration"}}]
        assert served.graphql("{shouldShowNux}") == {"shouldShowNux": False}
        wait_until(lambda: instance.get_run_by_id(killed.run_id).is_failure)
        assert not instance.get_run_by_id(foreign.run_id).is_finished
        children = psutil.Process(served.process.pid).children(recursive=True)
        sockets = [one for child in alive(children) for one in child.net_connections() if one.status == "LISTEN"]
        assert {one.laddr.ip for one in sockets} == {"127.0.0.1"}
        served.process.send_signal(signal.SIGINT)
        _, errors = served.process.communicate(timeout=60)
    assert served.process.returncode == 0
    assert len(errors.splitlines()) == 2, errors
    wait_until(lambda: not alive(children), 5)
    assert [path.name for path in (folder.root / "other").iterdir()] == ["resources"]


def test_children_do_not_outlive_a_kill():
    with subprocess.Popen([sys.executable, "-c", STUBBORN], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children(recursive=True)
        assert len(alive(children)) == 3
        parent.kill()
    wait_until(lambda: not alive(children), 30)


def test_an_open_stream_does_not_keep_the_server_up():
    app = FastAPI()
    app.get("/")(lambda: StreamingResponse(iter(lambda: b"data: more\n\n", None)))
    with listen("127.0.0.1", 0) as listener, contextlib.ExitStack() as client:
        with running(app, listener):
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            chunks = client.enter_context(httpx.stream("GET", url, trust_env=False)).iter_bytes()
            next(chunks)
        with pytest.raises(httpx.RemoteProtocolError):
            list(chunks)


@pytest.mark.parametrize(("busy", "free"), [("--port", "--ui-port"), ("--ui-port", "--port")])
def test_a_busy_port_is_one_message(folder, busy, free):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        (message,) = folder.gb("serve", busy, port, free, *free_ports(1), status=2).err.splitlines()
    assert f"port {port}" in message and f"change {busy}" in message


@pytest.mark.parametrize("name", ["resources/profiles.yaml", "resources/project.yaml", "assets/workflows/mine.json"])
def test_a_broken_definition_is_one_message(folder, name):
    folder.write(name, {"mine": {"provider": "nobody"}})
    port, ui_port = free_ports(2)
    (message,) = folder.gb("serve", "--port", port, "--ui-port", ui_port, status=2).err.splitlines()
    assert name in message


@pytest.mark.parametrize(("token", "cause"), [("", "needs a token"), ("tiny", "at least 16")])
def test_binding_beyond_loopback_needs_a_real_token(folder, monkeypatch, token, cause):
    monkeypatch.setenv("GB_TOKEN", token)
    # The equal ports are refused too, so nothing is bound even if this guard breaks.
    assert cause in folder.gb("serve", "--host", "0.0.0.0", "--port", 1, "--ui-port", 1, status=2).err
