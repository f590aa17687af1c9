"""Which pairs to label next: those that the judges dispute, mixed with a random slice."""

import functools
import heapq
import itertools
import math
import random
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gb_orchestration.errors import GbError
from gb_orchestration.grading.answers import read_answers
from gb_orchestration.grading.content import content_of
from gb_orchestration.grading.labelling import changing
from gb_orchestration.grading.labels import LABELS_NEEDED, HumanLabels, Sample
from gb_orchestration.grading.plan import Plan
from gb_orchestration.grading.run import GradingRun, load_run
from gb_orchestration.grading.tasks import Task
from gb_orchestration.grading.workflow import picks_a_side
from gb_orchestration.store.database import Database
from gb_orchestration.store.labels import mark_queued
from gb_orchestration.store.runs import list_judgings

# Each block of the queue is half random, so someone who stops early has still added to the sample.
_BLOCK = 10
# However few tasks a run has gained, they get this many labels for each pair of models before any other.
_FIRST_LABELS = 5


@dataclass(frozen=True)
class Progress:
    """A run's pairs: how many are labelled, how many at random, and how many no sample stands for.

    With several pairs of models, `fewest` is the random labels of the one that has least. It has to reach `needed`.
    """

    pairs: int
    labelled: int
    random: int
    fewest: int
    unsampled: int
    needed: int = LABELS_NEEDED

    @property
    def sentence(self) -> str:
        """The figures in words."""
        text = f"{self.labelled:,} of {self.pairs:,} pairs are labelled, and {self.random:,} count as a random sample."
        if self.random and self.unsampled:
            text += f" No sample covers the other {self.unsampled:,} pairs yet."
        if self.fewest < self.needed:
            each = f" for each pair of models, and one has {self.fewest:,}" if self.fewest < self.random else ""
            text += f" The corrected win rate needs {self.needed}{each}."
        return text


def progress(run: GradingRun, labels: HumanLabels) -> Progress:
    """How far the labelling of a run has come."""
    sampled = [row for sample in labels.samples for row in sample.rows]
    snapshot, pairs = run.snapshot, content_of(run.snapshot).pair_keys

    def models(row: int) -> frozenset[str]:
        return frozenset(snapshot.responses[one].model for one in snapshot.pairs[row])

    counts = Counter(map(models, sampled))
    fewest = min(map(counts.__getitem__, map(models, pairs)), default=0) if len(snapshot.models) > 2 else len(sampled)
    unsampled = len(pairs) - sum(len(sample.population) for sample in labels.samples)
    return Progress(len(pairs), len(labels.win), len(sampled), fewest, unsampled)


def next_pairs(
    database: Database, run: GradingRun, labels: HumanLabels, count: int, done: Collection[int]
) -> list[int]:
    """The rows to label next, leaving out those in `done`. At least half come from the random slice."""
    content = content_of(run.snapshot)
    if not content.pair_keys:
        raise GbError(f"Run {run.name} has no task with two responses, so there is nothing to compare.")
    with changing(database, content) as connection:
        mark_queued(connection, content.population)
    judged = tuple((one.id, one.updated_at) for one in list_judgings(database, "grading", run.name))
    taken = set(done)
    by_lot = (row for row in _by_lot(run, labels.samples) if row not in taken)
    by_rank = (row for row in _ranking(database, run.name, run.manifest["snapshot"], judged) if row not in taken)
    sources = {True: by_lot, False: itertools.chain(by_rank, by_lot)}
    mixer = random.Random(f"{content.population} {len(done)}")
    rows: list[int] = []
    for start in range(0, min(count, len(content.slice)), _BLOCK):
        block = [place % 2 == 0 for place in range(min(_BLOCK, count - start))]
        mixer.shuffle(block)
        for at_random in block:
            if (row := next(sources[at_random], None)) is not None:
                taken.add(row)
                rows.append(row)
    return rows


def task_texts(task: Task) -> dict[str, str]:
    """All that a labeller sees of a task."""
    references = task.reference if isinstance(task.reference, list) else [task.reference or ""]
    return {"prompt": task.prompt, "criteria": "\n".join(task.criteria), "reference": "\n".join(references)}


def _by_lot(run: GradingRun, samples: Sequence[Sample]) -> Iterator[int]:
    """The random slice of each stratum, and of what none covers, drawing on whichever is sampled most thinly."""
    order, first = content_of(run.snapshot).slice, _FIRST_LABELS * math.comb(len(run.snapshot.models), 2)

    def stratum(members: set[int], sampled: Sequence[int]) -> Iterator[tuple[float, int]]:
        ahead = set(sampled)
        rows = itertools.chain(filter(ahead.__contains__, order), filter((members - ahead).__contains__, order))
        return ((place - first if place < first else place / len(members), row) for place, row in enumerate(rows))

    uncovered = set(order).difference(*(sample.population for sample in samples))
    strata = [stratum(uncovered, ()), *(stratum(set(sample.population), sample.rows) for sample in samples)]
    return (row for _, row in heapq.merge(*strata))


@functools.lru_cache(maxsize=2)
def _ranking(database: Database, name: str, *_version: object) -> list[int]:
    """The pairs that a judge has answered: different verdicts first, then the most distant or least sure."""
    run = load_run(database, name)
    asked = [
        (stage, one) for stage in run.workflow.evaluated for one in stage.questions if run.workflow.shuffles(stage)
    ]
    sides = [(stage, one) for stage, one in asked if picks_a_side(stage.questions[one])]
    judgings = list_judgings(database, "grading", name)
    if not (sides and judgings):
        return []
    stage, question = min(sides, key=lambda side: side[1] != "preference")
    answers = [read_answers(database, one.id, Plan.of(run, one.manifest), stage)[question] for one in judgings]
    values = np.array([one.values for one in answers])
    doubt = np.fmax.reduce([1 - one.shares.max(axis=1) for one in answers])
    given = sum(np.any([one.verdicts == label for one in answers], axis=0) for label in answers[0].question.labels)
    # The distance and the doubt add up to less than 2.
    scores = 2 * (given > 1) + np.fmax.reduce(values) - np.fmin.reduce(values) + doubt
    content, score = content_of(run.snapshot), scores.round(9).tolist()
    return sorted(np.flatnonzero(scores > 0).tolist(), key=lambda row: (-score[row], content.pair_keys[row]))
