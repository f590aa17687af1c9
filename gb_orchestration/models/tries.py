"""The rules for asking an item again."""

import random

from gb_orchestration.models.assessment import Assessed
from gb_orchestration.models.calls import Call, Fault
from gb_orchestration.store.attempts import Attempt, Outcome

FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS = 0.25, 30.0
MOST_REFUSALS_WHILE_OTHERS_PASS = 20
_FEWER_ATTEMPTS = {Fault.REJECTED: 1, Fault.UNFINISHED: 2}


class Tries:
    """One item's attempts so far, and whether it gets another."""

    def __init__(self, call: Call, key: str, most: int) -> None:
        self.outcome = Outcome(call.stage, call.item, "failed", key)
        self.ended = False
        self.wait_seconds = 0.0
        self._most = most
        self._failures = self._passed_over = self._replies_seen = 0

    def add(self, assessed: Assessed, replies: int) -> None:
        """Take in an attempt. `replies` counts those that the provider has given to any item."""
        _conclude(self.outcome, assessed.attempt)
        failure = assessed.failure
        if failure is None:
            self.ended = True
            return
        self.wait_seconds = failure.retry_after or 0.0
        if failure.fault is Fault.THROTTLED:
            # A request that is too large for a token limit is refused for ever, while the rest get through.
            self._passed_over += replies > self._replies_seen
            self._replies_seen = replies
            self.ended = self._passed_over >= MOST_REFUSALS_WHILE_OTHERS_PASS
        elif failure.fault not in (Fault.QUOTA, Fault.SETUP):  # those are not the item's fault
            if failure.fault is Fault.OUTAGE:
                backoff = min(LONGEST_BACKOFF_SECONDS, FIRST_BACKOFF_SECONDS * 2**self._failures)
                self.wait_seconds = max(self.wait_seconds, backoff * random.uniform(0.5, 1))
            self._failures += 1
            self.ended = self._failures >= min(self._most, _FEWER_ATTEMPTS.get(failure.fault, self._most))


def _conclude(outcome: Outcome, attempt: Attempt) -> None:
    outcome.attempts.append(attempt)
    outcome.reason = attempt.error
    if attempt.error is None:
        outcome.status, outcome.value, outcome.model_version = "answered", attempt.value, attempt.model_version
        outcome.input_tokens, outcome.output_tokens = attempt.input_tokens, attempt.output_tokens
        outcome.cost_usd, outcome.seconds = attempt.cost_usd, attempt.seconds
