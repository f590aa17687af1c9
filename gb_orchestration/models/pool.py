"""Runs a stream of calls with few of them in memory."""

import asyncio
from collections.abc import Callable

from gb_orchestration.errors import GbError
from gb_orchestration.store.attempts import Outcome

Asking = asyncio.Task[Outcome]


class Pool:
    """A bounded set of running calls, which takes no more once one of them has raised."""

    def __init__(self, size: int, each: Callable[[Outcome], None]) -> None:
        self.stops: list[BaseException] = []
        self._each = each
        self._room = asyncio.Semaphore(size)
        self._running: set[Asking] = set()

    async def has_room(self) -> bool:
        """Wait for a place, which the caller then fills. False after a stop."""
        if not self.stops:
            await self._room.acquire()
        return not self.stops

    def add(self, task: Asking) -> None:
        """Fill a place."""
        self._running.add(task)
        task.add_done_callback(self._finished)

    def cancel(self) -> None:
        """Drop what is running."""
        for task in self._running:
            task.cancel()

    async def drain(self) -> None:
        """Requests in flight at a stop are paid for, so they are still waited for and recorded."""
        try:
            while self._running:
                await asyncio.wait(self._running)
        finally:
            self.cancel()
        if self.stops:
            raise self.stops[0]

    def _finished(self, task: Asking) -> None:
        self._running.discard(task)
        self._room.release()
        try:
            self._each(task.result())
        except BaseException as stop:
            self.stops.append(stop)
            if not isinstance(stop, GbError):  # no lane knows of it, so they would go on sending
                self.cancel()
