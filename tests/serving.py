"""Servers for tests, on free loopback ports."""

import contextlib
import socket
import subprocess
from dataclasses import dataclass

import httpx

from gb_orchestration.web.app import create_app
from gb_orchestration.web.server import listen, running
from gb_orchestration.web.site import Site


@dataclass
class Served:
    """`http` is a client whose paths are relative to `url`."""

    url: str
    ui_url: str
    http: httpx.Client
    process: subprocess.Popen | None = None

    def graphql(self, query, variables=None):
        """The `data` of Dagster's answer."""
        answer = self.http.post(f"{self.ui_url}/graphql", json={"query": query, "variables": variables or {}}).json()
        assert "errors" not in answer, answer
        return answer["data"]


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def serving(folder, *flags):
    """A real `gb serve`, with the Dagster UI and daemon. Its log is dagster_home/serve.log."""
    port, ui_port = free_ports(2)
    url, ui_url = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{ui_port}"
    with folder.start("serve", "--port", port, "--ui-port", ui_port, *flags) as process, _client(url) as http:
        try:
            printed = process.stdout.readline() + process.stdout.readline()
            assert url in printed and ui_url in printed, printed or process.stderr.read()
            yield Served(url, ui_url, http, process)
        finally:
            process.terminate()
            process.wait(60)


@contextlib.contextmanager
def serving_pages(folder, eval_mode=False, token=None):
    """Only the API and the pages, in a thread. Nothing listens at `ui_url`."""
    site = Site(folder.project, folder.database, *free_ports(1))
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with running(create_app(site, eval_mode, token), listener), _client(url) as http:
            yield Served(url, site.ui_url, http)


def _client(url):
    return httpx.Client(base_url=url, timeout=120, trust_env=False)
