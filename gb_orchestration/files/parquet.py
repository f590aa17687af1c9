"""Reading Parquet."""

import math
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from gb_orchestration.errors import GbError
from gb_orchestration.files.headers import Records, check_cells, check_names, is_blank
from gb_orchestration.files.text import check_file, check_size, reading
from gb_orchestration.files.values import flaw

_BATCH_ROWS = 64  # few, since a dictionary can repeat one long text in every row


def read_parquet(path: Path) -> Records:
    """The records of a Parquet file, as JSON values."""
    check_file(path)
    with reading(path), path.open("rb") as file:
        try:
            return _records(path, pq.ParquetFile(file))
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise GbError(f"{path} cannot be read as Parquet ({error}). Export it again.") from None


def _records(path: Path, source: pq.ParquetFile) -> Records:
    groups = [source.metadata.row_group(number) for number in range(source.num_row_groups)]
    check_size(path, sum(group.total_byte_size for group in groups))
    check_cells(path, sum(group.column(number).num_values for group in groups for number in range(group.num_columns)))
    records = Records([name.strip() for name in source.schema_arrow.names], [], [], "row")
    check_names(records.columns, str(path))
    number = size = 0
    for batch in source.iter_batches(_BATCH_ROWS, use_threads=False):
        columns = [_decoded(column) for column in batch.columns]
        size += sum(column.nbytes for column in columns)
        check_size(path, size)
        for cells in zip(*(column.to_pylist() for column in columns), strict=True):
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


def _decoded(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    if pa.types.is_timestamp(column.type):  # pyarrow imports pandas to convert nanoseconds
        return column.cast(pa.timestamp("us", column.type.tz), safe=False)
    return column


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
