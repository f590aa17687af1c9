"""Stores asset values, which are pandas frames, as Parquet. A large one may be given in parts."""

import uuid
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

import dagster as dg
from upath import UPath

from gb_orchestration.project import Project

if TYPE_CHECKING:
    import pandas as pd

TABLES = "gb_tables"
PART_ROWS = 20_000


class ParquetTables(dg.ConfigurableIOManager):
    """One file for each partition, under the project's `tables_url` or in the Dagster home."""

    def handle_output(self, context: dg.OutputContext, obj: "pd.DataFrame | Iterator[pd.DataFrame]") -> None:
        path = _path(context)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                _write(obj if isinstance(obj, Iterator) else iter([obj]), file)
            partial.rename(path)
        finally:
            partial.unlink(missing_ok=True)
        context.add_output_metadata({"path": dg.MetadataValue.path(str(path))})

    def load_input(self, context: dg.InputContext) -> "pd.DataFrame":
        import pandas as pd

        with _path(context).open("rb") as file:
            return pd.read_parquet(file)


def in_parts(frame: "pd.DataFrame") -> "Iterator[pd.DataFrame]":
    """A large frame as an output that is freed once written. Dagster keeps every output until its run ends."""
    for start in range(0, max(len(frame), 1), PART_ROWS):
        yield frame.iloc[start : start + PART_ROWS]


def _write(parts: "Iterator[pd.DataFrame]", file: IO[bytes]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(part, preserve_index=False) for part in parts)
    first = next(tables)
    with pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _path(context: dg.InputContext | dg.OutputContext) -> UPath:
    project = Project.current()
    folder = UPath(project.settings.tables_url or project.home / "tables")
    key = context.asset_partition_key.split("|")[::-1] if context.has_asset_partitions else ["all"]
    return folder.joinpath(*context.asset_key.path, *key[:-1], f"{key[-1]}.parquet")
