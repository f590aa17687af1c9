"""Which of a file's columns holds each field."""

import difflib
import shlex
from collections.abc import Collection, Sequence

from gb_orchestration.errors import GbError
from gb_orchestration.files.headers import name_key
from gb_orchestration.files.tables import Table

Mapping = Sequence[tuple[str, str]]

_OTHER_NAMES = {
    "task_id": ("id", "idx", "index", "questionid", "uid", "qid"),
    "prompt": ("instruction", "question", "query", "input", "problem"),
    "response": ("output", "completion", "answer", "prediction", "generation", "reply", "text"),
    "response_a": ("response1", "output1", "outputa", "answer1", "answera", "completiona", "a", "chosen"),
    "response_b": ("response2", "output2", "outputb", "answer2", "answerb", "completionb", "b", "rejected"),
    "reference": ("expected", "gold", "target", "groundtruth", "expectedoutput", "ideal"),
    "preference": ("winner", "label", "verdict", "choice", "result"),
}


def check_mapping(mapping: Mapping, fields: Collection[str], tables: Sequence[Table], joined: Collection[str]) -> None:
    """Refuse a `--column` that names no field or no column. Only the fields in `joined` may be repeated."""
    for index, (field, column) in enumerate(mapping):
        if field not in fields:
            raise GbError(
                f"--column {field}={column}: there is no field {field!r}. The fields are {', '.join(fields)}."
            )
        if not any(table.find(column) for table in tables):
            raise GbError(
                f"--column {field}={column}: there is no column {column!r}. {' '.join(map(_listing, tables))}"
            )
        for other, earlier in mapping[:index]:
            if other == field and field not in joined and any(one.find(column) and one.find(earlier) for one in tables):
                raise GbError(f"--column gives {field} twice, as {earlier} and as {column}. Keep one.")


def find_columns(table: Table, fields: Collection[str], mapping: Mapping) -> dict[str, list[str]]:
    """The columns of each field that the file has: those that `--column` names, or else the one of its own name."""
    found: dict[str, list[str]] = {}
    for field, name in mapping:
        if column := table.find(name):
            found.setdefault(field, []).append(column)
    # A column that serves as the id keeps its own meaning too, as in task_id=prompt.
    mapped = {column for field, columns in found.items() if field != "task_id" for column in columns}
    for field in fields:
        if field not in found and (column := table.find(field)) and column not in mapped:
            found[field] = [column]
    return found


def suggested_flags(table: Table, fields: Sequence[str], found: dict[str, list[str]]) -> list[str]:
    """A `--column` flag for each field that an unused column seems to hold."""
    used = {column for columns in found.values() for column in columns}
    free = {name_key(column): column for column in table.columns if column not in used}
    flags = []
    for field in fields:
        names = [name for name in _OTHER_NAMES.get(field, ()) if name in free]
        if not (field == "prompt" and {"instruction", "input"} <= {*names}):
            names = names[:1] or difflib.get_close_matches(name_key(field), free, n=1, cutoff=0.85)
        flags += [f"--column {shlex.quote(f'{field}={free.pop(name)}')}" for name in names]
    return flags


def missing_columns(table: Table, needed: Sequence[str], found: dict[str, list[str]], hint: str = "") -> GbError:
    """The error for a file that lacks some fields, with the flags that would probably mend it."""
    flags = suggested_flags(table, [*needed, *([] if "task_id" in (*found, *needed) else ["task_id"])], found)
    flags += [f"--column {field}=COLUMN" for field in needed if not any(f"{field}=" in flag for flag in flags)]
    return GbError(f"No column holds {' or '.join(needed)}. {_listing(table)} Try: {' '.join(flags)}{hint}")


def _listing(table: Table) -> str:
    return f"{table.path} has the columns: {', '.join(table.columns)}."
