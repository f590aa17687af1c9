"""Gathering responses into batches, and judging each while the model is still being asked."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence

from gb_orchestration.models.pool import Pool
from gb_orchestration.models.progress import Tally
from gb_orchestration.store.attempts import Outcome
from gb_orchestration.training.cases import Case
from gb_orchestration.training.judges import Item
from gb_orchestration.training.scoring import Scorer
from gb_orchestration.training.stages import Side


class Batches:
    """Batches are fixed by the dataset's order and not by which answer came first, so the cache finds them again."""

    def __init__(self, scorer: Scorer, tally: Tally, size: int) -> None:
        self.judging: Pool[None] = Pool()
        self._scorer = scorer
        self._tally = tally
        self._size = size
        self._side: Side = "model"
        self._cases: dict[str, tuple[int, Case]] = {}
        self._waiting: dict[int, int] = {}
        self._ready: dict[int, dict[int, Item]] = {}

    def judge_controls(self, controls: Sequence[Case]) -> None:
        """Judge those that have no score yet, apart from the model's answers."""
        for start in range(0, len(controls), self._size):
            batch = [case for case in controls[start : start + self._size] if case.state != "scored"]
            self._tally.total += len(batch)
            self._start("control", {one.row: Item(one.question, one.reference, one.response or "") for one in batch})

    def expect(self, side: Side, cases: Sequence[Case]) -> None:
        """Lay out the batches of a side, whose cases are as the last attempt left them."""
        self._side = side
        self._cases = {str(case.row): (index // self._size, case) for index, case in enumerate(cases)}
        self._waiting = Counter(batch for batch, _ in self._cases.values())

    def add(self, answer: Outcome) -> None:
        """Take in a response or a failure, and judge its batch if that is now whole."""
        batch, case = self._cases[answer.item]
        if answer.status != "answered":
            self._tally.done += 1
        elif case.state == "scored" and case.response == answer.value["text"]:
            self._tally.done += 1
            self._tally.reused += 1
        else:
            self._ready.setdefault(batch, {})[case.row] = Item(case.question, case.reference, answer.value["text"])
        self._waiting[batch] -= 1
        if not self._waiting[batch]:
            self._start(self._side, dict(sorted(self._ready.pop(batch, {}).items())))

    def _start(self, side: Side, items: Mapping[int, Item]) -> None:
        if items and not self.judging.stops:
            self.judging.add(asyncio.create_task(self._scorer.score(side, items)))
