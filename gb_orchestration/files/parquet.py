"""Reading Parquet."""

import math
from datetime import UTC, date, time
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gb_orchestration.errors import GbError
from gb_orchestration.files.headers import Records, check_cells, check_names, is_blank
from gb_orchestration.files.text import check_file, check_size, reading
from gb_orchestration.files.values import flaw

_BATCH_ROWS = 4096


def read_parquet(path: Path) -> Records:
    """The records of a Parquet file, as JSON values."""
    check_file(path)
    with reading(path), path.open("rb") as file:
        try:
            _check_expansion(path, file)
            return _records(path, pq.ParquetFile(file))
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise GbError(f"{path} cannot be read as Parquet ({error}). Export it again.") from None


def _check_expansion(path: Path, file: BinaryIO) -> None:
    """Measure the content before expanding it: a dictionary can repeat one long text in every row."""
    metadata = pq.read_metadata(file)
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    leaves = range(metadata.num_columns)
    check_size(path, sum(group.total_byte_size for group in groups))
    check_cells(path, sum(group.column(leaf).num_values for group in groups for leaf in leaves))
    source = pq.ParquetFile(file, read_dictionary=[metadata.schema.column(leaf).path for leaf in leaves])
    size = 0
    for leaf in leaves:
        if metadata.schema.column(leaf).physical_type == "BYTE_ARRAY":
            for column in source.reader.read_all(column_indices=[leaf]).columns:
                size += sum(map(_text_bytes, column.chunks))
            check_size(path, size)


def _text_bytes(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if pa.types.is_nested(array.type) else int(array.nbytes)


def _records(path: Path, source: pq.ParquetFile) -> Records:
    records = Records([name.strip() for name in source.schema_arrow.names], [], [], "row")
    check_names(records.columns, str(path))
    number = 0
    for batch in source.iter_batches(_BATCH_ROWS, use_threads=False):
        for cells in zip(*map(_cells, batch.columns), strict=True):
            number += 1
            try:
                values = [_json_value(cell) for cell in cells]
            except UnicodeDecodeError:
                raise GbError(f"{path}, row {number}: a cell holds bytes that are not text. Drop its column.") from None
            if problem := flaw(values):
                raise GbError(f"{path}, row {number}: {problem}")
            if not all(map(is_blank, values)):
                records.rows.append(dict(zip(records.columns, values, strict=True)))
                records.lines.append(number)
    return records


def _cells(column: pa.Array) -> list[Any]:
    if not pa.types.is_timestamp(column.type):
        return list(column.to_pylist())
    # pyarrow would import pandas to convert nanoseconds or a time zone.
    zone = UTC if column.type.tz else None
    return [cell and cell.replace(tzinfo=zone) for cell in column.cast(pa.timestamp("us"), safe=False).to_pylist()]


def _json_value(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, list | tuple):
        return [_json_value(item) for item in value]
    if isinstance(value, dict):
        return {key: _json_value(item) for key, item in value.items()}
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return format(value, "f")
    return value.decode() if isinstance(value, bytes) else str(value)
