"""A snapshot as arrays: which rows belong to each model, and to each pair of models."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gb_orchestration.grading.answers import Floats
from gb_orchestration.grading.run import UNPAIRED, Snapshot

Rows = NDArray[np.intp]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Meeting:
    """The pairs in which two models meet. The first model is not always the pair's A.

    `rows` are in `snapshot.pairs`, and `first` and `second` in `snapshot.responses`. `tasks` are all those on which
    the two should have met.
    """

    models: tuple[str, str]
    rows: Rows
    first_is_a: Flags
    first: Rows
    second: Rows
    tasks: Rows

    def for_first(self, for_a: Floats) -> Floats:
        """A's outcome in every pair of the run, as the first model's in these."""
        return np.where(self.first_is_a, for_a[self.rows], 1 - for_a[self.rows])


class Layout:
    """The arrays that every figure indexes by."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        numbers = {model: number for number, model in enumerate(snapshot.models)}
        responses = snapshot.responses
        self.model = np.array([numbers[response.model] for response in responses])
        self.length = np.array([len(response.text) for response in responses])
        self.has_text = np.array([not response.problem for response in responses])
        self.checks = np.array([response.passes_checks for response in responses], dtype=float)
        self.response_task, self.pair_task = np.array(snapshot.response_task), np.array(snapshot.pair_task)
        self.a, self.b = np.array(snapshot.pairs).T
        self.comparable = np.array(snapshot.comparable)
        clusters = np.array(snapshot.clusters)
        self.response_cluster, self.pair_cluster = clusters[self.response_task], clusters[self.pair_task]

    @cached_property
    def by_model(self) -> dict[str, Rows]:
        """Each model's responses."""
        return {model: np.flatnonzero(self.model == number) for number, model in enumerate(self.snapshot.models)}

    @cached_property
    def meetings(self) -> list[Meeting]:
        """Each pair of different models that share a task, in the order in which the models first appear."""
        models, of_a, of_b = self.snapshot.models, self.model[self.a], self.model[self.b]
        codes = np.minimum(of_a, of_b) * len(models) + np.maximum(of_a, of_b)
        codes[(self.b == UNPAIRED) | (of_a == of_b)] = -1
        sizes = np.bincount(self.response_task)
        # Where every task is a duel, one between other models was never meant for these two.
        owed = sizes == 1 if sizes.max() <= 2 else np.ones(len(sizes), dtype=bool)
        owing = [np.unique(tasks[owed[tasks]]) for tasks in (self.response_task[one] for one in self.by_model.values())]
        meetings = []
        for code in np.unique(codes[codes >= 0]).tolist():
            first, second = divmod(code, len(models))
            rows = np.flatnonzero(codes == code)
            first_is_a, a, b = of_a[rows] == first, self.a[rows], self.b[rows]
            tasks = np.unique(np.concatenate([self.pair_task[rows], owing[first], owing[second]]))
            sides = np.where(first_is_a, a, b), np.where(first_is_a, b, a)
            meetings.append(Meeting((models[first], models[second]), rows, first_is_a, *sides, tasks))
        return meetings
