"""Reading CSV and TSV."""

import codecs
import csv
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TextIO

from gb_orchestration.errors import GbError
from gb_orchestration.files.headers import (
    HEADER_SEARCH_ROWS,
    NumberedRow,
    Records,
    filled_rows,
    find_header,
    name_cells,
)
from gb_orchestration.files.limits import MAX_FILE_BYTES
from gb_orchestration.files.text import open_text


def read_delimited(path: Path, expect: Collection[str]) -> Records:
    """The records of a file separated by commas, semicolons, tabs or bars."""
    csv.field_size_limit(MAX_FILE_BYTES)  # the library's own limit is 128 KiB; ours is checked cell by cell
    delimiters = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    with open_text(path, newline="") as file:
        fits = {delimiter: _fit(path, file, delimiter, expect) for delimiter in delimiters}
        delimiter = max(fits, key=lambda candidate: fits[candidate][0])
        rows = islice(filled_rows(_rows(path, file, delimiter)), fits[delimiter][1], None)
        records = name_cells(path, rows, "line", own_file=_is_own_file(path))
    records.decimal_comma = delimiter == ";"
    return records


def _rows(path: Path, file: TextIO, delimiter: str) -> Iterator[NumberedRow]:
    """Each row, with the line on which it starts."""
    file.seek(0)
    reader = csv.reader(file, delimiter=delimiter, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise GbError(
            f"{path}, line {line}: a cell opens with a double quote that is not closed at the cell's end. "
            'Put the whole cell in double quotes, and write each quote inside it twice ("").'
        ) from None


def _fit(path: Path, file: TextIO, delimiter: str, expect: Collection[str]) -> tuple[tuple[int, ...], int]:
    """How well a delimiter explains the first rows, and where it puts the header."""
    head: list[NumberedRow] = []
    with suppress(GbError):  # if this is the right delimiter, the full read reports it
        head.extend(islice(filled_rows(_rows(path, file, delimiter)), HEADER_SEARCH_ROWS))
    position, matches = find_header(head, expect)
    width = len(head[position][1]) if head else 0
    even_rows = sum(len(cells) == width for _, cells in head[position:]) if width > 1 else 0
    return (matches, even_rows, -position, width), position


def _is_own_file(path: Path) -> bool:
    """Whether the file starts as `write_table` starts one. Spreadsheets do not quote a plain header."""
    with path.open("rb") as file:
        header = file.readline()
    return header.startswith(codecs.BOM_UTF8 + b'"') and header.endswith(b'"\r\n')
