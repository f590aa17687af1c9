"""One file's rows as tasks, in whichever shape the file has."""

from collections.abc import Iterator
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.headers import is_blank
from gb_orchestration.files.tables import Table
from gb_orchestration.files.values import as_list, as_text, excerpt
from gb_orchestration.grading.chat_logs import as_prompt, read_turns, split_log
from gb_orchestration.grading.checking import read_checks
from gb_orchestration.grading.columns import Mapping, find_columns, missing_columns, suggested_flags
from gb_orchestration.grading.tasks import Response, Task

FIELDS = (
    *("task_id", "prompt", "messages", "criteria", "reference", "checks"),
    *("model", "response", "label", "model_a", "response_a", "model_b", "response_b"),
)
JOINED_FIELDS = ("prompt", "criteria")
_LONG_FIELDS = ("prompt", "messages", "criteria", "reference", "response", "response_a", "response_b")


def task_id(cell: Any) -> str:
    """An id as text. A whole number that pandas saved as 7.0 is 7."""
    return as_text(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


class Rows:
    """A table with its columns found. `default_model` names its responses where no column does."""

    def __init__(self, table: Table, mapping: Mapping, default_model: str = "", prompts_only: bool = False) -> None:
        if not table.rows:
            raise GbError(f"{table.path} has no rows.")
        self.table = table
        self._prompts_only = prompts_only
        self._default_model = default_model
        self.columns = find_columns(table, FIELDS, mapping)
        self.in_pairs = "response_a" in self.columns and "response_b" in self.columns
        if self.in_pairs:
            unused: tuple[str, ...] = ("model", "response", "label")
        else:
            unused = ("model_a", "response_a", "model_b", "response_b")
        self._lone_side = not self.in_pairs and bool({"response_a", "response_b"} & self.columns.keys())
        if "prompt" in self.columns and (self.in_pairs or "response" in self.columns):
            unused += ("messages",)
        self.columns = {field: columns for field, columns in self.columns.items() if field not in unused}
        self._first = {field: columns[0] for field, columns in self.columns.items()}
        self.has_ids = "task_id" in self.columns
        self.has_prompts = bool({"prompt", "messages"} & self.columns.keys())
        used = {column for field, columns in self.columns.items() if field != "label" for column in columns}
        self._carried = [column for column in table.columns if column not in used]

    def require(self, prompts: bool, responses: bool) -> None:
        """Refuse a file without the columns that it needs."""
        needed, hint = [], ""
        if prompts and not self.has_prompts:
            needed, hint = ["prompt"], ". If the prompts are in another file, name it with --tasks"
        if responses and not (self.in_pairs or {"response", "messages"} & self.columns.keys()):
            sides = [side for side in ("response_a", "response_b") if not self.table.find(side)]
            paired = self._lone_side or len(suggested_flags(self.table, sides, self.columns)) == 2
            needed += (sides or ["response"]) if paired else ["response"]
            hint += "" if paired else ". To have models write the responses, name their profiles with --model"
        if needed:
            raise missing_columns(self.table, needed, self.columns, hint and f"{hint}.")

    def tasks(self) -> Iterator[Task]:
        """A task for each row, with the row's own responses. Texts move out of the table, so are not held twice."""
        spellings: dict[str, int] = {}
        texts = {column for field in _LONG_FIELDS for column in self.columns.get(field, ())}
        emptied = dict.fromkeys(texts - {self._first.get("task_id"), self._first.get("label")})
        # Where each task has one row, a label such as A is something else, such as the right option.
        labels_are_sides = "label" in self._first and len({*self._ids()}) < len(self.table.rows)
        for index, row in enumerate(self.table.rows):
            task = Task(self._id(index, spellings), self._joined(row, "prompt").encode())
            logged = self._read_log(index, task) if "messages" in self._first else None
            for column in self.columns.get("criteria", ()):
                task.criteria += as_list(row[column])
            task.reference = _reference(self._cell(row, "reference"))
            if not is_blank(checks := self._cell(row, "checks")):
                task.checks = read_checks(checks, self.table.where(index))
            task.carried = {column: row[column] for column in self._carried}
            if self.in_pairs:
                sides = [(f"model_{side}", f"model-{side}", row[self._first[f"response_{side}"]]) for side in "ab"]
            elif "response" in self._first or logged is not None or not self._prompts_only:
                label = self.label(index) if labels_are_sides else ""
                model = f"model-{label.lower()}" if label in ("A", "B") else self._default_model
                sides = [("model", model, row[self._first["response"]] if "response" in self._first else logged)]
            else:
                sides = []
            task.responses = [self._response(index, *side) for side in sides]
            row.update(emptied)
            yield task

    def label(self, index: int) -> str:
        """A row's place among its task's responses, if it has a letter for one."""
        label = as_text(self._cell(self.table.rows[index], "label")).strip().upper()
        return label if len(label) == 1 and label.isalpha() else ""

    def ids_are_row_numbers(self) -> bool:
        """Whether each row has the id that it would get in a file without any."""
        return all(one == str(index) for index, one in enumerate(self._ids()))

    def _ids(self) -> Iterator[str]:
        for index, row in enumerate(self.table.rows):
            yield task_id(self._cell(row, "task_id") if self.has_ids else index)

    def _cell(self, row: dict[str, Any], field: str) -> Any:
        return row[self._first[field]] if field in self._first else None

    def _joined(self, row: dict[str, Any], field: str) -> str:
        return "\n\n".join(as_text(row[column]) for column in self.columns.get(field, ()) if not is_blank(row[column]))

    def _id(self, index: int, spellings: dict[str, int]) -> str:
        if not self.has_ids:
            return str(index)
        rows, column = self.table.rows, self._first["task_id"]
        if not (text := task_id(rows[index][column])):
            raise GbError(f"{self.table.where(index)}: {column} is empty. Give the row an id, or remove it.")
        earlier = spellings.setdefault(text, index)
        if isinstance(rows[earlier][column], str) != isinstance(rows[index][column], str):
            raise GbError(
                f"The id {excerpt(text)} is text in one row and a number in another: {self.table.where(earlier)} and "
                f"{self.table.where(index)}. Ids are compared as text, so write them alike or make them differ."
            )
        return text

    def _read_log(self, index: int, task: Task) -> str | None:
        turns = read_turns(self._cell(self.table.rows[index], "messages"), self.table.where(index))
        answered_apart = self.in_pairs or "response" in self._first or self._prompts_only
        asked, response = (turns, None) if answered_apart and turns[-1]["role"] != "assistant" else split_log(turns)
        if not task.prompt:
            task.prompt = as_prompt(asked)
            task.messages = asked if [turn["role"] for turn in asked] != ["user"] else None
        return response

    def _response(self, index: int, model_field: str, default_model: str, cell: Any) -> Response:
        model = as_text(self._cell(self.table.rows[index], model_field)).strip()
        if model_field in self._first and not model:
            raise GbError(f"{self.table.where(index)}: {self._first[model_field]} is empty. Name the model.")
        # A null says that the model gave nothing. A spreadsheet has no null, only empty text.
        missing = cell is None and self.table.path.suffix.lower() != ".xlsx"
        problem = "missing from the file" if missing else None
        return Response(model or default_model, as_text(cell).encode(), problem=problem)


def _reference(cell: Any) -> str | list[str] | None:
    if is_blank(cell):
        return None
    if isinstance(cell, list) and all(isinstance(one, str) for one in cell):
        return as_list(cell) or None
    return as_text(cell)
