"""A project folder that tests drive as a user would."""

import contextlib
import io
import json
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from gb_orchestration.cli.main import run_command
from gb_orchestration.project import Project
from gb_orchestration.store.database import open_database

BIN = Path(sys.executable).parent


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class ProjectFolder:
    def __init__(self, root):
        self.root = root

    @property
    def project(self):
        with contextlib.chdir(self.root):
            return Project.current()

    @property
    def database(self):
        return open_database(self.project)

    def write(self, name, content):
        """Write text, or a value in the format that the name's ending says."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            text = content
        elif path.suffix == ".jsonl":
            text = "".join(json.dumps(row) + "\n" for row in content)
        else:
            text = yaml.safe_dump(content, sort_keys=False) if path.suffix == ".yaml" else json.dumps(content)
        path.write_text(text, encoding="utf-8")
        return path

    def profiles(self, **profiles):
        self.write("resources/profiles.yaml", profiles)

    def gb(self, *words, status=0):
        """Run a command in this process, which saves seconds of imports, and check its exit status."""
        out, err = io.StringIO(), io.StringIO()
        with contextlib.chdir(self.root), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            result = Result(run_command([str(word) for word in words]), out.getvalue(), err.getvalue())
        assert status is None or result.status == status, result
        return result

    def start(self, *words, program="gb", **options):
        """Start a real process, in its own group and with Ctrl-C working."""
        return subprocess.Popen(
            [BIN / program, *map(str, words)],
            cwd=self.root,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )


def wait_until(condition, seconds=120):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value
