"""The policy for when the next request may go. It has no clock of its own, so it also runs in simulated time."""

import math
from dataclasses import dataclass

from gb_orchestration.models.allowances import Allowances
from gb_orchestration.models.calls import CallError, Exchange, Fault
from gb_orchestration.models.pace import Pace
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.window import Window

TIMER_SLACK_SECONDS = 0.004
FAILURES_BEFORE_GAPS, GAP_SECONDS = 20, 0.05


@dataclass(slots=True)
class Turn:
    """One request's leave to go, with the count and size of all that were sent before it."""

    sent_at: float
    size: int
    requests_before: int
    size_before: int


class Traffic:
    """A request goes when the window, the pace and the declared limits all allow it."""

    def __init__(self, profile: Profile) -> None:
        self._window = Window(profile.concurrency, profile.timeout)
        self._pace = Pace()
        self._allowances = Allowances(profile)
        self._in_flight = self._requests = self._size = self._failures_in_a_row = 0
        self._next_at = -math.inf

    def opens_at(self, now: float) -> float:
        """When the next request may go: infinity if it must wait for one to end."""
        room_at = self._window.opens_at(self._in_flight, now)
        return max(room_at, self._next_at, self._pace.paused_until, self._allowances.opens_at())

    def start(self, size: int, now: float) -> Turn:
        """Count a request of at most `size` input tokens as sent."""
        turn = Turn(now, size, self._requests, self._size)
        self._in_flight += 1
        self._requests += 1
        self._size += size
        self._allowances.take(size, now)
        self._window.sent(self._in_flight, now)
        self._pace.sent(now)
        self._next_at = max(self._next_at, now - TIMER_SLACK_SECONDS) + self._gap()
        return turn

    def end(self, turn: Turn, now: float, exchange: Exchange | None, failure: CallError | None) -> None:
        """Learn from how a request ended. With no exchange, it was never sent or was dropped."""
        if exchange:
            self._learn(turn, now, failure)
            if exchange.usage:
                self._allowances.used(turn.size, exchange.usage)
            # Counting this request again leaves room for the next one.
            since = (self._requests - turn.requests_before, self._size - turn.size_before)
            self._allowances.read(exchange.headers, turn.sent_at, *since)
        self._in_flight -= 1

    def _learn(self, turn: Turn, now: float, failure: CallError | None) -> None:
        if failure and failure.fault is Fault.THROTTLED:
            self._window.replied(self._in_flight)
            self._pace.refused(turn.sent_at, now, failure.retry_after)
        elif failure and failure.fault is Fault.OUTAGE:
            self._failures_in_a_row += 1
            self._window.failed(turn.sent_at, now, self._in_flight)
        else:
            self._failures_in_a_row = 0
            self._window.replied(self._in_flight)
            self._window.answered(now - turn.sent_at, now)
            self._pace.answered(turn.sent_at)

    def _gap(self) -> float:
        if self._failures_in_a_row >= FAILURES_BEFORE_GAPS:
            return max(GAP_SECONDS, 1 / self._pace.rate)
        # Spread over a round trip, a growing window meets a limit gradually and not in one burst.
        spread = min(self._window.fastest, 0.25) / self._window.size if self._window.fastest < math.inf else 0.0
        return max(spread, 1 / self._pace.rate)


class Unpaced(Traffic):
    """For a model in this process, which only needs many calls at once so that it can batch them."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._most = profile.concurrency

    def opens_at(self, now: float) -> float:
        """Now, unless the profile's concurrency is reached."""
        return now if self._in_flight < self._most else math.inf
