"""Reading a file of verdicts, from people or from another tool, and matching its rows to a run's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from gb_orchestration.errors import GbError
from gb_orchestration.files.hashing import sha256_file
from gb_orchestration.files.tables import read_table
from gb_orchestration.files.values import as_text, excerpt
from gb_orchestration.grading.columns import check_mapping, find_columns, missing_columns
from gb_orchestration.grading.content import content_of
from gb_orchestration.grading.rows import task_id
from gb_orchestration.grading.run import UNPAIRED, GradingRun
from gb_orchestration.grading.verdict_cells import AnswerColumns, Unreadable, Wording, option_fields
from gb_orchestration.models.questions import Question

CODE = "queue_code"
SWAPPED = "_swapped"
_MODELS = (("a.model", "model_a"), ("b.model", "model_b"))


@dataclass(frozen=True)
class VerdictSource:
    """A file, with the pairs of `--column` and of `--values`."""

    path: Path
    columns: Sequence[tuple[str, str]] = ()
    values: Sequence[tuple[str, str]] = ()


class Subject(NamedTuple):
    """What an answer is about. `row` is a pair's or a response's, and `a_first` is the order in which it was asked."""

    question: str
    row: int
    a_first: bool = True


class Verdict(NamedTuple):
    """An answer in terms of the run's own A and B, and its place among the file's rows."""

    answer: dict[str, Any] | Unreadable
    position: int


class VerdictFile:
    """A file's answers to some questions about pairs and about single responses. `others` are further fields."""

    def __init__(
        self,
        run: GradingRun,
        source: VerdictSource,
        on_pairs: Mapping[str, Question],
        on_responses: Mapping[str, Question],
        others: Sequence[str] = (),
    ) -> None:
        self._run = run
        questions = {**on_pairs, **on_responses}
        places = {f"{name}{ending}": (name, ending) for name in on_pairs for ending in ("", SWAPPED)}
        places |= {f"{side}.{name}": (name, side) for name in on_responses for side in "ab"}
        fields = ["task_id", CODE, *(name for names in _MODELS for name in names), *others]
        for field, (name, _) in places.items():
            fields += [field, *option_fields(field, questions[name]).values()]
            fields += [f"{field}.confidence"] * (questions[name].type != "noul")
        self.table = table = read_table(source.path, [*fields, *(column for _, column in source.columns)])
        if not table.rows:
            raise GbError(f"{table.path} has no rows.")
        check_mapping(source.columns, fields, [table], ())
        found = find_columns(table, fields, source.columns)
        self.columns = {field: columns[0] for field, columns in found.items()}

        wordings = {name: Wording(question, source.values) for name, question in questions.items()}
        readers = {places[one]: AnswerColumns(table, self.columns, one, wordings[places[one][0]]) for one in places}
        self._readers = {place: reader for place, reader in readers.items() if reader.found}
        #: The questions that the file answers, and those that it also answers in the other order.
        self.questions = list(dict.fromkeys(name for name, place in self._readers if place != SWAPPED))
        self.swapped = [name for name, place in self._readers if place == SWAPPED]
        self._left_out: set[int] = set()
        needed = [] if {"task_id", CODE} & found.keys() or self._is_the_input() else ["task_id"]
        needed += [name for name in self.swapped if name not in self.questions]
        if needed := needed + ([] if self._readers else list(places)[:1]):
            raise missing_columns(table, needed, found)
        _check_values(source.values, [wordings[name] for name in self.questions])

    def text(self, index: int, field: str) -> str:
        """A row's cell, or "" where the file has no such column."""
        return as_text(self.table.rows[index][self.columns[field]]).strip() if field in self.columns else ""

    def verdicts(self, indexes: Sequence[int]) -> dict[Subject, Verdict]:
        """The answers in some rows. Rows may repeat an answer, but not contradict it."""
        found: dict[Subject, Verdict] = {}
        for subject, verdict in self._cells(indexes):
            earlier = found.setdefault(subject, verdict)
            if isinstance(verdict.answer, Unreadable):
                if isinstance(earlier.answer, Unreadable) and earlier.answer.blank and not verdict.answer.blank:
                    found[subject] = verdict
            elif isinstance(earlier.answer, Unreadable):
                found[subject] = verdict
            elif earlier.answer["p"] != verdict.answer["p"]:
                raise GbError(
                    f"{self.table.where(verdict.position)}: {subject.question} contradicts "
                    f"{self.table.where(earlier.position)}, which is about the same thing. Keep one of the two."
                )
        return found

    def unreadable(self) -> Iterator[tuple[int, str]]:
        """Each cell that is neither an answer nor blank, with the reason."""
        for index in range(len(self.table.rows)):
            for reader in self._readers.values():
                if isinstance(answer := reader.read(index, False), Unreadable) and not answer.blank:
                    yield index, answer.reason

    def notes(self) -> list[str]:
        """What became of the answers read so far that are about a response which the run does not have."""
        if not self._left_out:
            return []
        first = self.table.where(min(self._left_out))
        return [f"Left out, as the run lacks the response: {len(self._left_out):,}, first at {first}."]

    def _cells(self, indexes: Sequence[int]) -> Iterator[tuple[Subject, Verdict]]:
        snapshot = self._run.snapshot
        for index in indexes:
            pair, turn = self._pair(index)
            for (name, place), reader in self._readers.items():
                if place in ("a", "b"):
                    row = snapshot.pairs[pair][(place == "b") != turn]
                    exists = row != UNPAIRED and not snapshot.responses[row].problem
                    subject, answer = Subject(name, row), reader.read(index, False)
                else:
                    exists = snapshot.comparable[pair]
                    a_first = name not in self.swapped or (place == SWAPPED) == turn
                    subject, answer = Subject(name, pair, a_first), reader.read(index, turn)
                if exists:
                    yield subject, Verdict(answer, index)
                elif not isinstance(answer, Unreadable):
                    self._left_out.add(index)

    def _pair(self, index: int) -> tuple[int, bool]:
        """A row's pair, and whether the file has its sides the other way round."""
        run, snapshot = self._run.name, self._run.snapshot
        if code := self.text(index, CODE):  # a spreadsheet may have changed the id, so the code decides
            if coded := content_of(snapshot).decode(code):
                return coded
            raise GbError(
                f"{self.table.where(index)}: the {CODE} {excerpt(code)} names no pair of run {run}. "
                "Name the run that the queue came from, or remove the row."
            )
        column = self.columns.get("task_id", self.columns.get(CODE))
        written = task_id(self.table.rows[index][column]) if column else str(index)
        if written not in snapshot.positions:
            raise GbError(
                f"{self.table.where(index)}: run {run} has no task {excerpt(written)}. Its ids are such as "
                f"{excerpt(snapshot.tasks[0].id)}. Mend the id (a spreadsheet may have changed it) or drop the row."
            )
        rows = self._task_pairs[snapshot.positions[written]]
        a, b = (self.text(index, name) or self.text(index, other) for name, other in _MODELS)
        if not (a or b) and len(rows) == 1:
            return rows[0], False
        models = {
            row: [snapshot.responses[one].model for one in snapshot.pairs[row] if one != UNPAIRED] for row in rows
        }
        fits = [
            (row, turn)
            for row, names in models.items()
            for turn in (False, True)[: len(names)]
            if all(given in ("", name) for given, name in zip((a, b), [*names[:: -1 if turn else 1], ""], strict=False))
        ]
        if len(fits) != 1:
            known = dict.fromkeys(name for names in models.values() for name in names)
            raise GbError(
                f"{self.table.where(index)}: task {excerpt(written)} has responses from {', '.join(known)}. "
                "Name the row's pair in the columns a.model and b.model."
            )
        return fits[0]

    @cached_property
    def _task_pairs(self) -> list[list[int]]:
        pairs: list[list[int]] = [[] for _ in self._run.snapshot.tasks]
        for row, position in enumerate(self._run.snapshot.pair_task):
            pairs[position].append(row)
        return pairs

    def _is_the_input(self) -> bool:
        """Whether row numbers are safe as ids. In any file but the run's own input, rows may have been moved."""
        numbered = [task.id for task in self._run.snapshot.tasks] == list(map(str, range(len(self.table.rows))))
        return numbered and sha256_file(self.table.path) in (one["sha256"] for one in self._run.manifest["files"])


def _check_values(values: Sequence[tuple[str, str]], wordings: Sequence[Wording]) -> None:
    for word, meaning in values:
        fitting = [one for one in wordings if (word, meaning) in one.used]
        if not fitting:
            choices = "; or ".join(one.choices for one in wordings)
            raise GbError(f"--values {word}={meaning}: {meaning!r} is not an answer. After the = put {choices}.")
        for one in fitting:
            if one.label(word) != Wording(one.question, ()).label(meaning):
                raise GbError(f"--values gives {word} two meanings. Keep one.")
