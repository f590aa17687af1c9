"""A spending cap: every request sets its worst cost aside before it is sent."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from gb_orchestration.errors import Incomplete
from gb_orchestration.models.progress import dollars
from gb_orchestration.store.database import Database, StorageError
from gb_orchestration.store.spending import hold

REQUESTS_PER_HOLD = 200
WAIT_SECONDS = 0.1


class CapReached(Incomplete):
    """The next request could pass the cap."""


@dataclass(frozen=True)
class Cap:
    """The most that an account may ever spend. `mend` tells the user how to go on."""

    account: str
    usd: float
    mend: str

    def reached(self, next_usd: float) -> CapReached:
        """The stop for a request that does not fit."""
        return CapReached(
            f"Stopped at the spending cap of {dollars(self.usd)}, as the next request could cost {dollars(next_usd)}; "
            f"what was done is kept. {self.mend}"
        )


class Budget:
    """This process's share of a cap, drawn from the database a block at a time."""

    def __init__(self, database: Database, cap: Cap, holder: str) -> None:
        self._database = database
        self._cap = cap
        self._holder = holder
        self._held = self._reserved = 0.0
        self._in_flight = 0
        self._turn = asyncio.Lock()
        self._settled = asyncio.Event()

    async def reserve(self, usd: float) -> None:
        """Wait until `usd` fits under the cap, or raise if it never will."""
        async with self._turn:
            while self._reserved + usd > self._held:
                others = self._hold(usd)
                if self._reserved + usd <= self._held:
                    break
                if not self._in_flight and others < 1e-12:
                    raise self._cap.reached(usd)
                self._settled.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(WAIT_SECONDS):  # `wait_for` can swallow a cancellation
                        await self._settled.wait()
            self._in_flight += 1
            self._reserved += usd

    def settle(self, reserved: float, charged: float) -> None:
        """Replace a reservation by what the journal has charged."""
        self._in_flight -= 1
        self._reserved = self._reserved - reserved if self._in_flight else 0.0
        self._held -= charged
        self._settled.set()

    def hand_back_if_idle(self) -> None:
        """Free the block, for which another engine may be waiting."""
        if self._held > 0 and not self._in_flight:
            with suppress(StorageError):  # the next request will report it
                self._hold(0.0)

    def _hold(self, usd: float) -> float:
        cap, spare = self._cap, usd * REQUESTS_PER_HOLD
        self._held, others = hold(self._database, cap.account, self._holder, cap.usd, self._reserved, usd, spare)
        return others


class Reservation:
    """One request's worst cost, set aside under every cap until the block ends, when `charged` replaces it."""

    def __init__(self, budgets: Sequence[Budget], usd: float) -> None:
        self.charged = 0.0
        self._budgets = budgets
        self._usd = usd
        self._reserved: list[Budget] = []

    async def __aenter__(self) -> Self:
        try:
            for budget in self._budgets:
                await budget.reserve(self._usd)
                self._reserved.append(budget)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        for budget in self._reserved:
            budget.settle(self._usd, self.charged)
