"""Makes requests wait their turn, in the order in which they came."""

import asyncio
import math
import time
from collections import deque

from gb_orchestration.errors import GbError
from gb_orchestration.models.calls import CallError, Exchange
from gb_orchestration.models.traffic import Traffic, Turn


class Limiter:
    """Runs a traffic policy on the real clock. A stop ends every wait at once."""

    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._waiting: deque[tuple[asyncio.Future[Turn | None], int]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._stop: GbError | None = None
        self._stopped: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def acquire(self, size: int) -> Turn:
        """Wait until a request of at most `size` input tokens may go."""
        self.check_running()
        granted: asyncio.Future[Turn | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((granted, size))
        if len(self._waiting) == 1:
            self._admit()
        try:
            turn = await granted
        except asyncio.CancelledError:
            if not granted.cancelled() and (unused := granted.result()):
                self.release(unused, None, None)
            raise
        if turn is None:
            self.check_running()
        assert turn
        return turn

    def release(self, turn: Turn, exchange: Exchange | None, failure: CallError | None) -> None:
        """End a turn. With no exchange, nothing came of it."""
        self._traffic.end(turn, time.monotonic(), exchange, failure)
        self._admit()

    async def rest(self, seconds: float) -> None:
        """Sleep for at least this long, unless there is a stop."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0 and not self._stop:
            await asyncio.wait([self._stopped], timeout=max(left, 0.001))

    def stop(self, reason: GbError) -> None:
        """Send nothing more. The first reason stands."""
        if self._stop is None:
            self._stop = reason
            self._stopped.set_result(None)
        while self._waiting:
            if not (granted := self._waiting.popleft()[0]).done():
                granted.set_result(None)

    def check_running(self) -> None:
        """Raise the reason for the stop, if there has been one."""
        if self._stop:
            raise self._stop.with_traceback(None)

    def _admit(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self._waiting:
            granted, size = self._waiting[0]
            if not granted.done():
                now = time.monotonic()
                if (wait := self._traffic.opens_at(now) - now) > 0:
                    if wait < math.inf:  # the loop's timers count whole milliseconds
                        self._timer = asyncio.get_running_loop().call_later(max(wait, 0.001), self._admit)
                    return
                granted.set_result(self._traffic.start(size, now))
            self._waiting.popleft()
