"""Finding the header of a sheet or a delimited file, and naming the cells below it."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.formulas import unescape_formula
from gb_orchestration.files.limits import MAX_CELLS
from gb_orchestration.files.values import as_text, excerpt, flaw

HEADER_SEARCH_ROWS = 30

NumberedRow = tuple[int, list[Any]]


@dataclass
class Records:
    """What the reader of one format found."""

    columns: list[str]
    rows: list[dict[str, Any]] = field(repr=False)
    lines: list[int] = field(repr=False)
    unit: str = "line"  # what `lines` counts
    decimal_comma: bool = False  # semicolons between the cells suggest it


def name_key(name: str) -> str:
    """A column's name without its case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", name).casefold()


def is_blank(cell: Any) -> bool:
    """Whether a cell shows nothing."""
    return cell is None or (isinstance(cell, str) and (not cell or cell.isspace()))


def filled_rows(rows: Iterable[NumberedRow]) -> Iterator[NumberedRow]:
    """The rows that show something."""
    return (row for row in rows if not all(map(is_blank, row[1])))


def check_cells(path: Path, count: int) -> None:
    """Refuse a table with too many cells."""
    if count > MAX_CELLS:
        raise GbError(f"{path} has more than the limit of {MAX_CELLS:,} cells (rows times columns). Split it.")


def check_names(names: Sequence[str], where: str) -> None:
    """Refuse column names that repeat or cannot be stored."""
    seen = set()
    for name in names:
        if problem := flaw(name):
            raise GbError(f"{where}: {problem}")
        if name in seen:
            raise GbError(f"{where}: two columns are named {excerpt(name)}. Rename or remove one.")
        seen.add(name)


def find_header(head: Sequence[NumberedRow], expect: Collection[str]) -> tuple[int, int]:
    """The header's position among a file's first filled rows, and how many expected names it has."""
    wanted = {name_key(name) for name in expect}
    shown = [[as_text(cell) for cell in cells if not is_blank(cell)] for _, cells in head]
    first = next((position for position, cells in enumerate(shown) if len(cells) > 1), 0)  # a title fills one cell
    best, most, widest_above = first, 0, 0
    for position, cells in enumerate(shown[first:], first):
        matches = len(wanted & {name_key(cell) for cell in cells if len(cell) < 200})
        # Under a full row, a match is more likely a value, such as "model", than a name.
        if matches > most and (widest_above <= 1 or (matches > 1 and widest_above < max(len(cells), 3))):
            best, most = position, matches
        widest_above = max(widest_above, len(cells))
    under_title = len(head) > first + 1 and all(len(row) >= len(shown[first]) for _, row in head[first:])
    return (best if most or under_title else 0), most


def name_cells(path: Path, rows: Iterator[NumberedRow], unit: str, *, own_file: bool = False) -> Records:
    """Records from filled rows, of which the first is the header."""
    header_line, header = next(rows, (1, []))
    written = [unescape_formula(as_text(cell), own_file=own_file).strip().strip("\ufeff") for cell in header]
    names = [name or f"column {number}" for number, name in enumerate(written, 1)]
    check_names(names, f"{path}, {unit} {header_line}")
    width = len(names)
    needed = max((number for number, name in enumerate(written, 1) if name), default=0)
    records = Records(names, [], [], unit)
    for line, cells in rows:
        if len(cells) != width:
            if len(cells) < needed or not all(map(is_blank, cells[width:])):
                raise GbError(
                    f"{path}, {unit} {line}: the row has {len(cells)} cells, but the header on {unit} {header_line} "
                    f"has {width}. Give every row one cell for each column, and put double quotes around text "
                    "that holds the separator or a line break."
                )
            cells = (cells + [""] * width)[:width]
        if width > 1 and cells[1:] == header[1:] and as_text(cells[0]).strip('\ufeff"') == header[0]:
            continue  # joining two files repeats the header
        for position, cell in enumerate(cells):
            if problem := flaw(cell):
                raise GbError(f"{path}, {unit} {line}, column {excerpt(names[position])}: {problem}")
            if isinstance(cell, str) and cell[:1] == "'":
                cells[position] = unescape_formula(cell, own_file=own_file)
        records.rows.append(dict(zip(names, cells, strict=True)))
        records.lines.append(line)
        check_cells(path, width * len(records.rows))
    unnamed = [name for name, given in zip(names, written, strict=True) if not given]
    unused = {name for name in unnamed if all(is_blank(row[name]) for row in records.rows)}
    records.columns = [name for name in names if name not in unused]
    for name in unused:
        for row in records.rows:
            del row[name]
    return records
