"""The spending cap, for a memory that calls its models itself and reports the cost afterwards."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from gb_orchestration.memory.dataset import Json
from gb_orchestration.memory.trajectory import stage_totals
from gb_orchestration.models.budget import Budget, Cap, Reservation
from gb_orchestration.models.progress import Tally
from gb_orchestration.store.database import Database
from gb_orchestration.store.spending import charge

LEAST_USD = 1e-9
# What the cap counts for each token of a model with no price: as much as the dearest models ask.
UNPRICED_INPUT_USD, UNPRICED_OUTPUT_USD = 30e-6, 150e-6


class Meter:
    """Each call sets aside as much as the dearest so far, so only one that is dearer still can pass the cap."""

    def __init__(self, database: Database, cap: Cap, holder: str, tally: Tally) -> None:
        self._database = database
        self._account = cap.account
        self._holder = holder
        self._tally = tally
        self._budget = Budget(database, cap, holder)
        self._dearest = LEAST_USD

    @asynccontextmanager
    async def paying(self) -> AsyncIterator[list[Json]]:
        """Wait for room under the cap. The block adds its call's steps to the list, and they are charged."""
        steps: list[Json] = []
        async with Reservation([self._budget], self._dearest) as reservation:
            try:
                yield steps
            finally:
                reservation.charged = self._charge(steps)

    def _charge(self, steps: list[Json]) -> float:
        calls = [call for step in steps for call in stage_totals([step]).values()]
        owed = 0.0
        for call in calls:
            worst = call.input_tokens * UNPRICED_INPUT_USD + call.output_tokens * UNPRICED_OUTPUT_USD
            owed += (worst or self._dearest) if call.cost_usd is None else call.cost_usd
        spent, known = self._tally.spent_usd, all(call.cost_usd is not None for call in calls)
        self._tally.spent_usd = spent + owed if spent is not None and known else None
        self._dearest = max(self._dearest, owed)
        if owed > LEAST_USD:
            with self._database.write() as connection:
                charge(connection, [self._account], self._holder, owed)
        return owed
