"""Reading CSV and TSV."""

import codecs
import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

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

_QUOTED_CELL = re.compile(r'"(?:[^"]++|"")*+"')


class _Layout(NamedTuple):
    """One way to split a file. The best has the highest `fit`."""

    fit: tuple[int, ...]
    header_position: int
    dialect: dict[str, Any]


def read_delimited(path: Path, expect: Collection[str]) -> Records:
    """The records of a file separated by commas, semicolons, tabs or bars."""
    csv.field_size_limit(MAX_FILE_BYTES)  # the library's own limit is 128 KiB; ours is checked cell by cell
    delimiters = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    with open_text(path, newline="") as file:
        own_file = _is_own_file(path)
        layouts = [_layout(path, file, delimiter, expect) for delimiter in delimiters]
        _, header_position, dialect = max(layouts, key=lambda layout: layout.fit)
        if dialect["delimiter"] == "\t" and not own_file and _quotes_are_text(file):
            dialect["quoting"] = csv.QUOTE_NONE
        rows = islice(filled_rows(_rows(path, file, dialect)), header_position, None)
        records = name_cells(path, rows, "line", own_file=own_file)
    records.decimal_comma = dialect["delimiter"] == ";"
    return records


def _rows(path: Path, file: TextIO, dialect: dict[str, Any]) -> Iterator[NumberedRow]:
    """Each row, with the line on which it starts."""
    file.seek(0)
    reader = csv.reader(file, strict=True, **dialect)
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


def _layout(path: Path, file: TextIO, delimiter: str, expect: Collection[str]) -> _Layout:
    """How well a delimiter explains the first rows, and where it puts the header."""
    dialect: dict[str, Any] = {"delimiter": delimiter}
    head: list[NumberedRow] = []
    with suppress(GbError):  # if this is the right delimiter, the full read reports it
        head.extend(islice(filled_rows(_rows(path, file, dialect)), HEADER_SEARCH_ROWS))
    position, matches = find_header(head, expect)
    header = head[position][1] if head else []
    width = len(header)
    even_rows = sum(len(cells) == width for _, cells in head[position:]) if width > 1 else 0
    # A header typed as "a, b, c" makes the space part of the separator.
    dialect["skipinitialspace"] = width > 1 and all(name == " " + name.strip() for name in header[1:])
    return _Layout((matches, even_rows, -position, width), position, dialect)


def _quotes_are_text(file: TextIO) -> bool:
    """Whether this is plain TSV, with no quoting: each line is a row, and CSV's rules cannot explain its quotes."""
    file.seek(0)
    width = 0
    stray_quote = False
    for line in file:
        if line.isspace() or (not width and "\t" not in line):
            continue
        cells = line.rstrip("\r\n").split("\t")
        if width not in (0, len(cells)):
            return False
        for cell in cells:
            if cell.startswith('"'):
                if not _QUOTED_CELL.fullmatch(cell):
                    stray_quote = True
                elif not width or '""' in cell:  # only a writer that quotes does this
                    return False
        width = len(cells)
    return stray_quote


def _is_own_file(path: Path) -> bool:
    """Whether the file starts as `write_table` starts one. Spreadsheets do not quote a plain header."""
    with path.open("rb") as file:
        header = file.readline()
    return header.startswith(codecs.BOM_UTF8 + b'"') and header.endswith(b'"\r\n')
