"""Reading one answer from a row of a verdict file: a word, a number, or a probability for each option."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.headers import is_blank
from gb_orchestration.files.tables import Table
from gb_orchestration.files.values import as_text, excerpt
from gb_orchestration.grading.content import turned
from gb_orchestration.grading.workflow import picks_a_side
from gb_orchestration.models.questions import Answer, InvalidAnswer, Question, checked_answers


@dataclass(frozen=True)
class Unreadable:
    """Why a row holds no answer. It is `blank` if the cell is empty, or `--values` says to take it so."""

    reason: str
    blank: bool = False


class Wording:
    """How a file writes the answers to one question. `values` has the entries of `--values`, for any question."""

    def __init__(self, question: Question, values: Sequence[tuple[str, str]]) -> None:
        self.question = question
        own = {_word(label): label for label in question.labels}
        if question.type == "noul":
            own |= {"yes": "true", "no": "false"}
        elif question.type == "score":  # shown from 1, or by name
            own = {_word(name): str(level) for level, name in enumerate(question.criteria or ())}
            own |= {str(int(label) + 1): label for label in question.labels}
        own[""] = ""
        #: The entries that name one of this question's answers.
        self.used = [(word, meaning) for word, meaning in values if _word(meaning) in own]
        self._labels = own | {_word(word): own[_word(meaning)] for word, meaning in self.used}

    @property
    def choices(self) -> str:
        """What a cell may hold, for a message."""
        if self.question.type == "choice":
            return f"{', '.join(self.question.labels[:-1])} or {self.question.labels[-1]}"
        return "yes, no or a probability" if self.question.type == "noul" else f"1 to {len(self.question.labels)}"

    def label(self, cell: Any) -> str | None:
        """The answer that a cell names, "" if it is blank, or None."""
        return self._labels.get(_word(cell))


def option_fields(field: str, question: Question) -> dict[str, str]:
    """The field that holds each option's probability, named as in the export."""
    if question.type != "choice":
        return {}
    sides = ("A", "B") if picks_a_side(question) else ()
    return {label: f"{field}.{label.lower() if label in sides else label}" for label in question.labels}


class AnswerColumns:
    """The columns that hold one answer in each row. `columns` gives the file's column for each field that it has."""

    def __init__(self, table: Table, columns: dict[str, str], field: str, wording: Wording) -> None:
        self._table, self._wording, self._field = table, wording, field
        self._verdict, self._confidence = columns.get(field), columns.get(f"{field}.confidence")
        options = option_fields(field, wording.question)
        self._options = {label: columns[name] for label, name in options.items() if name in columns}
        self.found = bool(self._verdict or self._options)
        self._plain: dict[tuple[str, bool], dict[str, Any] | Unreadable] = {}

    def read(self, index: int, turn: bool) -> dict[str, Any] | Unreadable:
        """A row's answer as it is stored, with A and B exchanged if `turn`."""
        if self._options or self._confidence:
            return self._read(index, turn)
        key = (as_text(self._table.rows[index][self._verdict or ""]), turn)
        if key not in self._plain:  # a few words fill the whole column
            self._plain[key] = self._read(index, turn)
        return self._plain[key]

    def _read(self, index: int, turn: bool) -> dict[str, Any] | Unreadable:
        row, question = self._table.rows[index], self._wording.question
        cell = row[self._verdict] if self._verdict else None
        label = self._wording.label(cell)
        try:
            if stated := {one: column for one, column in self._options.items() if not is_blank(row[column])}:
                p = {one: self._number(index, column) for one, column in stated.items()}
                # The export calls it a tie when A and B are level, however unlikely a tie is.
                if label and p.get(label, 0) < max(p.values()) and not (label == "tie" and p.get("A") == p.get("B")):
                    raise InvalidAnswer(f"{self._field} is {label}, but its probabilities favour another answer")
            elif label == "":
                return Unreadable(f"{self._field} is {'empty' if is_blank(cell) else excerpt(cell)}", blank=True)
            else:
                p = {label: 1.0} if label else self._between(index, cell)
            if turn and not picks_a_side(question):
                raise InvalidAnswer(f"{self._field} cannot be mapped back from the other order of the models")
            given = self._confidence and not is_blank(row[self._confidence])
            confidence = self._number(index, self._confidence or "") if given else None
            answer = Answer({turned(one, turn): chance for one, chance in p.items()}, "recorded", confidence)
            return dict(checked_answers({self._field: question}, {self._field: answer})[self._field])
        except InvalidAnswer as error:
            return Unreadable(str(error))

    def _between(self, index: int, cell: Any) -> dict[str, float]:
        """A probability of yes, or a mean score, which is shared between the two levels around it."""
        question = self._wording.question
        lowest = int(question.type == "score")
        if question.type != "choice" and re.search(r"\d", as_text(cell)):
            place = self._number(index, self._verdict or "") - lowest
            if 0 <= place <= len(question.labels) - 1:
                below = min(math.floor(place), len(question.labels) - 2)
                return {question.labels[below]: below + 1 - place, question.labels[below + 1]: place - below}
        raise InvalidAnswer(f"{self._field} is {excerpt(cell)}, not {self._wording.choices}")

    def _number(self, index: int, column: str) -> float:
        try:
            return self._table.number(index, column) or 0.0
        except GbError:
            raise InvalidAnswer(f"{column} is {excerpt(self._table.rows[index][column])}, not a clear number") from None


def _word(cell: Any) -> str:
    """A cell without its case and outer spaces. Tools that save 1 as 1.0 do not change what it means."""
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", as_text(cell).strip().casefold())
