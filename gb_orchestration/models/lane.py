"""One profile's way to its provider: single attempts, paced, priced, checked and recorded."""

import asyncio
import random
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.models.budget import Budget
from gb_orchestration.models.calls import Call, CallError, Chat, Completion, Exchange, Fault, Reply, Usage
from gb_orchestration.models.journal import Journal
from gb_orchestration.models.limiter import Limiter
from gb_orchestration.models.prices import largest_usage, required_price
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import open_provider
from gb_orchestration.models.questions import InvalidAnswer, checked_answers
from gb_orchestration.store.attempts import Attempt, Outcome

LONGEST_WAIT_SECONDS = 120
PROBE_SECONDS = 0.5
OUTAGE_ITEMS, OUTAGE_SECONDS = 10, 10


class Lane:
    """Opened at the first request that the cache cannot answer, so a finished run needs no key and no SDK."""

    def __init__(self, profile: Profile, journal: Journal, budgets: Sequence[Budget]) -> None:
        self._profile = profile
        self._journal = journal
        self._price = required_price(profile)
        self._budgets = budgets if self._price and not self._price.is_free else ()
        self._secret = profile.api_key()
        self._provider = open_provider(profile)
        self._limiter = Limiter(profile)
        self._dearest = 0.0
        self._probed: asyncio.Event | None = None
        self._failing: set[str] = set()
        self._last_answer_at = time.monotonic()
        self._last_error = ""
        self._stop: GbError | None = None

    async def close(self) -> None:
        """Close the provider."""
        await self._provider.close()

    async def ask(self, call: Call, key: str) -> Outcome:
        """Try until there is an answer or the attempts are used up."""
        outcome = Outcome(call.stage, call.item, "failed", key)
        counted = 0
        while True:
            failure, last = await self._attempt(call, outcome, counted)
            if last or failure is None:
                return outcome
            if failure.fault is not Fault.THROTTLED:
                counted += 1
            if failure.fault is Fault.OUTAGE:
                await asyncio.sleep(max(failure.retry_after or 0, 0.125 * 2**counted * random.uniform(0.5, 1)))

    async def _attempt(self, call: Call, outcome: Outcome, counted: int) -> tuple[CallError | None, bool]:
        largest = largest_usage(self._profile, call.request)
        await self._limiter.acquire(largest.input_tokens)
        failure, exchange, charged = None, Exchange(), 0.0
        reservations: list[tuple[Budget, float]] = []
        try:
            await self._wait_for_probe()
            worst = max(self._dearest, self._price.cost(largest)) if self._price else 0.0
            for budget in self._budgets:
                await budget.reserve(worst)
                reservations.append((budget, worst))
            self._check_running(fresh=not outcome.attempts)
            attempt = Attempt(call.stage, call.item, outcome.key, time.time(), 0.0, b"", b"")
            try:
                reply = await self._send(call)
                exchange = reply.exchange
                attempt.value = _checked(call, reply)
            except CallError as error:
                failure, exchange = error, error.exchange
            self._describe(attempt, call, exchange, failure)
            # A reply without usage was billed all the same, so the cap counts its worst case.
            owed = worst if attempt.cost_usd is None else attempt.cost_usd
            self._dearest = max(self._dearest, owed)
            self._note(call, attempt, failure)
            last = failure is None or counted + 1 >= self._attempts_allowed(failure.fault)
            _conclude(outcome, attempt)
            await self._journal.write([attempt], [outcome] if last else [], owed)
            charged = owed
            return failure, last
        except GbError as stop:
            self._stop = self._stop or stop
            raise
        finally:
            for budget, reserved in reservations:
                budget.settle(reserved, charged)
            self._limiter.release(failure, exchange.headers)
            if self._probed:
                self._probed.set()

    async def _wait_for_probe(self) -> None:
        """Let the first request go alone: it shows a bad key, or a cost above the estimate, at the price of one."""
        if self._probed is None:
            self._probed = asyncio.Event()
        elif not self._probed.is_set() and self._provider.remote:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._probed.wait(), PROBE_SECONDS)
            self._probed.set()

    async def _send(self, call: Call) -> Reply:
        provider, request = self._provider, call.request
        try:
            async with asyncio.timeout(self._profile.timeout if provider.remote else None):
                return await (provider.chat(request) if isinstance(request, Chat) else provider.judge(request))
        except TimeoutError:
            raise CallError(Fault.OUTAGE, f"no reply within {self._profile.timeout:g} s") from None

    def _describe(self, attempt: Attempt, call: Call, exchange: Exchange, failure: CallError | None) -> None:
        attempt.seconds = time.time() - attempt.created_at
        attempt.request = exchange.request or call.request.content()
        attempt.response = self._without_key(exchange.response)
        attempt.model_version = exchange.model_version
        if failure:
            message = self._without_key(str(failure).encode(errors="replace")).decode()
            attempt.error = message.replace("\0", "")[:2000]
        usage = exchange.usage
        if usage:
            attempt.input_tokens, attempt.output_tokens = usage.input_tokens, usage.output_tokens
        if failure and usage is None and failure.fault not in (Fault.INVALID, Fault.UNFINISHED):
            attempt.cost_usd = 0.0
        elif self._price and (usage or self._price.is_free):
            attempt.cost_usd = self._price.cost(usage or Usage(0, 0))

    def _without_key(self, text: bytes) -> bytes:
        # A placeholder such as "x" is no secret, and hiding it would mangle the reply.
        return text.replace(self._secret.encode(), b"[key]") if self._secret and len(self._secret) >= 8 else text

    def _attempts_allowed(self, fault: Fault) -> float:
        if fault in (Fault.THROTTLED, Fault.QUOTA, Fault.SETUP):
            return float("inf")  # not the item's fault, so it is left for later and not failed
        return min(self._profile.max_attempts, {Fault.REJECTED: 1, Fault.UNFINISHED: 2}.get(fault, 99))

    def _note(self, call: Call, attempt: Attempt, failure: CallError | None) -> None:
        model = self._profile.model
        if failure is None:
            self._failing.clear()
            self._last_answer_at = time.monotonic()
        elif failure.fault is Fault.SETUP:
            self._stop = GbError(f"{model} cannot be called: {attempt.error}")
        elif failure.fault is Fault.QUOTA or (failure.retry_after or 0) > LONGEST_WAIT_SECONDS:
            self._stop = Incomplete(
                f"The quota for {model} is spent: {attempt.error}. What was done is kept; run the same command later."
            )
        elif failure.fault is Fault.OUTAGE:
            self._failing.add(call.item)
            self._last_error = attempt.error or ""

    def _check_running(self, fresh: bool) -> None:
        silent = time.monotonic() - self._last_answer_at
        if fresh and len(self._failing) >= OUTAGE_ITEMS and silent > OUTAGE_SECONDS:
            raise Incomplete(
                f"{self._profile.model} has not answered for {silent:.0f} s: {self._last_error}. "
                "What was done is kept; run the same command when it is back."
            )
        if self._stop:
            raise self._stop.with_traceback(None)


def _checked(call: Call, reply: Reply) -> Any:
    try:
        if isinstance(call.request, Chat):
            value: Any = reply.value
            stop = cast(Completion, value)["stop"]
            if stop == "refused" or (stop == "truncated" and not call.keep_truncated):
                raise CallError(Fault.UNFINISHED, stop, reply.exchange)
        else:
            value = checked_answers(call.request.questions, cast(Mapping[str, Any], reply.value))
        if call.check:
            call.check(value)
    except InvalidAnswer as error:
        raise CallError(Fault.INVALID, str(error), reply.exchange) from None
    return value


def _conclude(outcome: Outcome, attempt: Attempt) -> None:
    outcome.attempts.append(attempt)
    outcome.reason = attempt.error
    if attempt.error is None:
        outcome.status, outcome.value, outcome.model_version = "answered", attempt.value, attempt.model_version
        outcome.input_tokens, outcome.output_tokens = attempt.input_tokens, attempt.output_tokens
        outcome.cost_usd, outcome.seconds = attempt.cost_usd, attempt.seconds
