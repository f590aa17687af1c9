"""Accounts that hold a spending cap across resumes, processes and hosts."""

from collections.abc import Iterable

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
        connection.execute(insert(connection, accounts).values(name=account, spent_usd=0).on_conflict_do_nothing())
        locked = sa.select(accounts.c.spent_usd).where(accounts.c.name == account).with_for_update()
        spent = connection.execute(locked).scalar_one()
        rivals = [one for one in live_leases(connection).values() if one != holder]
        connection.execute(holds.delete().where(holds.c.account == account, holds.c.holder.not_in(rivals)))
        others = connection.scalar(sa.select(sa.func.sum(holds.c.usd)).where(holds.c.account == account)) or 0.0
        left = cap - spent - others - in_flight - needed
        # Half of what is left stays free, so that near the cap one holder does not keep the others waiting.
        granted = in_flight if left < -ROUNDING_USD else in_flight + needed + min(spare, max(0.0, left) / 2)
        upsert(connection, holds, [{"account": account, "holder": holder, "usd": granted}])
    return granted, others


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


def charge(connection: sa.Connection, names: Iterable[str], holder: str, usd: float) -> None:
    """Move money from a holder's holds to what the accounts have spent."""
    for name in names:
        connection.execute(_CHARGE, {"charged": name, "amount": usd})
        connection.execute(_SHRINK, {"charged": name, "by": holder, "amount": usd})
