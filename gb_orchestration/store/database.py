"""Opening the eval database, and its transactions."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.project import Project

REVISION = "0001"


class StorageError(Incomplete):
    """The database could not be reached or written."""


class Database:
    """SQLite or Postgres, migrated to this version's schema."""

    def __init__(self, url: str) -> None:
        self._engine = _connect(url)
        self._migrate()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection for queries."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except (sa.exc.IntegrityError, sa.exc.ProgrammingError):
            raise
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).strip().splitlines()[0]
            raise StorageError(
                f"The eval database at {self._engine.url} failed: {cause}. What was stored is kept. "
                "Mend that, and run the same command again."
            ) from error

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction."""
        with self.read() as connection, connection.begin():
            if connection.dialect.name == "sqlite":
                # A transaction that starts by reading cannot wait for the write lock later.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def _migrate(self) -> None:
        with self.read() as connection:
            found = _revision(connection)
        if found is not None and found > REVISION:
            raise GbError(
                f"The eval database at {self._engine.url} was written by a newer gb_orchestration "
                f"(format {found}; this one reads up to {REVISION}). It was left untouched. Upgrade to open it."
            )
        if found != REVISION:
            self._upgrade()

    def _upgrade(self) -> None:
        from alembic import command, config

        settings = config.Config()
        settings.set_main_option("script_location", str(Path(__file__).parent / "migrations").replace("%", "%%"))
        with self.read() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        with self.write() as connection:
            if connection.dialect.name == "postgresql":
                connection.exec_driver_sql("SELECT pg_advisory_xact_lock(7878)")  # workers may start together
            settings.attributes["connection"] = connection
            command.upgrade(settings, "head")


def open_database(project: Project) -> Database:
    """The project's database, created on first use."""
    project.prepare_home()
    return _opened(project.database_url)


def insert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert:
    """An insert that has `on_conflict_...`, which both dialects spell alike."""
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)  # type: ignore[return-value]


def upsert(connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert whole rows, replacing those with the same primary key."""
    if rows:
        connection.execute(_upsert_statement(connection, table), rows)


_upserts: dict[tuple[str, str], sqlite.Insert] = {}


def _upsert_statement(connection: sa.Connection, table: sa.Table) -> sqlite.Insert:
    name = (connection.dialect.name, table.name)
    if name not in _upserts:
        statement = insert(connection, table)
        replaced = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
        _upserts[name] = statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=replaced)
    return _upserts[name]


@functools.cache
def _opened(url: str) -> Database:
    return Database(url)


def _revision(connection: sa.Connection) -> str | None:
    # Dagster may share the database, and keeps its own revision in Alembic's default table.
    if not sa.inspect(connection).has_table("gb_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM gb_version").scalar()


def _connect(written: str) -> sa.Engine:
    try:
        url = sa.make_url(written)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unreadable")
    options: dict[str, Any] = {
        "json_serializer": lambda value: orjson.dumps(value).decode(),
        "json_deserializer": orjson.loads,
        "hide_parameters": True,
    }
    if url.get_backend_name() in ("postgresql", "postgres"):
        # dagster-postgres installs psycopg2, which is no longer SQLAlchemy's default.
        url = url.set(drivername="postgresql+psycopg2")
        return sa.create_engine(url, pool_pre_ping=True, connect_args={"connect_timeout": 10}, **options)
    if url.get_backend_name() != "sqlite":
        raise GbError(
            "The database URL must start with sqlite:/// or postgresql://. Mend it in resources/project.yaml."
        )
    engine = sa.create_engine(url, connect_args={"timeout": 60}, **options)
    # With WAL, a commit then survives a killed process without waiting for the disk.
    sa.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=NORMAL"))
    return engine
