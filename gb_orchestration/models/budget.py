"""A spending cap: every request sets its worst cost aside before it is sent."""

import asyncio
from dataclasses import dataclass

from gb_orchestration.errors import Incomplete
from gb_orchestration.models.progress import dollars
from gb_orchestration.store.database import Database
from gb_orchestration.store.spending import hold

REQUESTS_PER_HOLD = 200
WAIT_SECONDS = 0.05


class CapReached(Incomplete):
    """The next request could pass the cap."""


@dataclass(frozen=True)
class Cap:
    """The most that an account may ever spend. `mend` tells the user how to go on."""

    account: str
    usd: float
    mend: str


class Budget:
    """This process's share of a cap, drawn from the database a block at a time."""

    def __init__(self, database: Database, cap: Cap, holder: str) -> None:
        self._database = database
        self._cap = cap
        self._holder = holder
        self._held = 0.0
        self._in_flight: list[float] = []
        self._reserved = 0.0
        self._turn = asyncio.Lock()

    async def reserve(self, usd: float) -> None:
        """Wait until `usd` fits under the cap, or raise if it never will."""
        async with self._turn:
            while self._reserved + usd > self._held:
                others = self._hold(self._reserved + usd * REQUESTS_PER_HOLD)
                if self._reserved + usd <= self._held:
                    break
                self._hold(self._reserved)  # hand back what is too little to use
                if not self._in_flight and others < 1e-12:
                    raise CapReached(
                        f"Stopped at the spending cap of {dollars(self._cap.usd)}; what was done is kept. "
                        f"{self._cap.mend}"
                    )
                await asyncio.sleep(WAIT_SECONDS)
            self._in_flight.append(usd)
            self._reserved += usd

    def settle(self, reserved: float, charged: float) -> None:
        """Replace a reservation by what the journal has charged."""
        self._in_flight.remove(reserved)
        self._reserved = self._reserved - reserved if self._in_flight else 0.0
        self._held -= charged

    def _hold(self, most: float) -> float:
        cap = self._cap
        self._held, others = hold(self._database, cap.account, self._holder, cap.usd, self._reserved, most)
        return others
