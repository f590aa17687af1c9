"""Batches at a provider. Each is recorded, and its worst cost counted as spent, before it is sent."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from gb_orchestration.store.attempts import Attempt, Outcome, record
from gb_orchestration.store.database import Database
from gb_orchestration.store.schema import metadata
from gb_orchestration.store.spending import ROUNDING_USD, spend, unclaimed

batches = sa.Table(
    "batches",
    metadata,
    sa.Column("token", sa.Text, primary_key=True),
    sa.Column("judging_id", sa.Integer, nullable=False),
    sa.Column("remote_id", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("accounts", sa.JSON, nullable=False),
    sa.Column("uncollected", sa.JSON, nullable=False),
)


@dataclass
class Batch:
    """`token` is our name for it. `uncollected` maps each request's cache key to its worst cost."""

    token: str
    judging_id: int
    remote_id: str | None
    created_at: float
    accounts: list[str]
    uncollected: dict[str, float]


def add_batch(
    database: Database, token: str, judging_id: int, worst_usd: Mapping[str, float], caps: Mapping[str, float]
) -> Batch | str:
    """Record a batch of the first requests that fit every account's cap. If none does, name the account."""
    with database.write() as connection:
        left, tightest = min((unclaimed(connection, account, cap), account) for account, cap in caps.items())
        fitting = {}
        for key, usd in worst_usd.items():
            left -= usd
            if usd and left < -ROUNDING_USD:
                break
            fitting[key] = usd
        if not fitting:
            return tightest
        batch = Batch(token, judging_id, None, time.time(), list(caps), fitting)
        connection.execute(batches.insert(), vars(batch))
        spend(connection, batch.accounts, sum(fitting.values()))
    return batch


def open_batches(database: Database, judging_id: int) -> list[Batch]:
    """A judging's batches that have not been collected in full, oldest first."""
    query = batches.select().where(batches.c.judging_id == judging_id).order_by(batches.c.created_at)
    with database.read() as connection:
        return [Batch(**row) for row in connection.execute(query).mappings()]


def name_batch(database: Database, batch: Batch, remote_id: str) -> None:
    """Record the provider's id for a batch."""
    with database.write() as connection:
        connection.execute(batches.update().where(batches.c.token == batch.token).values(remote_id=remote_id))
    batch.remote_id = remote_id


def settle_batch(
    database: Database,
    batch: Batch,
    charged_usd: Mapping[str, float],
    made: Sequence[Attempt] = (),
    ended: Sequence[Outcome] = (),
) -> None:
    """In one step, store what came of some requests, and replace their worst cost by what they are charged."""
    mine = batches.c.token == batch.token
    with database.write() as connection:
        stored = connection.scalar(sa.select(batches.c.uncollected).where(mine).with_for_update()) or {}
        record(connection, batch.judging_id, made, ended)
        spend(connection, batch.accounts, sum(usd - stored[key] for key, usd in charged_usd.items() if key in stored))
        rest = {key: usd for key, usd in stored.items() if key not in charged_usd}
        connection.execute((batches.update().values(uncollected=rest) if rest else batches.delete()).where(mine))
