"""Expiring leases, so that two processes never do the same work and a dead one blocks nobody."""

import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil
import sqlalchemy as sa

from gb_orchestration.errors import Incomplete
from gb_orchestration.store.database import Database, StorageError, insert
from gb_orchestration.store.schema import leases

LEASE_SECONDS = 30.0


class Busy(Incomplete):
    """Another live process holds the lease."""


@contextmanager
def lease(database: Database, name: str, what: str) -> Iterator[str]:
    """Hold `name` until the block ends, and yield the holder's id. `what` words the refusal."""
    process = psutil.Process()
    holder = f"{socket.gethostname()} {process.pid} {process.create_time():.0f} {uuid.uuid4().hex}"
    _take(database, name, holder, what)
    mine = (leases.c.name == name) & (leases.c.holder == holder)
    released, gone = threading.Event(), threading.Event()

    def renew() -> None:
        while not released.wait(LEASE_SECONDS / 6):
            with suppress(StorageError), database.write() as connection:
                connection.execute(leases.update().where(mine).values(expires_at=time.time() + LEASE_SECONDS))
        while not gone.wait(LEASE_SECONDS / 6):  # left behind, it would be in force for as long as this process lives
            release()

    def release() -> None:
        with suppress(StorageError):
            with database.write() as connection:
                connection.execute(leases.delete().where(mine))
            gone.set()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield holder
    finally:
        released.set()
        release()


def live_leases(connection: sa.Connection) -> dict[str, str]:
    """The holder of each lease that is still in force."""
    return {row.name: row.holder for row in connection.execute(leases.select()) if _alive(row.holder, row.expires_at)}


def _take(database: Database, name: str, holder: str, what: str) -> None:
    mine = {"holder": holder, "expires_at": time.time() + LEASE_SECONDS}
    with database.write() as connection:
        # The update changes nothing, but locks the row that is there and returns it.
        claim = insert(connection, leases).values(name=name, **mine)
        claim = claim.on_conflict_do_update(index_elements=["name"], set_={"name": name})
        found = connection.execute(claim.returning(leases.c.holder, leases.c.expires_at)).one()
        if found.holder != holder and _alive(found.holder, found.expires_at):
            host, pid, *_ = found.holder.split()
            raise Busy(f"{what} is already running (process {pid} on {host}). Wait for it to end, or stop it.")
        connection.execute(leases.update().where(leases.c.name == name).values(mine))


def _alive(holder: str, expires_at: float) -> bool:
    host, pid, started, _ = holder.split()
    if host != socket.gethostname():
        return expires_at > time.time()
    # On this host the process itself says more than the clock, which runs on while a laptop sleeps.
    try:
        process = psutil.Process(int(pid))
        same_process = abs(process.create_time() - float(started)) < 2
        return process.status() != psutil.STATUS_ZOMBIE and (same_process or expires_at > time.time())
    except psutil.NoSuchProcess:
        return False
