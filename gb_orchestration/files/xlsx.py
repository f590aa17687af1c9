"""Reading Excel workbooks."""

import zipfile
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
    filled_rows,
    find_header,
    name_cells,
)
from gb_orchestration.files.text import check_file, check_size, reading


def read_xlsx(path: Path, expect: Collection[str]) -> Records:
    """The records of the one visible sheet that has the most expected columns."""
    check_file(path)
    try:
        with reading(path), zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        with CalamineWorkbook.from_path(path) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = [book.get_sheet_by_name(name) for name in names]
    except (zipfile.BadZipFile, CalamineError) as error:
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


def _rows(sheet: CalamineSheet) -> Iterator[NumberedRow]:
    if sheet.start is not None:
        for number, cells in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1):
            yield number, [_json_value(cell) for cell in cells]


def _json_value(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, CellError):
        return cell.value
    return str(cell) if isinstance(cell, timedelta) else cell
