"""Tells a failure of one item from a provider that cannot be used, which stops the run."""

import math

from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.models.calls import CallError, Fault
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.window import CROWD
from gb_orchestration.store.attempts import Attempt

LONGEST_RETRY_AFTER_SECONDS = 120
# A provider that has answered before gets time to restart, or for a limit per minute to lift.
FIRST_PATIENCE_SECONDS, OUTAGE_PATIENCE_SECONDS, REFUSAL_PATIENCE_SECONDS = 10.0, 30.0, 70.0
MOST_UNREADABLE_ITEMS = 20  # with no answer at all, so many point to the model and not to the items


class Health:
    """What a profile's attempts so far say about its provider.

    `unproven` means that no answer is stored from before. Otherwise the items that are left may all be bad ones.
    """

    def __init__(self, profile: Profile, unproven: bool = False) -> None:
        self.replies = 0
        self._profile = profile
        self._unproven = unproven
        self._unreadable: set[str] = set()
        self._failing: set[str] = set()
        self._failing_since = self._crowd_failed_at = self._refused_since = math.inf
        self._outage: Incomplete | None = None

    def note(self, attempt: Attempt, failure: CallError | None) -> GbError | None:
        """Take in an attempt, and return the reason to stop, if it is one."""
        if failure is None or failure.fault in (Fault.INVALID, Fault.UNFINISHED, Fault.REJECTED):
            self.replies += 1
            self._failing.clear()
            self._failing_since = self._crowd_failed_at = self._refused_since = math.inf
            self._outage = None
            return self._replied(attempt, failure)
        if failure.fault is Fault.SETUP:
            return GbError(f"{self._profile.model} cannot be called: {attempt.error}")
        if failure.fault is Fault.QUOTA or (failure.retry_after or 0) > LONGEST_RETRY_AFTER_SECONDS:
            return _later(f"The quota for {self._profile.model} is spent", attempt)
        return self._refused(attempt) if failure.fault is Fault.THROTTLED else self._failed(attempt)

    def check_fit_for_new_items(self) -> None:
        """Raise during an outage. Items already tried use up their attempts, since the fault may be theirs."""
        if self._outage:
            raise self._outage

    def _replied(self, attempt: Attempt, failure: CallError | None) -> GbError | None:
        if failure is None:
            self._unproven = False
        elif self._unproven and failure.fault is Fault.INVALID:
            self._unreadable.add(attempt.key)
            if len(self._unreadable) >= MOST_UNREADABLE_ITEMS:
                return GbError(
                    f"{self._profile.model} has answered nothing, and its replies to {len(self._unreadable)} items "
                    f"could not be used. The last: {str(attempt.error).rstrip('.')}. "
                    "Check the model and the mode in its profile."
                )
        return None

    def _refused(self, attempt: Attempt) -> Incomplete | None:
        self._refused_since = min(self._refused_since, attempt.created_at)
        seconds = attempt.created_at - self._refused_since
        if seconds < (REFUSAL_PATIENCE_SECONDS if self.replies else FIRST_PATIENCE_SECONDS):
            return None
        return _later(f"{self._profile.model} has refused every request for {seconds:.0f} s", attempt)

    def _failed(self, attempt: Attempt) -> Incomplete | None:
        now = attempt.created_at + attempt.seconds
        self._failing.add(attempt.key)
        self._failing_since = min(self._failing_since, attempt.created_at)
        if len(self._failing) >= CROWD:
            self._crowd_failed_at = min(self._crowd_failed_at, now)
        # Only a request sent after the crowd had failed, and so under less load, shows that the load is not the cause.
        if attempt.created_at < self._crowd_failed_at:
            return None
        seconds = now - self._failing_since
        hangs = attempt.seconds >= 0.99 * self._profile.timeout
        if seconds >= (OUTAGE_PATIENCE_SECONDS if self.replies else FIRST_PATIENCE_SECONDS):
            self._outage = _later(f"{self._profile.model} has not answered for {seconds:.0f} s", attempt)
        return self._outage if hangs else None


def _later(cause: str, attempt: Attempt) -> Incomplete:
    return Incomplete(f"{cause}: {str(attempt.error).rstrip('.')}. What was done is kept; run the same command later.")
