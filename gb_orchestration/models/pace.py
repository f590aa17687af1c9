"""Finds a rate limit that nobody declared, from the requests that were refused."""

import math
from collections import deque

# These are tuned together in the simulation that the tests run.
FIRST_CUT, LEAST_CUT = 0.92, 0.93
FIRST_GAIN, GAIN_KEPT, LEAST_GAIN = 0.12, 0.15, 0.002
BOLD_GAIN, BOLD_SECONDS, BOLD_ANSWERS = 0.15, 8.0, 350.0
SHORTEST_SPAN, LONGEST_SPAN = 0.4, 1.15
FIRST_PAUSE, SHORTEST_PAUSE, LONGEST_PAUSE = 0.7, 0.03, 5.0
FUTILE_CUTS, FUTILE_FALL, HEAVY_SHARE, SHARE_MEMORY = 14, 0.35, 0.35, 30


class Pace:
    """Unlimited until a refusal. Then it falls to what got through, and climbs more gently after each fall."""

    def __init__(self) -> None:
        self.rate = math.inf
        self.paused_until = -math.inf
        self._passed: deque[float] = deque(maxlen=4096)  # when each request that was not refused was sent
        self._gain = FIRST_GAIN
        self._cut_at = -math.inf
        self._answers_since_cut = 0
        self._pause = self._refused_share = 0.0
        self._light_cuts: list[float] = []  # the rate after each cut since refusals were last heavy
        self._refusals_are_chance = False

    def sent(self, now: float) -> None:
        """Count a request as passed, until it is refused."""
        self._passed.append(now)
        self._refused_share -= self._refused_share / SHARE_MEMORY

    def answered(self, sent_at: float) -> None:
        """Climb: by `gain` for each answer, which is that share of the rate each second, and faster after a calm."""
        if sent_at > self._cut_at and self.rate < math.inf:
            self._answers_since_cut += 1
            calm = min((sent_at - self._cut_at) / BOLD_SECONDS, self._answers_since_cut / BOLD_ANSWERS)
            self.rate += min(self._gain + BOLD_GAIN * calm**3, self.rate / 16, 1)

    def refused(self, sent_at: float, now: float, retry_after: float | None) -> None:
        """Fall and pause, once for all the requests that were in flight together."""
        if sent_at in self._passed:
            self._passed.remove(sent_at)
        self._refused_share += 1 / SHARE_MEMORY
        self._refusals_are_chance &= self._refused_share < HEAVY_SHARE
        if sent_at <= self._cut_at or self._refusals_are_chance:
            return
        if self.rate == math.inf:
            self.rate = FIRST_CUT * max(2, self._passed_before(sent_at, 1.0))
            self._pause = max(FIRST_PAUSE, retry_after or 0)  # what the start used up has to come back
        elif self._passed_before(sent_at, sent_at - self._cut_at):
            self._fall(sent_at)
            self._pause = max(SHORTEST_PAUSE, 0.66 / self.rate)
        else:  # nothing gets through, so the others wait as long as this one
            self._pause = min(LONGEST_PAUSE, 2 * self._pause)
            if self._pause > FIRST_PAUSE:
                self._pause = max(self._pause, retry_after or 0)
        self._cut_at, self._answers_since_cut, self.paused_until = now, 0, now + self._pause

    def _fall(self, sent_at: float) -> None:
        span = min(sent_at - self._cut_at, max(LONGEST_SPAN, 4 / self.rate))
        self.rate *= LEAST_CUT
        if span > SHORTEST_SPAN:
            self.rate = min(self.rate, (self._passed_before(sent_at, span) + 0.5) / span)
            self._gain = max(LEAST_GAIN, self._gain * GAIN_KEPT)
        self._light_cuts = [*self._light_cuts[-50:], self.rate] if self._refused_share < HEAVY_SHARE else []
        # Some gateways refuse a few requests at any rate. Slowing down for those would never end.
        if len(self._light_cuts) >= FUTILE_CUTS and self.rate < FUTILE_FALL * max(self._light_cuts):
            self._gain, self._refusals_are_chance, self._light_cuts = 1.0, True, []

    def _passed_before(self, moment: float, seconds: float) -> int:
        return sum(moment - seconds < sent_at < moment for sent_at in self._passed)
