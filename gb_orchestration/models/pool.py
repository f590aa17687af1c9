"""Runs a stream of calls with few of them in memory."""

import asyncio
import math
from collections.abc import Callable
from typing import Generic, TypeVar

from gb_orchestration.errors import GbError
from gb_orchestration.store.attempts import Outcome

T = TypeVar("T")
Asking = asyncio.Task[Outcome]


class Pool(Generic[T]):
    """A set of running calls, which has no more room once one of them has raised."""

    def __init__(self, size: float = math.inf, each: Callable[[T], None] = lambda _: None) -> None:
        self.stops: list[BaseException] = []
        self.on_stop: Callable[[], object] = lambda: None
        self._size = size
        self._each = each
        self._freed = asyncio.Event()
        self._running: set[asyncio.Task[T]] = set()

    async def has_room(self) -> bool:
        """Wait for a place, which the caller then fills. False after a stop."""
        while len(self._running) >= self._size and not self.stops:
            self._freed.clear()
            await self._freed.wait()
        return not self.stops

    def add(self, task: asyncio.Task[T]) -> None:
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

    def _finished(self, task: asyncio.Task[T]) -> None:
        self._running.discard(task)
        self._freed.set()
        try:
            self._each(task.result())
        except BaseException as stop:
            self.stops.append(stop)
            self.on_stop()
            if not isinstance(stop, GbError):  # no lane knows of it, so they would go on sending
                self.cancel()
