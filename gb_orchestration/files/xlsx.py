"""Reading Excel workbooks."""

import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from datetime import date, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from gb_orchestration.errors import GbError
from gb_orchestration.files.headers import (
    HEADER_SEARCH_ROWS,
    NumberedRow,
    Records,
    check_cells,
    filled_rows,
    find_header,
    name_cells,
)
from gb_orchestration.files.text import check_file, check_size, reading

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*+(?<!/)>(?!</)')
_SHARED_TEXT_USE = re.compile(rb'\bt="s"[^<>]*+>\s*<(?:\w+:)?v>(\d{1,9})<')
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*+><f>[^<]*+</f>(?:<v ?/>|<v></v>)?</c>')


def read_xlsx(path: Path, expect: Collection[str]) -> Records:
    """The records of the one visible sheet that has the most expected columns."""
    check_file(path)
    try:
        with reading(path), zipfile.ZipFile(path) as archive:
            _check_archive(path, archive)
        with CalamineWorkbook.from_path(path) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, CalamineError) as error:
        raise GbError(f"{path} cannot be read as a workbook ({error}). Save it as .xlsx, with no password.") from None
    found = []
    for sheet in sheets:
        if head := list(islice(filled_rows(_rows(sheet)), HEADER_SEARCH_ROWS)):
            found.append((sheet, *find_header(head, expect)))
    if not found:
        return Records([], [], [], "row")
    most = max(matches for _, _, matches in found)
    best = [(sheet, position) for sheet, position, matches in found if matches == most]
    if len(best) > 1:
        raise GbError(
            f"{path} has several sheets that could be the table: {', '.join(repr(sheet.name) for sheet, _ in best)}. "
            "Hide the others, or save each sheet as its own file."
        )
    sheet, position = best[0]
    return name_cells(path, islice(filled_rows(_rows(sheet)), position, None), "row")


def _check_archive(path: Path, archive: zipfile.ZipFile) -> None:
    """Refuse what calamine would read as empty, or would expand without bound: it fills each sheet's rectangle."""
    check_size(path, sum(member.file_size for member in archive.infolist()))
    shared = b"".join(archive.read(name) for name in archive.namelist() if name.lower().endswith("sharedstrings.xml"))
    text_sizes = dict(enumerate(map(len, re.split(rb"<(?:\w+:)?si\b", shared)[1:])))
    cells = size = 0
    for name in archive.namelist():
        if "worksheets/" not in name:
            continue
        xml = archive.read(name)
        if formula := _UNCALCULATED.search(xml):
            raise GbError(
                f"{path}, cell {formula[1].decode()}: a formula has no stored result. Open and save the file in a "
                "spreadsheet. If the cell is text that starts with =, export the table as CSV or JSONL instead."
            )
        letters, height = set(), 0
        for cell in _FILLED_CELL.finditer(xml):
            letters.add(cell[1])
            height = max(height, int(cell[2]))
        cells += height * max(map(_column_number, letters), default=0)
        size += sum(text_sizes.get(int(use[1]), 0) for use in _SHARED_TEXT_USE.finditer(xml))
        check_cells(path, cells)
        check_size(path, size)


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number


def _rows(sheet: CalamineSheet) -> Iterator[NumberedRow]:
    """Each row with its number. A cell merged down several rows belongs to each of them."""
    if sheet.start is None:
        return
    merged_until = {(top, left - sheet.start[1]): bottom for (top, left), (bottom, _) in sheet.merged_cell_ranges}
    carried: dict[int, tuple[int, Any]] = {}
    for index, cells in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True)):
        values = [_json_value(cell) for cell in cells]
        for column, value in enumerate(values if merged_until else ()):
            if (index, column) in merged_until:
                carried[column] = (merged_until[index, column], value)
            elif column in carried and index <= carried[column][0]:
                values[column] = carried[column][1]
        yield index + 1, values


def _json_value(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, CellError):
        return cell.value
    return str(cell) if isinstance(cell, timedelta) else cell
