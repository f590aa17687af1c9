"""Child processes that end with this one, even when it is killed outright."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

# The leader waits for its input to close, which the system also does when this process dies.
_LEADER = """trap '' INT TERM HUP; echo; read -r _; kill -s "$1" 0; sleep "$2"; kill -s KILL 0"""


@contextmanager
def process_group(stop: signal.Signals = signal.SIGINT, grace_seconds: int = 5) -> Iterator[int]:
    """A group to start children in. At the end, they and their own children are told to stop, and then killed."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _LEADER, "sh", stop.name.removeprefix("SIG"), str(grace_seconds)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as leader:
        assert leader.stdout
        leader.stdout.readline()  # its trap is set
        try:
            yield leader.pid
        finally:
            try:
                os.killpg(leader.pid, stop)
                deadline = time.monotonic() + grace_seconds
                while _has_members(leader.pid) and time.monotonic() < deadline:
                    time.sleep(0.1)
            finally:
                os.killpg(leader.pid, signal.SIGKILL)


def _has_members(group: int) -> bool:
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if pid != group and os.getpgid(pid) == group and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                return True
    return False
