"""The fake provider's rate limit: a bucket that holds one second of requests."""

import time


class Bucket:
    """Starts full. The rate is passed at each use, so that a test can change it midway."""

    def __init__(self):
        self._level = float("inf")
        self._filled_at = time.monotonic()

    def take(self, rate):
        """0 if a request may pass, else the seconds until one may."""
        now = time.monotonic()
        self._level = min(max(rate, 1), self._level + (now - self._filled_at) * rate)
        self._filled_at = now
        if self._level < 1:
            return (1 - self._level) / rate
        self._level -= 1
        return 0

    def headers(self, rate, path):
        """The limit as Anthropic or OpenAI reports it, by the minute."""
        limit, remaining, full_in = str(round(rate * 60)), str(int(self._level)), (max(rate, 1) - self._level) / rate
        if path == "/v1/messages":
            reset = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + full_in + 1))
            values = {"limit": limit, "remaining": remaining, "reset": reset}
            return {f"anthropic-ratelimit-requests-{name}": value for name, value in values.items()}
        values = {"limit": limit, "remaining": remaining, "reset": f"{round(full_in * 1000)}ms"}
        return {f"x-ratelimit-{name}-requests": value for name, value in values.items()}
