"""Finds the answers that are already stored: a judging's own, and those of any other run."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gb_orchestration.models.assessment import suits
from gb_orchestration.models.calls import Call, cache_keys
from gb_orchestration.models.profile import Profile
from gb_orchestration.store.attempts import Outcome, answered, cached
from gb_orchestration.store.database import Database

LOOKUP_SIZE = 500


class Found(NamedTuple):
    """A call with its key, its outcome if that takes no request, and whether the judging has recorded it."""

    call: Call
    key: str
    outcome: Outcome | None
    recorded: bool


def look_up(database: Database, judging_id: int | None, profile: Profile, calls: Sequence[Call]) -> list[Found]:
    """What is known about each call, in order."""
    own: dict[tuple[str, str, str], Outcome] = {}
    if judging_id is not None:
        for stage in {call.stage for call in calls}:
            items = [call.item for call in calls if call.stage == stage]
            own |= {(stage, item, one.key): one for item, one in answered(database, judging_id, stage, items).items()}
    key_of, found = cache_keys(profile), []
    for call in calls:
        try:
            mine = own.get((call.stage, call.item, key := key_of(call)))
            found.append(Found(call, key, mine, mine is not None))
        except TypeError as error:  # such as half of a surrogate pair
            unsendable = Outcome(call.stage, call.item, "failed", reason=f"it cannot be sent as JSON: {error}")
            found.append(Found(call, "", unsendable, False))
    missing = [one.key for one in found if one.outcome is None]
    shared = cached(database, missing) if missing else {}
    for position, (call, key, outcome, _) in enumerate(found):
        if outcome is None and (theirs := shared.get(key)) and suits(call, theirs.value):
            found[position] = Found(call, key, borrowed(theirs, call), False)
    return found


def borrowed(outcome: Outcome, call: Call) -> Outcome:
    """The outcome of an identical request, as this call's."""
    return replace(outcome, stage=call.stage, item=call.item, attempts=[])


def chunks(calls: Iterable[Call]) -> Iterator[list[Call]]:
    """As many calls at a time as one query can look up."""
    remaining = iter(calls)
    while chunk := list(itertools.islice(remaining, LOOKUP_SIZE)):
        yield chunk
