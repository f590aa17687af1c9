"""Runs the traffic policy against model servers in simulated time."""

import heapq
import itertools
import math
import random
from collections import deque
from dataclasses import dataclass, field

from gb_orchestration.models.calls import CallError, Exchange, Fault, Usage
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.traffic import Traffic


def bucket(rate, burst):
    """Each limit is a function from the time to 0 if a request may pass, or else to the seconds until one may."""
    level, at = burst, 0.0

    def wait(now):
        nonlocal level, at
        level, at = min(burst, level + (now - at) * rate), now
        if level < 1:
            return (1 - level) / rate
        level -= 1
        return 0

    return wait


def fixed_window(rate, seconds=1, phase=0.0):
    window, count = None, 0

    def wait(now):
        nonlocal window, count
        if (current := (now + phase) // seconds) != window:
            window, count = current, 0
        count += 1
        return 0 if count <= rate * seconds else seconds - (now + phase) % seconds

    return wait


def sliding_window(rate, seconds=1):
    passed = deque()

    def wait(now):
        while passed and passed[0] <= now - seconds:
            passed.popleft()
        if len(passed) >= rate * seconds:
            return passed[0] + seconds - now
        passed.append(now)
        return 0

    return wait


LIMITS = {
    "small bucket": lambda rate, seed: bucket(rate, max(2, rate / 20)),
    "one-second bucket": lambda rate, seed: bucket(rate, rate),
    "fixed window": lambda rate, seed: fixed_window(rate, phase=random.Random(seed).random()),
    "sliding window": lambda rate, seed: sliding_window(rate),
}


def limited(wait, retry_after=False, latency=0.15, refusal_latency=0.003):
    """A server is a function from a request's arrival to the seconds it takes and its failure, if any."""

    def serve(now):
        if seconds := wait(now):
            return refusal_latency, CallError(Fault.THROTTLED, "429", None, math.ceil(seconds) if retry_after else None)
        return latency, None

    return serve


@dataclass
class Result:
    answered: list = field(default_factory=list)
    refused: int = 0
    failed: int = 0
    most_at_once: int = 0
    seconds: float = 0.0

    @property
    def refused_share(self):
        return self.refused / (self.refused + len(self.answered))


def share(kind, rate, runs, retry_after, seed):
    """A minute as in the benchmark: runs start up to 2 s apart, and each leaves when its part of the work is done."""
    starts = (0, 2 * random.Random(seed).random() ** 2)[:runs]
    serve = limited(LIMITS[kind](rate, seed), retry_after)
    return simulate(serve, starts=starts, items=math.ceil(62 * rate / runs), seed=seed, connecting=0.04)


def simulate(
    serve, seconds=60, starts=(0.0,), items=math.inf, seed=0, headers=lambda now: {}, connecting=0.0, **settings
):
    """Runs that begin at `starts` each want `items` answers, of 1,000 tokens each, from one server."""
    profile, chance = Profile(provider="openai", model="m", **settings), random.Random(seed)
    events, order, result = [], itertools.count(), Result()

    def at(time, action, *arguments):
        heapq.heappush(events, (time, next(order), action, arguments))

    class Run:
        def __init__(self):
            self.traffic, self.ready, self.in_flight, self.timer = Traffic(profile), items, 0, 0.0
            self.connecting = connecting

        def send(self, now, returned=0):
            self.ready += returned
            while self.ready and (opens_at := self.traffic.opens_at(now)) <= now:
                self.ready -= 1
                self.in_flight += 1
                result.most_at_once = max(result.most_at_once, self.in_flight)
                transit = chance.uniform(0.0005, 0.003) + self.connecting
                self.connecting = 0.0
                at(now + transit, self.arrive, self.traffic.start(3000, now))
            if self.ready and opens_at < math.inf and not now < self.timer <= opens_at + 0.001:
                self.timer = opens_at + chance.uniform(0, 0.001)
                at(self.timer, self.send)

        def arrive(self, now, turn):
            takes, failure = serve(now)
            if takes > profile.timeout:
                takes, failure = profile.timeout, CallError(Fault.OUTAGE, "timeout")
            exchange = Exchange(usage=None if failure else Usage(900, 100), headers=headers(now))
            at(now + takes, self.end, turn, exchange, failure)

        def end(self, now, turn, exchange, failure):
            self.in_flight -= 1
            self.traffic.end(turn, now, exchange, failure)
            result.seconds = now
            if failure:
                result.refused += failure.fault is Fault.THROTTLED
                result.failed += failure.fault is Fault.OUTAGE
                at(now + (failure.retry_after or 0.2 * (failure.fault is Fault.OUTAGE)), self.send, 1)
            else:
                result.answered.append(now)
            self.send(now)

    for start in starts:
        at(start, Run().send)
    while events and events[0][0] <= seconds:
        now, _, action, arguments = heapq.heappop(events)
        action(now, *arguments)
    return result
