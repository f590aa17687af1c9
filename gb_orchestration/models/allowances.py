"""Limits that are declared, in the profile or in the provider's headers."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from gb_orchestration.models.calls import Usage
from gb_orchestration.models.profile import Profile

READ_EVERY_SECONDS = 0.05
TRANSIT_SECONDS = 0.1  # a header counts from when its request arrived, which is not known here
_HEADERS = {
    "x-ratelimit-{}-requests": "requests",
    "x-ratelimit-{}-tokens": "tokens",
    "x-ratelimit-{}-project-tokens": "tokens",
    "anthropic-ratelimit-requests-{}": "requests",
    "anthropic-ratelimit-input-tokens-{}": "input",
    "anthropic-ratelimit-output-tokens-{}": "output",
}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


@dataclass(slots=True)
class _Bucket:
    """Refills evenly. `clear_at` is when it is out of debt, and it saves up at most `depth` seconds."""

    unit: str
    per_second: float
    depth: float = 0.0
    clear_at: float = -math.inf


class Allowances:
    """Requests and tokens a minute. A request's tokens are told from its size, by what earlier ones used."""

    def __init__(self, profile: Profile) -> None:
        given = {"requests": profile.requests_per_minute, "tokens": profile.tokens_per_minute}
        self._buckets = {unit: _Bucket(unit, limit / 60, 0.01) for unit, limit in given.items() if limit}
        self._answered_size = 0.0
        self._used = {"tokens": 0.0, "input": 0.0, "output": 0.0}
        self._read_at = -math.inf

    def opens_at(self) -> float:
        """When every limit has room."""
        return max([bucket.clear_at for bucket in self._buckets.values()]) if self._buckets else -math.inf

    def take(self, size: int, now: float) -> None:
        """Count a request that is being sent."""
        for bucket in self._buckets.values():
            cost = self._cost(bucket.unit, 1, size)
            bucket.clear_at = max(bucket.clear_at, now - bucket.depth) + cost / bucket.per_second

    def used(self, size: int, usage: Usage) -> None:
        """Learn how many tokens a request of this size takes."""
        fresh = usage.input_tokens - usage.cache_read_tokens
        tokens = {"tokens": usage.input_tokens + usage.output_tokens, "input": fresh, "output": usage.output_tokens}
        self._answered_size = 0.98 * self._answered_size + size
        self._used = {unit: 0.98 * self._used[unit] + count for unit, count in tokens.items()}

    def read(self, headers: Mapping[str, str], sent_at: float, requests: int, size: int) -> None:
        """Believe a reply's headers, less the `requests` of total `size` that are not counted in them yet."""
        if sent_at < self._read_at + READ_EVERY_SECONDS:
            return
        self._read_at = sent_at
        for name, unit in _HEADERS.items():
            try:
                limit, remaining = float(headers[name.format("limit")]), float(headers[name.format("remaining")])
            except (KeyError, ValueError):
                continue
            if 0 <= remaining <= limit and 0 < limit < math.inf:
                reset = _seconds(headers.get(name.format("reset"), ""))
                per_second = max(limit / 60, (limit - remaining) / reset if reset else 0)
                spare = remaining - self._cost(unit, requests, size) - TRANSIT_SECONDS * limit / 60
                self._buckets[name] = _Bucket(
                    unit, per_second, limit / per_second, sent_at - max(-60, spare / per_second)
                )

    def _cost(self, unit: str, requests: int, size: int) -> float:
        if unit == "requests":
            return requests
        return size * self._used[unit] / self._answered_size if self._answered_size else size / 4


def _seconds(duration: str) -> float:
    """OpenAI's way to write a duration, such as `6m0s`. Anything else is 0."""
    return sum(float(count) * _SECONDS[unit] for count, unit in re.findall(r"(\d+(?:\.\d+)?)(ms|s|m|h)", duration[:40]))
