"""What people have said about a run, and which of it is a random sample."""

import functools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from gb_orchestration.files.hashing import sha256_json
from gb_orchestration.grading.content import Content, content_of, turned
from gb_orchestration.grading.run import GradingRun, load_snapshot
from gb_orchestration.store.database import Database
from gb_orchestration.store.labels import list_populations, read_declared, read_labels, read_population
from gb_orchestration.store.runs import get_run

LABELS_NEEDED = 50
WIN = {"A": 1.0, "B": 0.0, "tie": 0.5}


@dataclass(frozen=True)
class Sample:
    """`rows` are labelled, and are a random sample of `population`, or all of it."""

    population: list[int]
    rows: list[int]


@dataclass(frozen=True)
class HumanLabels:
    """Labels by row in `snapshot.pairs`, in terms of that row's A and B.

    `truth` is the majority, and leaves out the `split` rows that have none. `win` is A's outcome in every labelled
    row, with a split as a tie: estimate a win rate from it, since leaving out the close calls would bias the rate.
    The samples' populations are disjoint, may be sampled at different rates, and may not cover the run. Their rows
    are all in `win`. `correct` is the majority by row in `snapshot.responses`.
    """

    by_labeller: dict[str, dict[int, str]] = field(default_factory=dict)
    truth: dict[int, str] = field(default_factory=dict)
    split: int = 0
    win: dict[int, float] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    correct: dict[int, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class _Draw:
    """The rows of this run that another run, or this one, held when it was labelled."""

    members: frozenset[int]
    queued: bool = False
    declared: frozenset[int] = frozenset()


def human_labels(database: Database, run: GradingRun) -> HumanLabels:
    """The labels on a run's content, whichever run they were given in."""
    if not (stored := read_labels(database)):
        return HumanLabels()
    content = content_of(run.snapshot)
    rows, responses = content.pair_rows, {key: row for row, key in content.response_keys.items()}
    preferences = {
        name: {rows[key]: turned(value, content.reversed[rows[key]]) for key, value in values.items() if key in rows}
        for name, values in stored.items()
    }
    grades = ({responses[key]: value for key, value in its.items() if key in responses} for its in stored.values())
    majorities = _majorities(preferences.values())
    truth = {row: verdict for row, verdict in majorities.items() if verdict}
    return HumanLabels(
        by_labeller={name: dict(sorted(its.items())) for name, its in preferences.items() if its},
        truth=truth,
        split=len(majorities) - len(truth),
        win={row: WIN[verdict or "tie"] for row, verdict in majorities.items()},
        samples=_samples(content, _draws(database, content), majorities.keys()) if majorities else [],
        correct={row: value == "true" for row, value in _majorities(grades).items() if value},
    )


def labels_version(database: Database, run_name: str) -> str:
    """A token that changes when a run's labels may have. It is empty while nobody has begun on the run's content."""
    snapshot = get_run(database, "grading", run_name).manifest["snapshot"]
    shared = [one for one in list_populations(database) if _overlaps(database, snapshot, one.id)]
    return sha256_json(shared)[:16] if shared else ""


@functools.cache
def _overlaps(database: Database, snapshot: str, population: str) -> bool:
    return bool(_shared_keys(database, content_of(load_snapshot(database, snapshot)), population))


def _shared_keys(database: Database, content: Content, population: str) -> list[int]:
    keys = np.frombuffer(read_population(database, population), dtype=content.keys.dtype)
    return list(np.intersect1d(keys, content.keys, assume_unique=True).tolist())


def _majorities(votes: Iterable[Mapping[int, str]]) -> dict[int, str | None]:
    """The value that more than half of a row's labellers gave, or None."""
    cast: dict[int, list[str]] = {}
    for one in votes:
        for row, value in one.items():
            cast.setdefault(row, []).append(value)
    return {row: _majority(tuple(cast[row])) for row in sorted(cast)}


@functools.lru_cache(maxsize=1024)
def _majority(values: tuple[str, ...]) -> str | None:
    ((value, count),) = Counter(values).most_common(1)
    return value if 2 * count > len(values) else None


def _draws(database: Database, content: Content) -> list[_Draw]:
    def rows(keys: Iterable[int]) -> frozenset[int]:
        return frozenset(content.pair_rows[key] for key in keys if key in content.pair_rows)

    draws = [_Draw(frozenset(content.pair_keys))]
    for one in list_populations(database):
        own = one.id == content.population
        if members := draws[0].members if own else rows(_shared_keys(database, content, one.id)):
            draws.append(_Draw(members, one.queued, rows(read_declared(database, one.id))))
    return sorted(draws, key=lambda draw: len(draw.members))


def _samples(content: Content, draws: list[_Draw], labelled: Collection[int]) -> list[Sample]:
    """Cut the run into strata: the smallest population that has a sample, then what each larger one adds."""

    def sample_of(stratum: frozenset[int]) -> Sample:
        # A random sample of a population is also one of any part of it, and two such samples together are one.
        holding = [draw for draw in draws if stratum <= draw.members]
        rows = {row for draw in holding for row in draw.declared & stratum if row in labelled}
        if all(row in labelled for row in stratum):
            rows = set(stratum)
        elif any(draw.queued for draw in holding):
            for row in filter(stratum.__contains__, content.slice):
                if row not in labelled:
                    break
                rows.add(row)
        return Sample(sorted(stratum), sorted(rows))

    strata: list[Sample] = []
    taken: set[int] = set()
    for draw in draws:
        if (rest := draw.members - taken) and (sample := sample_of(rest)).rows:
            strata.append(sample)
            taken |= rest
    whole = sample_of(draws[-1].members)
    loses_nothing = 0 < sum(len(one.rows) for one in strata) <= len(whole.rows)
    fills_a_gap = len(taken) < len(whole.population) and len(whole.rows) >= LABELS_NEEDED
    return [whole] if loses_nothing or fills_a_gap else strata
