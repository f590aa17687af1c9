"""The call engine that every eval shares: cached, resumable, capped and concurrent."""

import asyncio
import itertools
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from gb_orchestration.models.budget import Budget, Cap
from gb_orchestration.models.calls import Call, cache_keys
from gb_orchestration.models.journal import Journal
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.progress import Tally, announce
from gb_orchestration.store.attempts import Outcome, answered, cached
from gb_orchestration.store.database import Database
from gb_orchestration.store.leases import lease

if TYPE_CHECKING:
    from gb_orchestration.models.lane import Lane

LOOKUP_SIZE = 500
ANNOUNCE_SECONDS = 0.2


class Engine:
    """Asks models on behalf of one judging. A failed item is an outcome; only a stop of the whole run raises."""

    def __init__(self, database: Database, judging_id: int, caps: Sequence[Cap], holder: str, tally: Tally) -> None:
        self.tally = tally
        self._database = database
        self._judging_id = judging_id
        self._journal = Journal(database, judging_id, [cap.account for cap in caps], holder)
        self._budgets = [Budget(database, cap, holder) for cap in caps]
        self._lanes: dict[Profile, Lane] = {}
        self._in_flight: dict[str, asyncio.Task[Outcome]] = {}

    async def ask(self, profile: Profile, call: Call) -> Outcome:
        """One call's outcome. It adds to the tally's cost, and leaves counting items to the caller."""
        ((_, key, known, own),) = look_up(self._database, self._judging_id, profile, [call])
        if known is None:
            return await self._start(profile, call, key)
        if not own:
            await self._journal.write([], [known])
        return known

    async def ask_all(
        self, profile: Profile, calls: Iterable[Call], each: Callable[[Outcome], None] = lambda _: None
    ) -> None:
        """Ask a stream of calls, holding few in memory, and count them in the tally."""
        room = asyncio.Semaphore(2 * max(profile.concurrency, 128))
        running: set[asyncio.Task[Outcome]] = set()
        stops: list[BaseException] = []

        def count(outcome: Outcome) -> None:
            self.tally.done += 1
            self.tally.reused += not outcome.attempts
            self.tally.failed += outcome.status == "failed"
            each(outcome)

        def finished(task: asyncio.Task[Outcome]) -> None:
            running.discard(task)
            room.release()
            try:
                count(task.result())
            except BaseException as stop:
                stops.append(stop)

        for chunk in _chunks(calls):
            found = look_up(self._database, self._judging_id, profile, chunk)
            if borrowed := [known for _, _, known, own in found if known and not own]:
                await self._journal.write([], borrowed)
            for call, key, known, _ in found:
                if known:
                    count(known)
                elif not stops:
                    await room.acquire()
                    running.add(task := self._start(profile, call, key))
                    task.add_done_callback(finished)
            await asyncio.sleep(0)
            if stops:
                break
        # Requests in flight at a stop are paid for, so they are still recorded.
        while running:
            await asyncio.wait(running)
        if stops:
            raise stops[0]

    async def close(self) -> None:
        """Drop what is in flight, and commit the rest."""
        tasks = list(self._in_flight.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._journal.flush()
        for lane in self._lanes.values():
            await lane.close()

    def _start(self, profile: Profile, call: Call, key: str) -> asyncio.Task[Outcome]:
        if twin := self._in_flight.get(key):
            return asyncio.create_task(self._follow(twin, call))
        if profile not in self._lanes:
            from gb_orchestration.models.lane import Lane

            self._lanes[profile] = Lane(profile, self._journal, self._budgets)
        self._in_flight[key] = task = asyncio.create_task(self._ask(self._lanes[profile], call, key))
        return task

    async def _ask(self, lane: "Lane", call: Call, key: str) -> Outcome:
        try:
            outcome = await lane.ask(call, key)
        finally:
            del self._in_flight[key]
        for attempt in outcome.attempts:
            spent, cost = self.tally.spent_usd, attempt.cost_usd
            self.tally.spent_usd = None if spent is None or cost is None else spent + cost
        return outcome

    async def _follow(self, twin: asyncio.Task[Outcome], call: Call) -> Outcome:
        """Share the answer to an identical request."""
        outcome = replace(await asyncio.shield(twin), stage=call.stage, item=call.item, attempts=[])
        await self._journal.write([], [outcome])
        return outcome


@asynccontextmanager
async def open_engine(
    database: Database, judging_id: int, max_cost: float, tally: Tally, other_caps: Sequence[Cap] = ()
) -> AsyncIterator[Engine]:
    """An engine for a judging, which spends at most `max_cost` over all its resumes."""
    caps = [Cap(f"judging/{judging_id}", max_cost, "To go on, run it again with a higher --max-cost."), *other_caps]

    async def keep_announcing() -> None:
        while True:
            announce(tally)
            await asyncio.sleep(ANNOUNCE_SECONDS)

    # Money set aside under this lease is freed when the process dies.
    with lease(database, f"engine/{uuid.uuid4().hex}", "This engine") as holder:
        engine = Engine(database, judging_id, caps, holder, tally)
        announcer = asyncio.create_task(keep_announcing())
        try:
            yield engine
        finally:
            announcer.cancel()
            await engine.close()
            announce(tally)


def look_up(
    database: Database, judging_id: int | None, profile: Profile, calls: Sequence[Call]
) -> list[tuple[Call, str, Outcome | None, bool]]:
    """Each call with its key, its stored answer if there is one, and whether that is the judging's own."""
    keys = list(map(cache_keys(profile), calls))
    own: dict[tuple[str, str, str], Outcome] = {}
    if judging_id is not None:
        for stage in {call.stage for call in calls}:
            items = [call.item for call in calls if call.stage == stage]
            own |= {(stage, item, one.key): one for item, one in answered(database, judging_id, stage, items).items()}
    missing = [key for call, key in zip(calls, keys, strict=True) if (call.stage, call.item, key) not in own]
    shared = cached(database, missing) if missing else {}
    found: list[tuple[Call, str, Outcome | None, bool]] = []
    for call, key in zip(calls, keys, strict=True):
        if mine := own.get((call.stage, call.item, key)):
            found.append((call, key, mine, True))
        else:
            theirs = shared.get(key)
            found.append((call, key, theirs and replace(theirs, stage=call.stage, item=call.item), False))
    return found


def unanswered(database: Database, profile: Profile, calls: Iterable[Call]) -> Iterator[Call]:
    """The calls that would reach the provider, for a dry run."""
    seen: set[str] = set()
    for chunk in _chunks(calls):
        for call, key, known, _ in look_up(database, None, profile, chunk):
            if known is None and key not in seen:
                seen.add(key)
                yield call


def _chunks(calls: Iterable[Call]) -> Iterator[list[Call]]:
    remaining = iter(calls)
    while chunk := list(itertools.islice(remaining, LOOKUP_SIZE)):
        yield chunk
