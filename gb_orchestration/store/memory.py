"""The datasets that the built-in memory keeps when it is served. Each is one document."""

import sqlalchemy as sa

from gb_orchestration.store.database import Database, upsert
from gb_orchestration.store.schema import metadata

memory_datasets = sa.Table(
    "memory_datasets",
    metadata,
    sa.Column("user_id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)


def read_dataset(database: Database, user_id: str, name: str) -> bytes | None:
    """A dataset's JSON, if it exists."""
    with database.read() as connection:
        found = connection.execute(memory_datasets.select().filter_by(user_id=user_id, name=name)).first()
    return None if found is None else bytes(found.content)


def write_dataset(database: Database, user_id: str, name: str, content: bytes) -> None:
    """Create or replace a dataset."""
    with database.write() as connection:
        upsert(connection, memory_datasets, [{"user_id": user_id, "name": name, "content": content}])
