"""Writing files so that a failure leaves the old one whole."""

import csv
import io
import math
import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import orjson

from gb_orchestration.errors import GbError
from gb_orchestration.files.formulas import escape_formula
from gb_orchestration.files.values import as_text

if TYPE_CHECKING:
    import pandas as pd

WRITTEN_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")
_ROWS_AT_ONCE = 2000


def check_writable(path: Path, suffixes: Collection[str] = ()) -> None:
    """Refuse, before any work is done, a path that cannot be written or has none of `suffixes`."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise GbError(f"Cannot write {path}: its name must end in one of {', '.join(suffixes)}.")
    with _writing(path):
        folder = Path(os.path.realpath(path)).parent
        if not folder.is_dir():
            raise GbError(f"Cannot write {path}: the folder {path.parent} does not exist. Create it first.")
        if path.exists() and not path.is_file():
            raise GbError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise GbError(f"Cannot write {path}: permission denied. Choose another path.")


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` with `data`, wholly or not at all."""
    with _replacing(path) as file:
        file.write(data)


def write_table(frame: "pd.DataFrame", path: Path) -> None:
    """Write a frame, without its index, in the format that the suffix names."""
    check_writable(path, WRITTEN_SUFFIXES)
    suffix = path.suffix.lower()
    with _replacing(path) as file:
        if suffix == ".parquet":
            _write_parquet(frame, file)
        elif suffix == ".jsonl":
            names = [str(name) for name in frame.columns]
            for row in _rows(frame):
                file.write(orjson.dumps(dict(zip(names, row, strict=True)), option=orjson.OPT_APPEND_NEWLINE))
        else:
            _write_delimited(frame, file, "\t" if suffix == ".tsv" else ",")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GbError(
            f"Cannot write {path}: {error.strerror or error}. Nothing was changed. Free some space or use another path."
        ) from None


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    check_writable(path)
    target = path.resolve()  # write through a link, and keep the link
    draft = target.with_name(f".gb-{secrets.token_hex(8)}.tmp")
    with _writing(path):
        try:
            with draft.open("xb") as file:
                with suppress(FileNotFoundError):
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _plain(value: Any) -> Any:
    """A cell as a JSON value, with every kind of missing as None."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    return _plain(value.tolist()) if hasattr(value, "tolist") else str(value)


def _cells(column: "pd.Series[Any]") -> list[Any]:
    return [None if gone else _plain(cell) for cell, gone in zip(column.tolist(), column.isna().tolist(), strict=True)]


def _rows(frame: "pd.DataFrame") -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        part = frame.iloc[start : start + _ROWS_AT_ONCE]
        yield from zip(*(_cells(column) for _, column in part.items()), strict=True)


def _write_delimited(frame: "pd.DataFrame", file: BinaryIO, delimiter: str) -> None:
    # Excel needs the byte-order mark to read UTF-8. Quoting all text keeps a spreadsheet that also splits
    # at semicolons or tabs from starting a cell, and so a formula, in the middle of one.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(escape_formula(str(name)) for name in frame.columns)
    for row in _rows(frame):
        writer.writerow([cell if type(cell) in (int, float) else escape_formula(as_text(cell)) for cell in row])
    text.detach()


def _write_parquet(frame: "pd.DataFrame", file: BinaryIO) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    arrays = []
    for _, column in frame.items():
        if column.dtype != object:
            arrays.append(pa.array(column, from_pandas=True))
            continue
        cells = _cells(column)
        kinds = {type(cell) for cell in cells if cell is not None}
        exact_as_floats = kinds == {int, float} and all(abs(cell or 0) <= 2**53 for cell in cells)
        if exact_as_floats or kinds in ({bool}, {int}, {float}):
            arrays.append(pa.array(cells))
        else:  # a Parquet column has one type, and JSON text holds any mixture without loss
            arrays.append(pa.array([None if cell is None else as_text(cell) for cell in cells], pa.large_string()))
    pq.write_table(pa.table(arrays, names=[str(name) for name in frame.columns]), file)
