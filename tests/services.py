"""Real Postgres and Redis servers on loopback, each in a temporary folder.

with postgres() as server:
    Database(server.url)
    server.stop()  # and server.start(), to play an outage
"""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path


class Service:
    def __init__(self, url, command, ready, stop_signal, options):
        self.url = url
        self._command, self._ready, self._stop_signal, self._options = command, ready, stop_signal, options

    def start(self):
        with tempfile.TemporaryFile("w+") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log, **self._options)
            deadline = time.monotonic() + 60
            while subprocess.run(self._ready, capture_output=True).returncode:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    self.stop()
                    log.seek(0)
                    raise RuntimeError(f"{self._command[0]} did not start: {log.read()}")
                time.sleep(0.05)

    def stop(self):
        self._process.send_signal(self._stop_signal)
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


@contextmanager
def postgres():
    """A server with an empty database. Postgres refuses to run as root, so root runs it as `nobody`."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="gb-postgres-") as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        create = [_program("initdb"), "-D", folder, "-U", "gb", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **options)
        command = [_program("postgres"), "-D", folder, "-F", "-h", "127.0.0.1", "-p", port, "-k", ""]
        ready = [_program("pg_isready"), "-h", "127.0.0.1", "-p", port, "-U", "gb", "-d", "postgres"]
        with Service(f"postgresql://gb@127.0.0.1:{port}/postgres", command, ready, signal.SIGINT, options) as server:
            yield server


@contextmanager
def redis():
    """A server that keeps nothing on disk."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="gb-redis-") as folder:
        command = [_program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
        ready = [_program("redis-cli"), "-e", "-h", "127.0.0.1", "-p", port, "ping"]
        with Service(f"redis://127.0.0.1:{port}/0", command, ready, signal.SIGTERM, {"cwd": folder}) as server:
            yield server


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def _program(name):
    """Debian keeps Postgres's server programs off the PATH."""
    folders = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), os.environ["PATH"]]
    found = shutil.which(name, path=os.pathsep.join(folders))
    assert found, f"{name} is not installed. The tests need Postgres and Redis: apt-get install postgresql redis-server"
    return found
