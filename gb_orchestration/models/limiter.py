"""Decides when the next request may be sent."""

import asyncio
import time
from collections.abc import Mapping

from gb_orchestration.models.calls import CallError, Fault
from gb_orchestration.models.profile import Profile


class Limiter:
    """Bounds the requests in flight, and pauses when told to."""

    def __init__(self, profile: Profile) -> None:
        self._slots = asyncio.Semaphore(min(profile.concurrency, 64))
        self._paused_until = 0.0

    async def acquire(self, tokens: int) -> None:
        """Wait for a turn."""
        await self._slots.acquire()
        await asyncio.sleep(max(0.0, self._paused_until - time.monotonic()))

    def release(self, failure: CallError | None, headers: Mapping[str, str]) -> None:
        """End a turn."""
        if failure and failure.fault is Fault.THROTTLED:
            self._paused_until = time.monotonic() + (failure.retry_after or 1.0)
        self._slots.release()
