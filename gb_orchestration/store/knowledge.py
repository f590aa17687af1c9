"""The cases that knowledge evals froze, and every attempt at them. Rows are only ever added."""

from collections.abc import Collection, Mapping
from typing import Any

import orjson
import sqlalchemy as sa

from gb_orchestration.store.database import Database, insert
from gb_orchestration.store.schema import ROW_ID, metadata

knowledge_cases = sa.Table(
    "knowledge_cases",
    metadata,
    sa.Column("sha256", sa.Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

knowledge_results = sa.Table(
    "knowledge_results",
    metadata,
    sa.Column("id", ROW_ID, primary_key=True),
    sa.Column("judging_id", sa.Integer, nullable=False),
    sa.Column("case_sha256", sa.Text, nullable=False),
    sa.Column("result", sa.LargeBinary, nullable=False),
    sa.Column("evidence", sa.LargeBinary, nullable=False),
    sa.Index("knowledge_results_by_case", "judging_id", "case_sha256"),
)


def add_cases(database: Database, cases: Mapping[str, Any]) -> None:
    """Keep cases under their hashes."""
    rows = [{"sha256": sha256, "content": orjson.dumps(case)} for sha256, case in cases.items()]
    with database.write() as connection:
        connection.execute(insert(connection, knowledge_cases).on_conflict_do_nothing(), rows)


def read_cases(database: Database, hashes: Collection[str]) -> dict[str, Any]:
    """The cases with these hashes."""
    with database.read() as connection:
        rows = connection.execute(knowledge_cases.select().where(knowledge_cases.c.sha256.in_(hashes)))
        return {row.sha256: orjson.loads(row.content) for row in rows}


def add_result(database: Database, judging_id: int, case_sha256: str, result: object, evidence: object) -> None:
    """Keep how an attempt ended, and the graph and trajectories that show why."""
    row = {"result": orjson.dumps(result), "evidence": orjson.dumps(evidence)}
    with database.write() as connection:
        connection.execute(knowledge_results.insert(), {"judging_id": judging_id, "case_sha256": case_sha256, **row})


def read_results(database: Database, judging_id: int) -> list[Any]:
    """A judging's results, oldest first."""
    query = sa.select(knowledge_results.c.result).filter_by(judging_id=judging_id).order_by(knowledge_results.c.id)
    with database.read() as connection:
        return [orjson.loads(result) for result in connection.scalars(query)]


def read_evidence(database: Database, judging_id: int, case_sha256: str) -> list[tuple[Any, Any]]:
    """Each result of one case with its evidence, oldest first."""
    query = knowledge_results.select().filter_by(judging_id=judging_id, case_sha256=case_sha256).order_by("id")
    with database.read() as connection:
        return [(orjson.loads(row.result), orjson.loads(row.evidence)) for row in connection.execute(query)]
