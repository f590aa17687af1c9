"""Finds a rate limit that nobody declared, from the requests that were refused."""

import math
from collections import deque

# These are tuned together, in simulations like those that the tests run. Rates are in requests a second.
FIRST_SHARE, LEAST_FIRST_RATE = 0.75, 2.6  # the first rate is this share of the last second's, which was a burst
# A fall takes this share off the rate. A slow run falls further, since it can afford few refusals.
FALL_AT_ONE_A_SECOND, FALL_EXPONENT = 0.109, -0.23
SETTLING_SECONDS = 0.1  # refusals this soon after a fall belong to the same overshoot
MEASURED_SECONDS, MEASURING_SLACK = 2.4, 2.2  # how far back what got through is counted, and the count's error
FAST = 100  # above this rate a run looks back less far: it has enough to count, and was slower before
# The gain is what each answer adds to the rate, and so also the share by which the rate grows in a second.
LEAST_GAIN, MOST_GAIN = 0.0004, 0.28
FIRST_STEP, LARGEST_STEP = 0.02, 0.053  # the gain as a share of the rate
# A fall keeps this much of the gain, and the rest comes back over this many answers or seconds, whichever is longer.
# So a slow run settles at one refusal in that many answers, and a fast one at one in that many seconds. Of two fast
# runs, the faster meets more of the refusals and gives way.
GAIN_KEPT, REGAIN_ANSWERS, REGAIN_SECONDS = 0.11, 42, 2.75
FIRST_PAUSE, SHORTEST_PAUSE, LONGEST_PAUSE = 0.65, 0.012, 5.0
# Refusals are chance if this many falls, to this share of the rate, leave them light among the latest requests.
FUTILE_CUTS, FUTILE_FALL, HEAVY_SHARE, SHARE_MEMORY = 14, 0.35, 0.35, 30


class Pace:
    """Unlimited until a refusal. Then each refusal lowers the rate and slows its climb, and each answer speeds it."""

    def __init__(self) -> None:
        self.rate = math.inf
        self.paused_until = -math.inf
        self._passed: deque[float] = deque(maxlen=4096)  # when each request that was not refused was sent
        self._gain = LEAST_GAIN
        self._cut_at = -math.inf
        self._pause = self._refused_share = 0.0
        self._light_cuts: list[float] = []  # the rate after each cut since refusals were last heavy
        self._refusals_are_chance = False

    def sent(self, now: float) -> None:
        """Count a request as passed, until it is refused."""
        self._passed.append(now)
        self._refused_share -= self._refused_share / SHARE_MEMORY

    def answered(self, sent_at: float) -> None:
        """Climb, ever faster while nothing is refused, so that room which another run leaves is soon taken up."""
        if sent_at > self._cut_at and self.rate < math.inf:
            regained = self._gain / math.pow(GAIN_KEPT, 1 / max(REGAIN_ANSWERS, REGAIN_SECONDS * self.rate))
            self._gain = min(regained, LARGEST_STEP * self.rate, MOST_GAIN)
            self.rate += self._gain

    def refused(self, sent_at: float, now: float, retry_after: float | None) -> None:
        """Fall and pause, once for all the requests that were in flight together."""
        if sent_at in self._passed:
            self._passed.remove(sent_at)
        self._refused_share += 1 / SHARE_MEMORY
        self._refusals_are_chance &= self._refused_share < HEAVY_SHARE
        if sent_at <= self._cut_at or self._refusals_are_chance:
            return
        if self.rate == math.inf:
            self.rate = max(LEAST_FIRST_RATE, FIRST_SHARE * self._latest_rate(sent_at))
            self._gain = FIRST_STEP * self.rate
            self._pause = max(FIRST_PAUSE, retry_after or 0)  # what the start used up has to come back
        elif self._passed_before(sent_at, sent_at - self._cut_at):
            if sent_at < self._cut_at + SETTLING_SECONDS:
                return
            self._fall(sent_at)
            self._pause = SHORTEST_PAUSE
        else:  # nothing gets through, so the others wait as long as this one
            self._pause = min(LONGEST_PAUSE, 2 * self._pause)
            if self._pause > FIRST_PAUSE:
                self._pause = max(self._pause, retry_after or 0)
        self._cut_at, self.paused_until = now, now + self._pause

    def _fall(self, sent_at: float) -> None:
        span = min(sent_at - self._cut_at, MEASURED_SECONDS, max(1.0, MEASURED_SECONDS * FAST / self.rate))
        got_through = (self._passed_before(sent_at, span) + MEASURING_SLACK) / span
        fall = FALL_AT_ONE_A_SECOND * math.pow(max(1, self.rate), FALL_EXPONENT)
        self.rate = min(self.rate * (1 - fall), got_through)
        self._gain = max(LEAST_GAIN, self._gain * GAIN_KEPT)
        self._light_cuts = [*self._light_cuts[-50:], self.rate] if self._refused_share < HEAVY_SHARE else []
        # Some gateways refuse a few requests at any rate. Slowing down for those would never end.
        if len(self._light_cuts) >= FUTILE_CUTS and self.rate < FUTILE_FALL * max(self._light_cuts):
            self._gain, self._refusals_are_chance, self._light_cuts = MOST_GAIN, True, []

    def _latest_rate(self, moment: float) -> float:
        """Over the last second or, where a start has doubled its way to a high rate, its last quarter."""
        in_a_quarter = self._passed_before(moment, 0.25)
        return max(self._passed_before(moment, 1.0), 4 * in_a_quarter if in_a_quarter >= FAST else 0)

    def _passed_before(self, moment: float, seconds: float) -> int:
        return sum(moment - seconds < sent_at < moment for sent_at in self._passed)
