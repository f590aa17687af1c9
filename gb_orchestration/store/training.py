"""Trained models, the datasets that they are asked, and what the sensors have seen."""

import itertools
import re
import time
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple

import orjson
import sqlalchemy as sa

from gb_orchestration.store.database import Database, insert, upsert
from gb_orchestration.store.schema import attempts, metadata, outcomes

trained_models = sa.Table(
    "trained_models",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("key", sa.Text, nullable=False, unique=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("registration", sa.JSON, nullable=False),
    sa.Column("stamp", sa.Text, nullable=False),
    sa.Column("replaced_by", sa.Integer),
    sa.Column("automatic", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)

training_datasets = sa.Table(
    "training_datasets",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("examples", sa.LargeBinary, nullable=False),
)

training_marks = sa.Table(
    "training_marks",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)

Automatic = Literal["new", "backlog", "done"]
Mark = Literal["source", "freshness"]


class Example(NamedTuple):
    """One row of a dataset."""

    question: str
    reference: str
    system: str = ""


@dataclass(frozen=True)
class Registration:
    """A model as its source describes it. Paths inside the project are relative to it.

    `origin` tells models of one source apart, and `profile` is how the model was reached when it was registered.
    """

    source: Literal["added", "folder", "gligabao"]
    origin: str
    dataset: str
    dataset_sha256: str
    hashed_at: Literal["training", "registration"]
    profile: dict[str, Any]
    profile_name: str | None = None
    path: str | None = None
    base_model: str | None = None
    baseline: str | None = None
    max_tokens: int | None = None


@dataclass(frozen=True)
class TrainedModel:
    """One set of weights. `key` is its partition key, and `stamp` is cheap evidence that its files are unchanged."""

    id: int
    key: str
    name: str
    registration: Registration
    stamp: str
    replaced_by: int | None
    automatic: Automatic
    created_at: float


def list_models(database: Database) -> list[TrainedModel]:
    """Every model, oldest first, with those that were replaced."""
    with database.read() as connection:
        return _models(connection)


def add_model(
    database: Database, name: str, registration: Registration, stamp: str = "", *, always: bool = False
) -> TrainedModel:
    """Register a model in place of the one from the same origin. Unless `always`, an equal one is kept instead."""
    with database.write() as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("LOCK TABLE trained_models IN EXCLUSIVE MODE")
        models = _models(connection)
        current = [model for model in models if model.replaced_by is None]
        earlier = next((model for model in current if model.registration.origin == registration.origin), None)
        if earlier and earlier.registration == registration and not always:
            connection.execute(trained_models.update().filter_by(id=earlier.id).values(stamp=stamp))
            return replace(earlier, stamp=stamp)
        name = earlier.name if earlier else _unused(name, "-", {model.name for model in current})
        slug = re.sub(r"[^A-Za-z0-9._-]+|\.{3,}", "-", name).lstrip("._-")[:56].rstrip(".")
        slug = f"model-{slug}" if slug.isdigit() else slug or "model"
        row = {
            "key": _unused(slug, ".v", {model.key for model in models}),
            "name": name,
            "registration": asdict(registration),
            "stamp": stamp,
            "automatic": "new",
            "created_at": time.time(),
        }
        new_id = connection.scalar(trained_models.insert().values(row).returning(trained_models.c.id))
        if earlier:
            connection.execute(trained_models.update().filter_by(id=earlier.id).values(replaced_by=new_id))
        return _models(connection)[-1]


def set_automatic(database: Database, models: Collection[TrainedModel], state: Automatic) -> None:
    """Record that the sensor owes these models no eval."""
    chosen = trained_models.c.id.in_([model.id for model in models])
    with database.write() as connection:
        connection.execute(trained_models.update().where(chosen).values(automatic=state))


def save_examples(database: Database, dataset_id: str, examples: Sequence[Example]) -> None:
    """Keep a dataset, so that its questions outlive its file."""
    row = {"id": dataset_id, "examples": orjson.dumps([tuple(example) for example in examples])}
    with database.write() as connection:
        connection.execute(insert(connection, training_datasets).values(row).on_conflict_do_nothing())


def load_examples(database: Database, dataset_id: str) -> list[Example]:
    """A kept dataset, or nothing."""
    with database.read() as connection:
        stored = connection.scalar(sa.select(training_datasets.c.examples).filter_by(id=dataset_id))
    return [Example(*row) for row in orjson.loads(stored or b"[]")]


def read_marks(database: Database, kind: Mark) -> dict[str, str]:
    """The sources that the sensor has listed once, or the dataset state that each run's check last showed."""
    with database.read() as connection:
        return {row.name: row.value for row in connection.execute(training_marks.select().filter_by(kind=kind))}


def write_mark(database: Database, kind: Mark, name: str, value: str = "") -> None:
    """Set one mark."""
    with database.write() as connection:
        upsert(connection, training_marks, [{"kind": kind, "name": name, "value": value}])


def stage_costs(database: Database, judging_id: int, stages: Collection[str]) -> tuple[float | None, float | None]:
    """What some stages' answers cost when made, and what the judging spent on them. None if any part is unknown."""

    def total(table: sa.Table) -> float | None:
        query = sa.select(sa.func.sum(table.c.cost_usd), sa.func.count() - sa.func.count(table.c.cost_usd))
        query = query.where(table.c.judging_id == judging_id, table.c.stage.in_(stages))
        with database.read() as connection:
            usd, unknown = connection.execute(query).one()
        return None if unknown else usd or 0.0

    return total(outcomes), total(attempts)


def clear_unjudged(database: Database, judging_id: int, judge_stage: str) -> None:
    """Empty a judging whose judge has not answered. The model's responses stay in the cache."""
    mine = outcomes.c.judging_id == judging_id
    judged = sa.exists().where(mine, outcomes.c.stage == judge_stage, outcomes.c.status == "answered")
    with database.write() as connection:
        if not connection.scalar(sa.select(judged)):
            connection.execute(outcomes.delete().where(mine))


def _models(connection: sa.Connection) -> list[TrainedModel]:
    rows = connection.execute(trained_models.select().order_by("id")).mappings()
    return [TrainedModel(**{**row, "registration": Registration(**row["registration"])}) for row in rows]


def _unused(name: str, joint: str, taken: Collection[str]) -> str:
    candidates = itertools.chain([name], (f"{name}{joint}{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)
