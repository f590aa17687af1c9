"""Storing and withdrawing people's labels, from a file or one at a time."""

import unicodedata
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from gb_orchestration.errors import GbError
from gb_orchestration.files.values import excerpt
from gb_orchestration.grading.content import Content, content_of, turned
from gb_orchestration.grading.run import GradingRun
from gb_orchestration.grading.verdict_cells import Unreadable
from gb_orchestration.grading.verdict_files import CODE, VerdictFile, VerdictSource
from gb_orchestration.models.questions import MEETS_CRITERIA, Question
from gb_orchestration.store.database import Database
from gb_orchestration.store.labels import add_population, delete_labels, list_labellers, put_labels, read_labels

DEFAULT_LABELLER = "anonymous"
MAX_NAME_CHARS = 64
PREFERENCE = Question(type="choice", instructions="Which is better?", criteria=dict.fromkeys(("A", "B", "tie")))


@dataclass(frozen=True)
class LabelFile:
    """Each labeller's values by key, as they are stored. A queue file is one that `gb queue` wrote."""

    values: dict[str, dict[int, str]]
    from_queue: bool
    notes: list[str]


def labeller_name(database: Database, written: str | None) -> str:
    """A name as it was first spelt, so that Ann and ann do not get two votes."""
    name = unicodedata.normalize("NFC", " ".join((DEFAULT_LABELLER if written is None else written).split()))
    if not 0 < len(name) <= MAX_NAME_CHARS or {"Cc", "Cs"} & {*map(unicodedata.category, name)}:
        raise GbError(f"{excerpt(name)} cannot name a labeller. Use 1 to {MAX_NAME_CHARS} printable characters.")
    return next((known for known in list_labellers(database) if known.casefold() == name.casefold()), name)


def read_label_file(database: Database, run: GradingRun, source: VerdictSource, labeller: str | None) -> LabelFile:
    """Read and check every label. With no `labeller`, the file's own column names them."""
    file = VerdictFile(run, source, {"preference": PREFERENCE}, {"correct": MEETS_CRITERIA}, ["labeller"])
    if file.swapped:
        raise GbError(f"{source.path} has verdicts in two orders, as a judge gives them. Add it with `gb import`.")
    for index, reason in file.unreadable():
        raise GbError(
            f"{file.table.where(index)}: {reason}. Mend or empty the cell, or say what it means, as in "
            "--values 1=A,2=B,0=tie. Nothing was stored."
        )
    content, values, blank = content_of(run.snapshot), dict[str, dict[int, str]](), 0
    for name, indexes in _rows_by_labeller(database, file, labeller).items():
        for (question, row, _), (answer, index) in file.verdicts(indexes).items():
            if isinstance(answer, Unreadable):
                blank += 1
            elif question == "preference":
                values.setdefault(name, {})[content.pair_keys[row]] = turned(_side(answer), content.reversed[row])
            elif answer["p"][1] == 0.5:
                raise GbError(f"{file.table.where(index)}: 0.5 is neither yes nor no. Choose one, or empty the cell.")
            else:
                values.setdefault(name, {})[content.response_keys[row]] = "true" if answer["p"][1] > 0.5 else "false"
    if not values:
        raise GbError(f"{source.path} holds no label. Write A, B or tie in its preference column.")
    notes = [f"{blank:,} left empty."] if blank else []
    return LabelFile(values, CODE in file.columns, notes + file.notes())


def store_label_file(database: Database, run: GradingRun, file: LabelFile, random: bool) -> list[str]:
    """Store all of a file's labels or none, and return what the user should know."""
    content, before, notes = content_of(run.snapshot), read_labels(database), list(file.notes)
    if random and file.from_queue:
        notes.append("--random is ignored: a queue also holds ranked tasks, and its random slice counts by itself.")
    with changing(database, content) as connection:
        for name, values in file.values.items():
            declared = values.keys() & content.pair_rows.keys() if random and not file.from_queue else ()
            put_labels(connection, content.population, name, values, declared)
    for name, values in file.values.items():
        if changed := sum(before.get(name, {}).get(key, value) != value for key, value in values.items()):
            notes.append(
                f"{changed:,} of {name}'s earlier labels changed. If another person gave those, load both files "
                "again, each with its own --labeller."
            )
    return notes


def put_label(database: Database, run: GradingRun, labeller: str, row: int, verdict: str) -> None:
    """Store one preference, given in terms of the row's own A and B."""
    content = content_of(run.snapshot)
    value = {content.pair_keys[row]: turned(verdict, content.reversed[row])}
    with changing(database, content) as connection:
        put_labels(connection, content.population, labeller, value, ())


def withdraw(database: Database, run: GradingRun, keys: Mapping[str, Collection[int]]) -> int:
    """Remove each labeller's labels on some keys, and return how many there were."""
    content = content_of(run.snapshot)
    with changing(database, content) as connection:
        return sum(delete_labels(connection, content.population, name, its) for name, its in keys.items())


@contextmanager
def changing(database: Database, content: Content) -> Iterator[sa.Connection]:
    """A transaction in which the content is stored as a population, so that later runs know what was drawn from."""
    packed = content.keys.tobytes()
    with database.write() as connection:
        add_population(connection, content.population, packed)
        yield connection


def _rows_by_labeller(database: Database, file: VerdictFile, labeller: str | None) -> dict[str, list[int]]:
    written: dict[str | None, list[int]] = {}
    for index in range(len(file.table.rows)):
        written.setdefault(file.text(index, "labeller") or None, []).append(index)
    named = {name.casefold() for name in written if name}
    if labeller is not None and len(named) > 1:
        raise GbError(f"{file.table.path} names several labellers in a column of its own. Leave out --labeller.")
    if labeller is None and named and None in written:
        raise GbError(f"{file.table.where(written[None][0])}: the labeller is empty. Name one, as the other rows do.")
    spellings: dict[str, str] = {}
    rows: dict[str, list[int]] = {}
    for text, indexes in written.items():
        name = labeller_name(database, text if labeller is None else labeller)
        rows.setdefault(spellings.setdefault(name.casefold(), name), []).extend(indexes)
    return rows


def _side(answer: dict[str, Any]) -> str:
    a, b, tie = answer["p"]
    return "A" if a > max(b, tie) else "B" if b > max(a, tie) else "tie"
