"""Snapshots: input records that never change, named by their SHA-256."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import sqlalchemy as sa

from gb_orchestration.store.database import Database, insert
from gb_orchestration.store.schema import metadata, runs

snapshot_records = sa.Table(
    "snapshot_records",
    metadata,
    sa.Column("snapshot", sa.Text, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("record", sa.LargeBinary, nullable=False),
)


def save_snapshot(database: Database, sha256: str, records: Iterable[bytes]) -> None:
    """Store all of a snapshot or none of it. One that is there already is left."""
    rows = ({"snapshot": sha256, "position": position, "record": record} for position, record in enumerate(records))
    with database.write() as connection:
        if connection.scalar(sa.select(sa.exists().where(snapshot_records.c.snapshot == sha256))):
            return
        while chunk := list(itertools.islice(rows, 500)):
            connection.execute(insert(connection, snapshot_records).on_conflict_do_nothing(), chunk)


def read_snapshot(database: Database, sha256: str) -> Iterator[bytes]:
    """A snapshot's records in order."""
    query = sa.select(snapshot_records.c.record).where(snapshot_records.c.snapshot == sha256).order_by("position")
    with database.read() as connection:
        yield from connection.scalars(query.execution_options(yield_per=500))


def extend_run(database: Database, name: str, manifest: dict[str, Any]) -> None:
    """Point a grading run at a snapshot that has responses which its last one lacked."""
    with database.write() as connection:
        connection.execute(runs.update().where(runs.c.kind == "grading", runs.c.name == name).values(manifest=manifest))
