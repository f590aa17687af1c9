"""What a report writes and reads beside the answers: headlines, and many items' attempts at once."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import Judging
from gb_orchestration.store.schema import attempts, judgings, outcomes

HEADLINE_INPUTS = "headline_inputs"
_SHOWN = ("created_at", "seconds", "model_version", "cost_usd", "error", "request", "response")


def set_headline(database: Database, judging: Judging, headline: str, inputs: str | None) -> None:
    """Add a headline to a judging's summary, unless the judging has moved on. It does not count as an update."""
    unchanged = (judgings.c.id == judging.id, judgings.c.updated_at == judging.updated_at)
    summary = judging.summary | {"headline": headline, HEADLINE_INPUTS: inputs}
    with database.write() as connection:
        connection.execute(judgings.update().where(*unchanged).values(summary=summary))


def attempts_behind(
    database: Database, judging_id: int, stage: str, items: Collection[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each (item, attempt) in order. An answer that came from the cache has the attempt that made it."""
    shown = [attempts.c[name] for name in _SHOWN]
    own = sa.select(attempts.c.item, *shown).filter_by(judging_id=judging_id, stage=stage)
    earlier = attempts.alias()
    making = sa.select(sa.func.min(earlier.c.id)).where(earlier.c.key == outcomes.c.key, earlier.c.error.is_(None))
    cached = (
        sa.select(outcomes.c.item, *shown)
        .join_from(outcomes, attempts, attempts.c.id == making.correlate(outcomes).scalar_subquery())
        .where(outcomes.c.judging_id == judging_id, outcomes.c.stage == stage, outcomes.c.status == "answered")
    )
    with database.read() as connection:
        rows: list[Sequence[Any]] = list(connection.execute(own.where(attempts.c.item.in_(items)).order_by("id")))
        if reused := set(items) - {row[0] for row in rows if row[1 + _SHOWN.index("error")] is None}:
            rows += connection.execute(cached.where(outcomes.c.item.in_(reused)))
    return ((item, dict(zip(_SHOWN, values, strict=True))) for item, *values in rows)
