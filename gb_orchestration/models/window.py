"""Finds how many requests a server can have at once."""

import math

PROBE_SECONDS = 0.5
DOUBLING_SECONDS, LONGEST_GAP_SECONDS, MOST_UNANSWERED = 0.1, 0.015, 64
ENOUGH_FOR_A_QUICK_SERVER, QUICK_SECONDS = 48, 0.02
SWAMPED_SHARE, SHARE_MEMORY = 0.35, 40
GROWTH_DOUBLING_SECONDS = 0.25
CROWD = 10


class Window:
    """Grows with each answer, and shrinks when the server queues requests, drops them or fails on many."""

    def __init__(self, most: int, timeout: float) -> None:
        self.size = 1.0
        self.fastest = math.inf
        self._most = most
        self._timeout = timeout
        self._widens_at = -math.inf
        self._probing = True
        self._answered_at = self._cut_at = -math.inf
        self._step = 1.0
        self._failing_share = 0.0

    def opens_at(self, in_flight: int, now: float) -> float:
        """When one more may join those in flight: infinity if it must wait for one to end."""
        if in_flight + 1 <= self.size:
            return now
        if not self._probing or in_flight >= min(self._most, MOST_UNANSWERED):
            return math.inf
        return self._widens_at

    def sent(self, in_flight: int, now: float) -> None:
        """Count a request, which is now among those in flight."""
        # Failures are weighed against requests sent, because they often come back sooner than answers.
        self._failing_share -= self._failing_share / SHARE_MEMORY
        # The first goes alone: it shows a bad key, or a cost above the estimate, at the price of one. But a slow
        # model should not cost a round trip for each doubling, so the clock widens the window meanwhile. It counts
        # from the latest request, so that a stall of this process is not made up for in a burst.
        if self._probing:
            gap = min(LONGEST_GAP_SECONDS, DOUBLING_SECONDS * math.log2(1 + 1 / in_flight))
            self._widens_at = now + (PROBE_SECONDS if self._widens_at == -math.inf else gap)

    def replied(self, in_flight: int) -> None:
        """Hand over from the clock to the replies."""
        if self._probing:
            self._probing, self.size = False, float(in_flight)

    def answered(self, seconds: float, now: float) -> None:
        """Grow, unless that would only lengthen a queue, in the server or in this process."""
        self._answered_at = now
        self._step = min(1.0, self._step + 0.001)
        self.fastest = min(self.fastest, seconds)
        queued = (seconds - self.fastest) / self._timeout
        own_queue = self.size >= ENOUGH_FOR_A_QUICK_SERVER and self.fastest < QUICK_SECONDS and seconds < 0.5
        if queued > 0.4:
            self.size = max(1.0, self.size - 0.5)
        elif queued < 0.2 and not own_queue:
            self.size = min(self._most, self.size + self._step * self._growth())

    def _growth(self) -> float:
        """Doubling in every short round trip would overshoot a rate limit before its refusals came back."""
        if self.fastest < QUICK_SECONDS or self.fastest > 1 or self.size >= MOST_UNANSWERED:
            return 1.0
        return min(3.0, max(0.5, math.pow(2, self.fastest / GROWTH_DOUBLING_SECONDS) - 1))

    def failed(self, sent_at: float, now: float, in_flight: int) -> None:
        """Shrink after a timeout, or once server errors are too many to be chance."""
        if sent_at <= self._cut_at:
            return
        self._failing_share = min(1.0, self._failing_share + 1 / SHARE_MEMORY)
        timed_out = now - sent_at >= 0.99 * self._timeout
        if timed_out and self._answered_at < sent_at:
            if in_flight >= CROWD:  # it is swamped or it hangs, and one request alone will tell which
                self._cut(1.0, now)
        elif timed_out:
            self._cut(self.size / 2, now)
        elif self._failing_share > SWAMPED_SHARE:
            self._cut(0.7 * (in_flight if self._probing else min(self.size, in_flight)), now)
            self._step = 0.0

    def _cut(self, size: float, now: float) -> None:
        self.size, self._cut_at, self._probing = max(1.0, size), now, False
