"""Runs and their judgings. A judging is one (run, judge) partition of an eval."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import sqlalchemy as sa

from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.store.database import Database, StorageError, insert
from gb_orchestration.store.leases import Busy, lease, live_leases
from gb_orchestration.store.schema import judgings, runs

Kind = Literal["grading", "generation", "training", "knowledge"]
Status = Literal["pending", "running", "complete", "incomplete", "cancelled", "interrupted"]


@dataclass(frozen=True)
class Run:
    """What a run froze when it was made."""

    kind: Kind
    name: str
    manifest: dict[str, Any]
    created_at: float


@dataclass(frozen=True)
class Judging:
    """One run under one judge. `summary` holds `headline`, `counts` and `cost_usd` for lists, and `error`."""

    id: int
    kind: Kind
    run: str
    judge: str
    manifest: dict[str, Any]
    status: Status
    summary: dict[str, Any]
    dagster_run_id: str | None
    created_at: float
    updated_at: float


def add_run(database: Database, kind: Kind, name: str, manifest: dict[str, Any]) -> Run:
    """Create a run, or return the one that has the name already, with its own manifest."""
    with database.write() as connection:
        row = {"kind": kind, "name": name, "manifest": manifest, "created_at": time.time()}
        connection.execute(insert(connection, runs).values(row).on_conflict_do_nothing())
    return get_run(database, kind, name)


def list_runs(database: Database, kind: Kind | None = None, name: str | None = None) -> list[Run]:
    """Runs, oldest first."""
    query = runs.select().filter_by(**_given(kind=kind, name=name)).order_by(runs.c.created_at)
    with database.read() as connection:
        return [Run(**row) for row in connection.execute(query).mappings()]


def get_run(database: Database, kind: Kind, name: str) -> Run:
    """The run with this name."""
    for run in list_runs(database, kind, name):
        return run
    known = ", ".join(run.name for run in list_runs(database, kind)[-10:]) or "none yet"
    raise GbError(f"There is no {kind} run named {name!r}. The latest are: {known}.")


def add_judging(database: Database, kind: Kind, run: str, judge: str, manifest: dict[str, Any]) -> Judging:
    """Create a judging, or return the one that has the key already, with its own manifest."""
    now = time.time()
    row = {"kind": kind, "run": run, "judge": judge, "manifest": manifest, "status": "pending", "summary": {}}
    with database.write() as connection:
        statement = insert(connection, judgings).values(**row, created_at=now, updated_at=now)
        connection.execute(statement.on_conflict_do_nothing())
    return list_judgings(database, kind, run, judge)[0]


def list_judgings(
    database: Database,
    kind: Kind | None = None,
    run: str | None = None,
    judge: str | None = None,
    judging_id: int | None = None,
) -> list[Judging]:
    """Judgings, oldest first. One whose process has died is `interrupted`."""
    query = judgings.select().filter_by(**_given(kind=kind, run=run, judge=judge, id=judging_id)).order_by("id")
    with database.read() as connection:
        # Leases are read on both sides, so that one that starts or ends meanwhile does not look dead.
        held = set(live_leases(connection))
        found = [Judging(**row) for row in connection.execute(query).mappings()]
        held |= set(live_leases(connection))
    working = {name.split("/")[1] for name in held if name.startswith("judging/")}

    def is_tended(one: Judging) -> bool:
        return str(one.id) in working or coordinator_lease(one.dagster_run_id) in held

    return [
        replace(one, status="interrupted") if one.status == "running" and not is_tended(one) else one for one in found
    ]


def coordinator_lease(dagster_run_id: str | None) -> str:
    """The lease of the process that runs a Dagster run's steps, or hands them to workers and replaces any that die."""
    return f"coordinator/{dagster_run_id}"


def update_judging(database: Database, judging: Judging, **changes: Any) -> Judging:
    """Set any of `manifest`, `status`, `summary` and `dagster_run_id`."""
    changes["updated_at"] = time.time()
    with database.write() as connection:
        connection.execute(sa.update(judgings).where(judgings.c.id == judging.id).values(changes))
    return replace(judging, **changes)


@contextmanager
def working_on(database: Database, judging: Judging, dagster_run_id: str | None) -> Iterator[str]:
    """Hold a judging, mark it running and yield the holder. The block sets the final status; a stop is noted here."""
    what = f"Run {judging.run} under {judging.judge}"
    with lease(database, f"judging/{judging.id}/0", what) as holder:
        if _holders(database, judging) != {holder}:
            raise Busy(f"{what} is still running on workers, which are stopping. Try again in a few seconds.")
        summary = {name: value for name, value in judging.summary.items() if name != "error"}
        update_judging(database, judging, status="running", summary=summary, dagster_run_id=dagster_run_id)
        try:
            yield holder
        except BaseException as error:
            with suppress(StorageError):
                (latest,) = list_judgings(database, judging_id=judging.id)
                if isinstance(error, Exception):
                    update_judging(
                        database, latest, status="incomplete", summary=latest.summary | {"error": str(error)}
                    )
                else:
                    update_judging(database, latest, status="cancelled")
            raise


@contextmanager
def working_on_shard(database: Database, judging: Judging, owner: str, shard: int) -> Iterator[None]:
    """Hold a shard, numbered from 1, of the judging that `owner` holds."""
    what = f"Shard {shard} of run {judging.run} under {judging.judge}"
    # Here and in `working_on` the lease comes before the look, so a late shard and a new command cannot both miss it.
    with lease(database, f"judging/{judging.id}/{shard}", what):
        if owner not in _holders(database, judging):
            raise Incomplete(f"{what} was not asked, as the command that wanted it has ended.")
        yield


def _holders(database: Database, judging: Judging) -> set[str]:
    with database.read() as connection:
        return {holder for name, holder in live_leases(connection).items() if name.startswith(f"judging/{judging.id}/")}


def _given(**filters: object) -> dict[str, object]:
    return {name: value for name, value in filters.items() if value is not None}
