"""How far a stage is, for a process that watches others do the work."""

import sqlalchemy as sa

from gb_orchestration.store.database import Database
from gb_orchestration.store.schema import outcomes


def count_answered(database: Database, judging_id: int, stage: str) -> int:
    """How many of a stage's items have an answer."""
    query = sa.select(sa.func.count()).select_from(outcomes)
    with database.read() as connection:
        return connection.execute(query.filter_by(judging_id=judging_id, stage=stage, status="answered")).scalar_one()
