"""Gets a recorded batch to the provider at most once, and its results back."""

import asyncio
import importlib
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.models.assessment import Assessor
from gb_orchestration.models.calls import CallError, Fault
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.providers.batch_api import BatchApi, BatchRefused
from gb_orchestration.models.providers.http import Body
from gb_orchestration.store.batches import Batch, name_batch, settle_batch
from gb_orchestration.store.database import Database

T = TypeVar("T")
FIRST_POLL_SECONDS, LONGEST_POLL_SECONDS = 0.25, 60.0
MOST_FAILURES = 10
# A submission that was cut off may still be on its way into the provider's list.
ARRIVAL_SECONDS = 30.0
TRANSFER_TIMEOUTS = 10


def custom_id(token: str, key: str) -> str:
    """A request's id in a batch, in the 64 characters allowed."""
    return token[:16] + key[:48]


class Courier:
    """Talks to one profile's batch API."""

    def __init__(self, database: Database, profile: Profile, assessor: Assessor) -> None:
        self.api: BatchApi = importlib.import_module(f"{__package__}.providers.{profile.provider}_batch").connect(
            profile
        )
        self._database = database
        self._profile = profile
        self._assessor = assessor
        self._failed_submissions = 0

    async def submit(self, batch: Batch, lines: Sequence[bytes]) -> bool:
        """Send a batch once, and return whether it may have arrived."""
        try:
            name_batch(self._database, batch, await self._timed(self.api.submit(batch.token, lines)))
            self._failed_submissions = 0
            return True
        except CallError as error:
            self._failed_submissions += 1
            if not (uncertain := error.fault is Fault.OUTAGE):
                self._refund(batch)
            await self._wait_or_stop(error, self._failed_submissions, "take a batch")
            return uncertain

    async def fetch(self, batch: Batch) -> dict[str, Body] | None:
        """Wait for a batch's results. None, after a refund, if it never arrived."""
        try:
            if batch.remote_id:
                return await self._first_with_results(batch, [batch.remote_id])
            return await self._recover(batch)
        except BatchRefused:
            self._refund(batch)
            raise

    async def _recover(self, batch: Batch) -> dict[str, Body] | None:
        seek = partial(self.api.candidates, batch.token, len(batch.uncollected), batch.created_at)
        tried: set[str] = set()
        for wait in (0.0, ARRIVAL_SECONDS):
            await asyncio.sleep(wait)
            found = [one for one in await self._patiently(seek, "list its batches") if one not in tried]
            if (results := await self._first_with_results(batch, found)) is not None:
                return results
            tried.update(found)
        self._refund(batch)
        return None

    async def _first_with_results(self, batch: Batch, candidates: Sequence[str]) -> dict[str, Body] | None:
        wait, unended = FIRST_POLL_SECONDS, list(candidates)
        while unended:
            for remote_id in list(unended):
                results = await self._patiently(partial(self.api.results, remote_id), f"report on batch {remote_id}")
                if results is None:
                    continue
                if batch.remote_id or any(custom_id(batch.token, key) in results for key in batch.uncollected):
                    name_batch(self._database, batch, remote_id)
                    return results
                unended.remove(remote_id)
            await asyncio.sleep(wait)
            wait = min(LONGEST_POLL_SECONDS, 1.5 * wait)
        return None

    async def _patiently(self, ask: Callable[[], Awaitable[T]], purpose: str) -> T:
        failures = 0
        while True:
            try:
                return await self._timed(ask())
            except CallError as error:
                failures += 1
                await self._wait_or_stop(error, failures, purpose)

    async def _timed(self, work: Awaitable[T]) -> T:
        started = time.monotonic()
        try:
            async with asyncio.timeout(TRANSFER_TIMEOUTS * self._profile.timeout):
                return await work
        except TimeoutError:
            raise CallError(Fault.OUTAGE, f"no reply within {time.monotonic() - started:.0f} s") from None

    async def _wait_or_stop(self, error: CallError, failures: int, purpose: str) -> None:
        cause = (
            f"The provider of {self._profile.model} did not {purpose}: {self._assessor.storable(error).rstrip('.')}."
        )
        if error.fault in (Fault.SETUP, Fault.REJECTED):
            raise GbError(f"{cause} Check the key, which must be the one that submitted it, and the profile's `batch`.")
        wait = max(error.retry_after or 0, min(LONGEST_POLL_SECONDS, FIRST_POLL_SECONDS * 2**failures))
        if error.fault is Fault.QUOTA or failures >= MOST_FAILURES or wait > 2 * LONGEST_POLL_SECONDS:
            raise Incomplete(f"{cause} What was submitted is kept; run the same command later.")
        await asyncio.sleep(wait)

    def _refund(self, batch: Batch) -> None:
        settle_batch(self._database, batch, dict.fromkeys(batch.uncollected, 0.0))
