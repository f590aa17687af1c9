"""A grading run: a snapshot and a workflow version, frozen under a name."""

import functools
import hashlib
import itertools
import weakref
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gb_orchestration.grading.tasks import Response, Task, snapshot_sha256
from gb_orchestration.grading.workflow import Workflow
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import get_run
from gb_orchestration.store.snapshots import read_snapshot

UNPAIRED = -1


class Snapshot:
    """Tasks, with their responses and pairs numbered. Those numbers are the rows of every result."""

    def __init__(self, tasks: list[Task]) -> None:
        self.tasks = tasks
        self.responses: list[Response] = []
        #: The position in `tasks` of each response.
        self.response_task: list[int] = []
        #: Each pair's two positions in `responses`. A task with one response has one row, whose second is UNPAIRED.
        self.pairs: list[tuple[int, int]] = []
        for position, task in enumerate(tasks):
            rows = range(len(self.responses), len(self.responses) + len(task.responses))
            self.responses += task.responses
            self.response_task += [position] * len(rows)
            self.pairs += itertools.combinations(rows, 2) if len(rows) > 1 else [(rows[0], UNPAIRED)]

    @cached_property
    def pair_task(self) -> list[int]:
        """The position in `tasks` of each pair."""
        return [self.response_task[a] for a, _ in self.pairs]

    @cached_property
    def comparable(self) -> list[bool]:
        """Whether each pair has two texts to compare."""
        responses = self.responses
        return [b != UNPAIRED and not (responses[a].problem or responses[b].problem) for a, b in self.pairs]

    @cached_property
    def a_first(self) -> list[bool]:
        """Whether each pair shows its first response first: a coin fixed by task id, whatever the file's order."""
        coins = [_coin(task.id) for task in self.tasks]
        responses = self.responses
        return [coins[self.response_task[a]] == (responses[a].model <= responses[b].model) for a, b in self.pairs]

    @cached_property
    def models(self) -> list[str]:
        """The models, as they first appear."""
        return list(dict.fromkeys(response.model for response in self.responses))

    @cached_property
    def clusters(self) -> list[int]:
        """A number for each task, shared by those with the same prompt."""
        numbers: dict[bytes, int] = {}
        digests = (hashlib.sha256(task.prompt.strip().encode()).digest() for task in self.tasks)
        return [numbers.setdefault(digest, len(numbers)) for digest in digests]

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each task id."""
        return {task.id: position for position, task in enumerate(self.tasks)}


def _coin(task_id: str) -> bool:
    """Ids that differ only as 6 from 7 share a hash and take opposite sides, so numbered tasks balance exactly.

    Stored answers are read back by this coin, so it must never change.
    """
    last, odd = task_id[-1], 0
    if last in "0123456789":
        odd = int(last) % 2
        last = str(int(last) - odd)
    return (hashlib.sha256(f"{task_id[:-1]}{last}".encode()).digest()[0] < 128) != bool(odd)


@dataclass(frozen=True)
class GradingRun:
    """The manifest has `snapshot`, `workflow`, `workflow_version`, `definition`, `files`, `notes` and counts."""

    name: str
    manifest: dict[str, Any]
    snapshot: Snapshot

    @cached_property
    def workflow(self) -> Workflow:
        """The definition as it was when the run was made."""
        return Workflow.model_validate(self.manifest["definition"])


def load_run(database: Database, name: str) -> GradingRun:
    """The grading run with this name."""
    manifest = get_run(database, "grading", name).manifest
    return GradingRun(name, manifest, load_snapshot(database, manifest["snapshot"]))


_drafted = weakref.WeakValueDictionary[str, Snapshot]()


def draft_snapshot(tasks: list[Task]) -> tuple[Snapshot, str]:
    """A snapshot that takes over the tasks, and its hash. While it is in use, `load_snapshot` reads no second copy."""
    for position, task in enumerate(tasks):
        tasks[position] = Task.from_record(task.record())  # so that it is just what would be read
    sha256 = snapshot_sha256(tasks)
    return _drafted.setdefault(sha256, Snapshot(tasks)), sha256


@functools.lru_cache(maxsize=2)
def load_snapshot(database: Database, sha256: str) -> Snapshot:
    """A snapshot. It never changes, so every stage in a process shares one copy."""
    return _drafted.get(sha256) or Snapshot([Task.from_record(record) for record in read_snapshot(database, sha256)])
