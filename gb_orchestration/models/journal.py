"""Writes attempts and outcomes in groups, each before its caller goes on."""

import asyncio
from collections.abc import Sequence

from gb_orchestration.models.progress import Tally
from gb_orchestration.store.attempts import Attempt, Outcome, record
from gb_orchestration.store.database import Database
from gb_orchestration.store.spending import charge

GATHER_SECONDS = 0.003


class Journal:
    """A request keeps its slot until it is committed, so a kill loses only what was in flight."""

    def __init__(self, database: Database, judging_id: int, accounts: Sequence[str], holder: str, tally: Tally) -> None:
        self._database = database
        self._judging_id = judging_id
        self._accounts = accounts
        self._holder = holder
        self._tally = tally
        self._attempts: list[Attempt] = []
        self._outcomes: list[Outcome] = []
        self._usd = 0.0
        self._waiting: list[asyncio.Future[None]] = []

    async def write(self, attempts: Sequence[Attempt], outcomes: Sequence[Outcome], usd: float = 0.0) -> None:
        """Return once these, and the charge for them, are committed."""
        self._attempts += attempts
        self._outcomes += outcomes
        self._usd += usd
        count_spending(self._tally, attempts)
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_later(GATHER_SECONDS, self.flush)
        self._waiting.append(committed := loop.create_future())
        try:
            await committed
        except asyncio.CancelledError:
            self.flush()  # it is paid for, and its reservation is about to go
            raise

    def flush(self) -> None:
        """Commit what is waiting. After a failure it is kept for the next try."""
        waiting, self._waiting = self._waiting, []
        failure: Exception | None = None
        if self._attempts or self._outcomes:
            try:
                with self._database.write() as connection:
                    record(connection, self._judging_id, self._attempts, self._outcomes)
                    if self._usd:
                        charge(connection, self._accounts, self._holder, self._usd)
                self._attempts, self._outcomes, self._usd = [], [], 0.0
            except Exception as error:  # raised from a timer, it would leave every caller waiting
                failure = error
        for committed in waiting:
            if not committed.done():
                committed.set_exception(failure) if failure else committed.set_result(None)


def count_spending(tally: Tally, attempts: Sequence[Attempt]) -> None:
    """Add what attempts cost to the tally. One unknown cost makes the sum unknown."""
    for attempt in attempts:
        spent, cost = tally.spent_usd, attempt.cost_usd
        tally.spent_usd = None if spent is None or cost is None else spent + cost
