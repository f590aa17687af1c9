"""Attempts and outcomes: the trace, the cache and the resume journal."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import orjson
import sqlalchemy as sa

from gb_orchestration.store.database import Database, upsert
from gb_orchestration.store.schema import attempts, outcomes

_ROWS_AT_ONCE = 2000
_RESULT = ("key", "value", "model_version", "input_tokens", "output_tokens", "cost_usd", "seconds")


@dataclass(slots=True)
class Attempt:
    """One request and what came back. It succeeded if `error` is None; an unknown cost is None."""

    stage: str
    item: str
    key: str
    created_at: float
    seconds: float
    request: bytes
    response: bytes
    value: Any = None
    error: str | None = None
    model_version: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


@dataclass(slots=True)
class Outcome:
    """How one item of a judging ended. `attempts` are those made just now, so a reused answer has none."""

    stage: str
    item: str
    status: Literal["answered", "failed", "abstained"]
    key: str = ""
    value: Any = None
    reason: str | None = None
    model_version: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = 0.0
    seconds: float = 0.0
    attempts: list[Attempt] = field(default_factory=list)


def record(connection: sa.Connection, judging_id: int, made: Sequence[Attempt], ended: Sequence[Outcome]) -> None:
    """Store attempts, and replace the items' outcomes."""
    if made:
        connection.execute(attempts.insert(), [_row(attempts, judging_id, attempt) for attempt in made])
    latest = list({(outcome.stage, outcome.item): outcome for outcome in ended}.values())
    for start in range(0, len(latest), _ROWS_AT_ONCE):
        upsert(connection, outcomes, [_row(outcomes, judging_id, one) for one in latest[start : start + _ROWS_AT_ONCE]])


def answered(database: Database, judging_id: int, stage: str, items: Collection[str]) -> dict[str, Outcome]:
    """The answers that a judging already has for these items."""
    query = _outcomes(judging_id, stage).where(outcomes.c.item.in_(items), outcomes.c.status == "answered")
    with database.read() as connection:
        return {row.item: _outcome(row) for row in connection.execute(query)}


def cached(database: Database, keys: Collection[str]) -> dict[str, Outcome]:
    """The earliest successful attempt for each cache key, whichever run made it."""
    columns = (attempts.c[name] for name in ("stage", "item", *_RESULT))
    query = sa.select(*columns, sa.literal("answered").label("status"), attempts.c.error.label("reason"))
    query = query.where(attempts.c.key.in_(keys), attempts.c.error.is_(None))
    with database.read() as connection:
        return {row.key: _outcome(row) for row in connection.execute(query.order_by(attempts.c.id.desc()))}


def read_outcomes(database: Database, judging_id: int, stage: str) -> Iterator[Outcome]:
    """Every outcome of one stage."""
    with database.read() as connection:
        for row in connection.execute(_outcomes(judging_id, stage).execution_options(yield_per=5000)):
            yield _outcome(row)


def has_answers(database: Database, judging_id: int) -> bool:
    """Whether anything has been answered under a judging."""
    exists = sa.exists().where(outcomes.c.judging_id == judging_id, outcomes.c.status == "answered")
    with database.read() as connection:
        return bool(connection.scalar(sa.select(exists)))


def trace(database: Database, judging_id: int, stage: str, items: Collection[str]) -> dict[str, list[Attempt]]:
    """Each item's attempts in order. An answer that came from the cache shows the attempt that made it."""
    columns = [column for column in attempts.c if column.name not in ("id", "judging_id")]

    def read(*conditions: sa.ColumnElement[bool]) -> list[Attempt]:
        with database.read() as connection:
            rows = connection.execute(sa.select(*columns).where(*conditions).order_by(attempts.c.id)).mappings()
            return [Attempt(**{**row, "value": row["value"] and orjson.loads(row["value"])}) for row in rows]

    found: dict[str, list[Attempt]] = {item: [] for item in items}
    for attempt in read(attempts.c.judging_id == judging_id, attempts.c.item.in_(items), attempts.c.stage == stage):
        found[attempt.item].append(attempt)
    for item, outcome in answered(database, judging_id, stage, items).items():
        if outcome.key and all(attempt.error for attempt in found[item]):
            found[item] += read(attempts.c.key == outcome.key, attempts.c.error.is_(None))[:1]
    return found


def costs(database: Database, judging_id: int) -> tuple[float | None, float | None]:
    """What a judging's answers cost when made, and what it spent itself. None if any part is unknown."""

    def total(table: sa.Table) -> float | None:
        query = sa.select(sa.func.sum(table.c.cost_usd), sa.func.count() - sa.func.count(table.c.cost_usd))
        with database.read() as connection:
            usd, unknown = connection.execute(query.where(table.c.judging_id == judging_id)).one()
        return None if unknown else usd or 0.0

    return total(outcomes), total(attempts)


def _outcomes(judging_id: int, stage: str) -> sa.Select[*tuple[Any, ...]]:
    columns = (outcomes.c[name] for name in ("stage", "item", *_RESULT, "status", "reason"))
    return sa.select(*columns).where(outcomes.c.judging_id == judging_id, outcomes.c.stage == stage)


def _outcome(row: Sequence[Any]) -> Outcome:
    stage, item, key, value, version, input_tokens, output_tokens, cost, seconds, status, reason = row
    value = value and orjson.loads(value)
    return Outcome(stage, item, status, key, value, reason, version, input_tokens, output_tokens, cost, seconds)


_FIELDS = {table: [c.name for c in table.c if c.name not in ("id", "judging_id")] for table in (attempts, outcomes)}


def _row(table: sa.Table, judging_id: int, record: Attempt | Outcome) -> dict[str, Any]:
    row = {name: getattr(record, name) for name in _FIELDS[table]}
    row["judging_id"] = judging_id
    row["value"] = None if record.value is None else orjson.dumps(record.value)
    return row
