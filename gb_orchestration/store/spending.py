"""Accounts that hold a spending cap across resumes, processes and hosts."""

from collections.abc import Sequence

import sqlalchemy as sa

from gb_orchestration.store.database import Database, insert, upsert
from gb_orchestration.store.leases import live_leases
from gb_orchestration.store.schema import accounts, holds

ROUNDING_USD = 1e-12


def hold(
    database: Database, account: str, holder: str, cap: float, in_flight: float, needed: float, spare: float
) -> tuple[float, float]:
    """For the holder of a lease, set aside what is in flight and, if it fits, `needed` and some of `spare`.

    Returns the amount held, and how much other live holders have.
    """
    with database.write() as connection:
        spent, others = _spent_and_held(connection, account, holder)
        left = cap - spent - others - in_flight - needed
        # Half of what is left stays free, so that near the cap one holder does not keep the others waiting.
        granted = in_flight if left < -ROUNDING_USD else in_flight + needed + min(spare, max(0.0, left) / 2)
        upsert(connection, holds, [{"account": account, "holder": holder, "usd": granted}])
    return granted, others


def unclaimed(connection: sa.Connection, account: str, cap: float) -> float:
    """What is neither spent nor held. The account is locked until the transaction ends."""
    return cap - sum(_spent_and_held(connection, account, None))


def _spent_and_held(connection: sa.Connection, account: str, holder: str | None) -> tuple[float, float]:
    """Lock an account, and drop the holds of this holder and of the dead."""
    connection.execute(insert(connection, accounts).values(name=account, spent_usd=0).on_conflict_do_nothing())
    locked = sa.select(accounts.c.spent_usd).where(accounts.c.name == account).with_for_update()
    spent = connection.execute(locked).scalar_one()
    rivals = [one for one in live_leases(connection).values() if one != holder]
    connection.execute(holds.delete().where(holds.c.account == account, holds.c.holder.not_in(rivals)))
    return spent, connection.scalar(sa.select(sa.func.sum(holds.c.usd)).where(holds.c.account == account)) or 0.0


_CHARGE = (
    accounts.update()
    .where(accounts.c.name == sa.bindparam("charged"))
    .values(spent_usd=accounts.c.spent_usd + sa.bindparam("amount"))
)
_SHRINK = (
    holds.update()
    .where(holds.c.account == sa.bindparam("charged"), holds.c.holder == sa.bindparam("by"))
    .values(usd=holds.c.usd - sa.bindparam("amount"))
)


def spend(connection: sa.Connection, names: Sequence[str], usd: float) -> None:
    """Add to what the accounts have spent. A negative amount is a refund."""
    connection.execute(_CHARGE, [{"charged": name, "amount": usd} for name in names])


def charge(connection: sa.Connection, names: Sequence[str], holder: str, usd: float) -> None:
    """Move money from a holder's holds to what the accounts have spent."""
    spend(connection, names, usd)
    connection.execute(_SHRINK, [{"charged": name, "by": holder, "amount": usd} for name in names])
