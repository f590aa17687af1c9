"""The call engine that every eval shares: cached, resumable, capped and concurrent."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from gb_orchestration.errors import GbError
from gb_orchestration.models.assessment import suits
from gb_orchestration.models.budget import Budget, Cap
from gb_orchestration.models.cache import Found, borrowed, chunks, look_up
from gb_orchestration.models.calls import Call
from gb_orchestration.models.journal import Journal
from gb_orchestration.models.pool import Asking, Pool
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.progress import Tally, announce
from gb_orchestration.store.attempts import Outcome, has_answers
from gb_orchestration.store.batches import Batch, open_batches
from gb_orchestration.store.database import Database
from gb_orchestration.store.leases import lease

if TYPE_CHECKING:
    from gb_orchestration.models.lane import Lane

TICK_SECONDS = 0.2


class Engine:
    """Asks models on behalf of one judging. A failed item is an outcome; only a stop of the whole run raises."""

    def __init__(self, database: Database, judging_id: int, caps: Sequence[Cap], holder: str, tally: Tally) -> None:
        self.tally = tally
        self._database = database
        self._judging_id = judging_id
        self._caps = caps
        self._journal = Journal(database, judging_id, [cap.account for cap in caps], holder, tally)
        self._budgets = [Budget(database, cap, holder) for cap in caps]
        self._lanes: dict[Profile, Lane] = {}
        self._asking: dict[str, Asking] = {}
        self._tasks: set[Asking] = set()
        self._ticker = asyncio.create_task(self._keep_ticking())

    async def ask(self, profile: Profile, call: Call) -> Outcome:
        """One call's outcome. It adds to the tally's cost, and leaves counting items to the caller."""
        (found,) = look_up(self._database, self._judging_id, profile, [call])
        await self._record_known([found])
        return found.outcome or await self._start(profile, found, None)

    async def ask_all(
        self, profile: Profile, calls: Iterable[Call], each: Callable[[Outcome], None] = lambda _: None
    ) -> None:
        """Ask a stream of calls, holding few in memory, and count them in the tally."""

        def count(outcome: Outcome) -> None:
            self.tally.done += 1
            self.tally.failed += outcome.status == "failed"
            self.tally.reused += outcome.status != "failed" and not outcome.attempts
            each(outcome)

        submitted = open_batches(self._database, self._judging_id)
        if profile.batch or (submitted and _has_batch_api(profile)):
            calls = await self._ask_in_batches(profile, calls, submitted, count)
        pool = Pool(2 * max(profile.concurrency, 128), count)
        try:
            await self._feed(pool, profile, calls, count)
        except GbError as stop:
            pool.stops.append(stop)
        except BaseException:
            pool.cancel()
            raise
        await pool.drain()

    async def close(self) -> None:
        """Drop what is in flight, and commit the rest."""
        tasks = [self._ticker, *self._tasks]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._journal.flush()
        for lane in self._lanes.values():
            await lane.close()

    async def _ask_in_batches(
        self, profile: Profile, calls: Iterable[Call], submitted: Sequence[Batch], count: Callable[[Outcome], None]
    ) -> list[Call]:
        """Returns the calls that are left. What was submitted is collected even if `batch` has been unset since."""
        if not _has_batch_api(profile):
            raise GbError(
                f"{profile.model} has no batch API: only OpenAI's chat models and Anthropic's have one. "
                "Take `batch` out of its profile."
            )
        uncollected = {key for batch in submitted for key in batch.uncollected}
        wanted: list[Found] = []
        for chunk in chunks(calls):
            found = look_up(self._database, self._judging_id, profile, chunk)
            await self._record_known(found)
            wanted += [one for one in found if not one.outcome or one.key in uncollected]
            for one in found:
                if one.outcome:
                    count(one.outcome)
        if not wanted:
            return []
        from gb_orchestration.models.batching import Batching

        keys = {one.key for one in wanted}
        batching = Batching(self._database, self._judging_id, self._caps, profile, self.tally, count)
        return await batching.ask(wanted, [batch for batch in submitted if not keys.isdisjoint(batch.uncollected)])

    async def _feed(
        self, pool: Pool[Outcome], profile: Profile, calls: Iterable[Call], count: Callable[[Outcome], None]
    ) -> None:
        for chunk in chunks(calls):
            found = look_up(self._database, self._judging_id, profile, chunk)
            # An identical request may end between this look-up and a call's turn, so its task is remembered.
            twins = dict(self._asking)
            await self._record_known(found)
            for one in found:
                if one.outcome:
                    count(one.outcome)
                elif await pool.has_room():
                    pool.add(task := self._start(profile, one, twins.get(one.key)))
                    twins.setdefault(one.key, task)
            await asyncio.sleep(0)
            if pool.stops:
                return

    async def _record_known(self, found: Sequence[Found]) -> None:
        if known := [one.outcome for one in found if one.outcome and not one.recorded]:
            await self._journal.write([], known)

    def _start(self, profile: Profile, found: Found, twin: Asking | None) -> Asking:
        key = found.key
        if not twin and (twin := self._asking.get(key)) and twin.done():
            twin = None
        if twin:
            task = asyncio.create_task(self._follow(twin, profile, found))
        else:
            task = self._asking[key] = asyncio.create_task(self._lane(profile).ask(found.call, key))

        def forget(_: Asking) -> None:
            self._tasks.discard(task)
            if self._asking.get(key) is task:
                del self._asking[key]

        self._tasks.add(task)
        task.add_done_callback(forget)
        return task

    def _lane(self, profile: Profile) -> "Lane":
        if (lane := self._lanes.get(profile)) is None:
            from gb_orchestration.models.lane import Lane

            unproven = not has_answers(self._database, self._judging_id)
            lane = self._lanes[profile] = Lane(profile, self._journal, self._budgets, unproven)
        return lane

    async def _follow(self, twin: Asking, profile: Profile, found: Found) -> Outcome:
        """Share the outcome of an identical request."""
        await asyncio.wait([twin])
        theirs = None if twin.cancelled() else twin.result()
        if theirs is None or (theirs.status == "answered" and not suits(found.call, theirs.value)):
            return await self._start(profile, found, None)
        outcome = borrowed(theirs, found.call)
        await self._journal.write([], [outcome])
        return outcome

    async def _keep_ticking(self) -> None:
        while True:
            for budget in self._budgets:
                budget.hand_back_if_idle()
            announce(self.tally)
            await asyncio.sleep(TICK_SECONDS)


def judging_cap(judging_id: int, max_cost: float) -> Cap:
    """What a judging may spend over all its resumes."""
    return Cap(f"judging/{judging_id}", max_cost, "To go on, run it again with a higher --max-cost.")


@asynccontextmanager
async def open_engine(
    database: Database, judging_id: int, max_cost: float, tally: Tally, other_caps: Sequence[Cap] = ()
) -> AsyncIterator[Engine]:
    """An engine for a judging, which spends at most `max_cost` over all its resumes."""
    caps = [judging_cap(judging_id, max_cost), *other_caps]
    # Money set aside under this lease is freed when the process dies.
    with lease(database, f"engine/{uuid.uuid4().hex}", "This engine") as holder:
        engine = Engine(database, judging_id, caps, holder, tally)
        try:
            yield engine
        finally:
            await engine.close()
            announce(tally)


def unanswered(database: Database, profile: Profile, calls: Iterable[Call]) -> Iterator[Call]:
    """The calls that would reach the provider, for a dry run."""
    seen: set[str] = set()
    for chunk in chunks(calls):
        for one in look_up(database, None, profile, chunk):
            if one.outcome is None and one.key not in seen:
                seen.add(one.key)
                yield one.call


def _has_batch_api(profile: Profile) -> bool:
    return profile.provider in ("openai", "anthropic") and profile.resolved_mode != "decisions"
