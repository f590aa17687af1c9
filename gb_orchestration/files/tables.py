"""Reading a table from any supported format."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.delimited import read_delimited
from gb_orchestration.files.headers import Records, is_blank, name_key
from gb_orchestration.files.json_tables import read_json, read_json_lines
from gb_orchestration.files.values import as_text, excerpt

TABLE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".xlsx")

_NUMBER = re.compile(r"([-+]?(?:[0-9]++[.,]?[0-9]*+|[.,][0-9]++))([eE][-+]?[0-9]+|\s*%)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")


@dataclass
class Table:
    """The rows of a file. Every row has every column, and knows the line that it came from."""

    path: Path
    columns: list[str]
    rows: list[dict[str, Any]] = field(repr=False)
    lines: list[int] = field(repr=False)
    unit: str = "line"
    decimal_comma: bool = False
    _marks: dict[str, set[str]] = field(default_factory=dict, init=False, repr=False, compare=False)

    def where(self, index: int) -> str:
        """A row's place for a message, such as "responses.csv, line 7"."""
        line = self.lines[index]
        shares_line = self.lines[max(index - 1, 0) : index + 2].count(line) > 1
        return f"{self.path}, {self.unit} {line}" + (f", item {index + 1}" if shares_line else "")

    def find(self, name: str) -> str | None:
        """The column called `name`, exactly or else ignoring case, spaces, hyphens and underscores."""
        if name in self.columns:
            return name
        key = name_key(name)
        matches = [column for column in self.columns if name_key(column) == key]
        if len(matches) > 1:
            raise GbError(
                f"{self.path}: the columns {' and '.join(map(excerpt, matches))} could each be {excerpt(name)}. "
                "Rename or remove one."
            )
        return matches[0] if matches else None

    def number(self, index: int, column: str) -> float | None:
        """A cell as a finite number, with a decimal point or comma; None if it is empty."""
        cell = self.rows[index][column]
        if is_blank(cell):
            return None
        text = as_text(cell).strip().replace("−", "-")
        if isinstance(cell, str) and (match := _MAYBE_THOUSANDS.fullmatch(text)) and self._ambiguous(match[1], column):
            raise GbError(
                f"{self.where(index)}, column {excerpt(column)}: {text} could be {text.replace(match[1], '')} or a "
                f"decimal. Write {text.replace(match[1], '')} or {text.replace(',', '.')}0."
            )
        if match := _NUMBER.fullmatch(text):
            exponent = "e-2" if text.endswith("%") else match[2] or ""
            if math.isfinite(number := float(match[1].replace(",", ".") + exponent)):
                return number
        raise GbError(
            f"{self.where(index)}, column {excerpt(column)}: {excerpt(cell)} is not a number. "
            "Write one such as 0.75, or leave the cell empty."
        )

    def _ambiguous(self, mark: str, column: str) -> bool:
        """Whether `mark` might separate thousands, going by the delimiter and the column's other numbers."""
        if column not in self._marks:
            texts = (as_text(row[column]).strip() for row in self.rows)
            clear = [text for text in texts if _NUMBER.fullmatch(text) and not _MAYBE_THOUSANDS.fullmatch(text)]
            self._marks[column] = {sign for sign in ".," if any(sign in text for text in clear)}
        if mark == "," and not self.decimal_comma:
            return True
        return (self._marks[column] or {"," if self.decimal_comma else "."}) != {mark}


def read_table(path: Path, expect: Collection[str] = ()) -> Table:
    """Read a table. `expect` names columns that it may have, which helps to find the header, delimiter and sheet."""
    return Table(path, **vars(_read(path, expect)))


def _read(path: Path, expect: Collection[str]) -> Records:
    match path.suffix.lower():
        case ".jsonl" | ".ndjson":
            return read_json_lines(path)
        case ".json":
            return read_json(path)
        case ".csv" | ".tsv":
            return read_delimited(path, expect)
        case ".parquet":
            from gb_orchestration.files.parquet import read_parquet

            return read_parquet(path)
        case ".xlsx":
            from gb_orchestration.files.xlsx import read_xlsx

            return read_xlsx(path, expect)
    raise GbError(f"{path} is not a table that can be read. Use a file ending in {', '.join(TABLE_SUFFIXES)}.")
