"""One profile's way to its provider: attempts that are paced, capped and recorded, until an item ends."""

import asyncio
import time
from collections.abc import Sequence

from gb_orchestration.errors import GbError
from gb_orchestration.models.assessment import Assessed, Assessor, as_call_error
from gb_orchestration.models.budget import Budget, Reservation
from gb_orchestration.models.calls import Call, CallError, Chat, Fault, Reply
from gb_orchestration.models.health import Health
from gb_orchestration.models.journal import Journal
from gb_orchestration.models.limiter import Limiter
from gb_orchestration.models.prices import largest_usage, required_price
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import open_provider
from gb_orchestration.models.traffic import Traffic, Unpaced
from gb_orchestration.models.tries import Tries
from gb_orchestration.store.attempts import Outcome


class Lane:
    """Opened at the first request that the cache cannot answer, so a finished run needs no key and no SDK."""

    def __init__(self, profile: Profile, journal: Journal, budgets: Sequence[Budget], unproven: bool) -> None:
        self._profile = profile
        self._journal = journal
        self._price = required_price(profile.model_copy(update={"batch": False}))  # a single request pays in full
        self._budgets = budgets if self._price and not self._price.is_free else ()
        self._assessor = Assessor(self._price, profile.api_key())
        self._provider = open_provider(profile)
        self._limiter = Limiter(Traffic(profile) if self._provider.remote else Unpaced(profile))
        self._health = Health(profile, unproven)
        self._dearest = 0.0

    async def close(self) -> None:
        """Close the provider."""
        await self._provider.close()

    async def ask(self, call: Call, key: str) -> Outcome:
        """Try until there is an answer or the attempts are used up."""
        tries = Tries(call, key, self._profile.max_attempts)
        largest = largest_usage(self._profile, call.request)
        estimate = self._price.cost(largest) if self._price and self._budgets else 0.0
        while not tries.ended:
            if tries.wait_seconds:
                await self._limiter.rest(tries.wait_seconds)
            turn = await self._limiter.acquire(largest.input_tokens)
            exchange = failure = None
            try:
                assessed = await self._attempt(call, tries, max(estimate, self._dearest))
                exchange, failure = assessed.exchange, assessed.failure
            except GbError as stop:
                self._limiter.stop(stop)
                raise
            finally:
                self._limiter.release(turn, exchange, failure)
        return tries.outcome

    async def _attempt(self, call: Call, tries: Tries, worst_usd: float) -> Assessed:
        async with Reservation(self._budgets, worst_usd) as reservation:
            self._limiter.check_running()
            if not tries.outcome.attempts:
                self._health.check_fit_for_new_items()
            sent_at = time.time()
            assessed = self._assessor.assess(call, tries.outcome.key, sent_at, await self._send(call))
            attempt = assessed.attempt
            tries.add(assessed, self._health.replies)
            if stop := self._health.note(attempt, assessed.failure):
                self._limiter.stop(stop)
            # A reply without usage, or one given up on, may be billed all the same. The cap counts its worst case.
            gave_up = assessed.failure is not None and attempt.seconds >= 0.95 * self._profile.timeout
            reservation.charged = worst_usd if attempt.cost_usd is None or gave_up else attempt.cost_usd
            self._dearest = max(self._dearest, reservation.charged)
            await self._journal.write([attempt], [tries.outcome] if tries.ended else [], reservation.charged)
            return assessed

    async def _send(self, call: Call) -> Reply | CallError:
        provider, request = self._provider, call.request
        try:
            async with asyncio.timeout(self._profile.timeout if provider.remote else None):
                return await (provider.chat(request) if isinstance(request, Chat) else provider.judge(request))
        except TimeoutError:
            return CallError(Fault.OUTAGE, f"no reply within {self._profile.timeout:g} s")
        except GbError:
            raise
        except Exception as error:
            return as_call_error(error)
