"""People's labels, and the populations that they were drawn from. A key is the hash of what was labelled."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from gb_orchestration.store.database import Database, insert, upsert
from gb_orchestration.store.schema import metadata

labels = sa.Table(
    "labels",
    metadata,
    sa.Column("labeller", sa.Text, primary_key=True),
    sa.Column("key", sa.BigInteger, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)

label_populations = sa.Table(
    "label_populations",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("queued", sa.Boolean, nullable=False),
    sa.Column("changes", sa.Integer, nullable=False),
)

# Apart from the row above, which every label rewrites.
label_population_keys = sa.Table(
    "label_population_keys",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("packed", sa.LargeBinary, nullable=False),
)

declared_labels = sa.Table(
    "declared_labels",
    metadata,
    sa.Column("labeller", sa.Text, primary_key=True),
    sa.Column("key", sa.BigInteger, primary_key=True),
    sa.Column("population", sa.Text, primary_key=True),
)


@dataclass(frozen=True)
class Population:
    """What a run held when it was labelled. It is `queued` once its random slice has been handed out."""

    id: str
    queued: bool
    changes: int


def add_population(connection: sa.Connection, population: str, packed_keys: bytes) -> None:
    """Store a population, unless it is there."""
    row = insert(connection, label_populations).values(id=population, queued=False, changes=0)
    if connection.scalar(row.on_conflict_do_nothing().returning(label_populations.c.id)):
        connection.execute(label_population_keys.insert().values(id=population, packed=packed_keys))


def mark_queued(connection: sa.Connection, population: str) -> None:
    """Note that a population's random slice has been handed out."""
    connection.execute(_change(population).where(~label_populations.c.queued).values(queued=True))


def put_labels(
    connection: sa.Connection, population: str, labeller: str, values: Mapping[int, str], declared: Collection[int]
) -> None:
    """Store or replace one person's labels. `declared` are the keys said to be a random sample of the population."""
    upsert(connection, labels, [{"labeller": labeller, "key": key, "value": value} for key, value in values.items()])
    if declared:
        rows = [{"labeller": labeller, "key": key, "population": population} for key in declared]
        connection.execute(insert(connection, declared_labels).on_conflict_do_nothing(), rows)
    connection.execute(_change(population))


def delete_labels(connection: sa.Connection, population: str, labeller: str, keys: Collection[int]) -> int:
    """Remove one person's labels, and any claim that they were random. Returns how many there were."""
    stored = connection.scalars(sa.select(labels.c.key).where(labels.c.labeller == labeller))
    gone = [{"gone": key} for key in stored if key in keys]
    for table in (labels, declared_labels) if gone else ():
        connection.execute(
            table.delete().where(table.c.labeller == labeller, table.c.key == sa.bindparam("gone")), gone
        )
    connection.execute(_change(population))
    return len(gone)


def read_labels(database: Database) -> dict[str, dict[int, str]]:
    """Each labeller's values by key."""
    found: dict[str, dict[int, str]] = {}
    with database.read() as connection:
        for labeller, key, value in connection.execute(labels.select()):
            found.setdefault(labeller, {})[key] = value
    return dict(sorted(found.items()))


def list_labellers(database: Database) -> list[str]:
    """Everyone who has a label."""
    with database.read() as connection:
        return list(connection.scalars(sa.select(labels.c.labeller).distinct()))


def list_populations(database: Database) -> list[Population]:
    """Every population, without its keys."""
    with database.read() as connection:
        return [Population(*row) for row in connection.execute(label_populations.select().order_by("id"))]


def read_population(database: Database, population: str) -> bytes:
    """A population's keys, packed as they were given."""
    query = sa.select(label_population_keys.c.packed).where(label_population_keys.c.id == population)
    with database.read() as connection:
        return bytes(connection.execute(query).scalar_one())


def read_declared(database: Database, population: str) -> list[int]:
    """The keys that were declared a random sample of a population."""
    query = sa.select(declared_labels.c.key).where(declared_labels.c.population == population)
    with database.read() as connection:
        return list(connection.scalars(query))


def _change(population: str) -> sa.Update:
    table = label_populations
    return table.update().where(table.c.id == population).values(changes=table.c.changes + 1)
