"""What the benchmarks share: a fake provider in its own process, a scratch project, and timing of whole processes."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
GB = Path(sys.executable).with_name("gb")
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


@dataclass(frozen=True)
class Timing:
    """One process, from start to exit. CPU includes its children, and memory is the peak of the largest."""

    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU, {self.megabytes:.0f} MB"


def timed(command, folder, env=None, statuses=(0,)):
    """Run a command in a folder that is also its home, with none of the caller's keys and settings."""
    with tempfile.NamedTemporaryFile("r") as figures:
        watched = [sys.executable, "-I", "-S", Path(__file__).with_name("stopwatch.py"), figures.name, *command]
        done = subprocess.run(watched, cwd=folder, env=clean_env(folder, env), input="", capture_output=True, text=True)
        if done.returncode not in statuses:
            printed = done.stdout[-2000:] + done.stderr[-4000:]
            sys.exit(f"{' '.join(map(str, command))} ended with status {done.returncode}:\n{printed}")
        return Timing(*map(float, figures.read().split()), done.stdout)


def clean_env(folder, more=None):
    """An environment with no keys, proxies or Dagster home."""
    return {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8", **(more or {})}


@contextmanager
def fake_provider(*options):
    """The URL of `tests.fakes.provider`, run with these options."""
    command = [sys.executable, "-m", "tests.fakes.provider", *map(str, options)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def fetch(url, body=None, method=None):
    """The bytes of a successful reply from a server on loopback."""
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(), method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return reply.read()


def stats(url):
    """What a fake provider has counted: `requests`, `answered`, `refused` and `peak_concurrency`."""
    return json.loads(fetch(f"{url}/stats"))


def fake_profile(url, provider="systemone", model="fake-judge", **fields):
    """A profile's fields, priced so that the cap is accounted for and never reached."""
    return {"provider": provider, "model": model, "base_url": url, "price_input": 1e-3, "price_output": 1e-3, **fields}


@contextmanager
def scratch_project(profiles=None):
    """An empty project folder that has these profiles."""
    with tempfile.TemporaryDirectory(prefix="gb-benchmark-") as name:
        folder = Path(name)
        (folder / "resources").mkdir()
        (folder / "resources" / "profiles.yaml").write_text(json.dumps(profiles or {}), encoding="utf-8")
        yield folder


def run_offline(module, *arguments):
    """Run a module where loopback is the only network, and return its exit status. It calls `bring_loopback_up`."""
    command = ["unshare", "--net", "--user", "--map-root-user", sys.executable, "-m", module, *arguments]
    return subprocess.run(command, cwd=ROOT, check=False).returncode


def bring_loopback_up():
    """Switch on the only interface of a new network namespace."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This part runs only in a network namespace that has nothing but loopback.")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def machine():
    """The hardware, and how busy it is."""
    memory = psutil.virtual_memory().total / 2**30
    return f"{os.cpu_count()} cores, {memory:.0f} GB, Python {sys.version.split()[0]}, load {os.getloadavg()[0]:.1f}"


def print_row(*cells):
    """One row of a Markdown table, at once, since the next may take minutes."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_heading(*names):
    """The start of a Markdown table."""
    print()
    print_row(*names)
    print("|---" * len(names) + "|")


def report_targets(targets):
    """Print each target, given as its wording with the figure and whether it is met. Returns an exit status."""
    print()
    for wording, met in targets:
        print(f"{'met   ' if met else 'MISSED'}  {wording}")
    return int(not all(met for _, met in targets))
