"""Naming a run's responses and pairs by what they say, so that a label can follow them to another run."""

import functools
import hashlib
import re
from collections import Counter
from functools import cached_property

import numpy as np
import orjson

from gb_orchestration.grading.run import Snapshot

_CODE = re.compile(r"gb-([0-9a-f]{16})-([xy])")
_OTHER_SIDE = {"A": "B", "B": "A"}


def turned(verdict: str, turn: bool = True) -> str:
    """A verdict with A and B exchanged, if `turn`."""
    return _OTHER_SIDE.get(verdict, verdict) if turn else verdict


class Content:
    """A key for each response that has a text, and for each pair of them, whichever side each is on.

    Where a run repeats the same content, each copy has its own key: people may label copies differently, and each
    has its own chance of being drawn.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._copies = Counter[bytes]()
        responses = snapshot.responses
        tasks = [_digest(orjson.dumps([task.prompt, task.criteria, task.reference])) for task in snapshot.tasks]
        texts = [_digest(tasks[task] + one.utf8) for task, one in zip(snapshot.response_task, responses, strict=True)]
        #: By row.
        self.response_keys = {row: self._key(text) for row, text in enumerate(texts) if not responses[row].problem}
        self.pair_keys: dict[int, int] = {}
        #: Whether a pair's A is the side that is stored as B.
        self.reversed: dict[int, bool] = {}
        for row, (a, b) in enumerate(snapshot.pairs):
            if snapshot.comparable[row]:
                self.reversed[row] = turn = (texts[a], responses[a].model) > (texts[b], responses[b].model)
                self.pair_keys[row] = self._key(texts[b] + texts[a] if turn else texts[a] + texts[b])
        del self._copies
        #: By key.
        self.pair_rows = {key: row for row, key in self.pair_keys.items()}

    @cached_property
    def keys(self) -> np.ndarray[tuple[int], np.dtype[np.int64]]:
        """Every key, sorted."""
        return np.sort(np.array([*self.pair_keys.values(), *self.response_keys.values()], dtype="<i8"))

    @cached_property
    def population(self) -> str:
        """A name that runs with the same content share."""
        return hashlib.sha256(self.keys.tobytes()).hexdigest()

    @cached_property
    def slice(self) -> list[int]:
        """The pairs in a random order, which is the same in every run that has them and owes nothing to a judge."""
        return sorted(self.pair_keys, key=lambda row: self.lot(row, b"slice"))

    def lot(self, row: int, purpose: bytes) -> bytes:
        """Random bytes for a pair, always the same for one purpose."""
        return _digest(purpose + self.pair_keys[row].to_bytes(8, signed=True))

    def code(self, row: int, turn: bool = False) -> str:
        """A pair and which way round it is shown, as text that no spreadsheet takes for a number or a date."""
        return f"gb-{self.pair_keys[row].to_bytes(8, signed=True).hex()}-{'xy'[self.reversed[row] != turn]}"

    def decode(self, code: str) -> tuple[int, bool] | None:
        """The row of a code, and whether it was shown the other way round from this run's."""
        if not (parts := _CODE.fullmatch(code.strip().lower())):
            return None
        row = self.pair_rows.get(int.from_bytes(bytes.fromhex(parts[1]), signed=True))
        return None if row is None else (row, self.reversed[row] != (parts[2] == "y"))

    def _key(self, content: bytes) -> int:
        copy = self._copies[content] = self._copies.get(content, 0) + 1
        return int.from_bytes(_digest(b"%b %d" % (content, copy))[:8], signed=True)


@functools.lru_cache(maxsize=2)
def content_of(snapshot: Snapshot) -> Content:
    """A snapshot's keys, worked out once in a process."""
    return Content(snapshot)


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
