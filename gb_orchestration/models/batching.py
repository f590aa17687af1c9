"""Asks calls through a provider's batch API, in rounds: submit what the cap allows, wait, collect, repeat."""

import itertools
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.models.assessment import Assessed, Assessor, as_call_error, suits
from gb_orchestration.models.batch_courier import Courier, custom_id
from gb_orchestration.models.budget import Cap
from gb_orchestration.models.cache import Found, borrowed
from gb_orchestration.models.calls import Call, CallError, Exchange, Fault, Reply
from gb_orchestration.models.health import Health
from gb_orchestration.models.journal import count_spending
from gb_orchestration.models.prices import largest_usage, required_price
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.progress import Tally
from gb_orchestration.models.providers.batch_api import BatchRefused
from gb_orchestration.models.providers.http import Body
from gb_orchestration.models.tries import Tries
from gb_orchestration.store.attempts import Outcome
from gb_orchestration.store.batches import Batch, add_batch, settle_batch
from gb_orchestration.store.database import Database
from gb_orchestration.store.leases import lease

WRAPPER_BYTES = 1000


@dataclass(slots=True)
class _Wanted:
    """One request, and the calls that wait for it: none, if another run has answered them since it was submitted."""

    call: Call
    tries: Tries
    waiting: list[Call]


class Batching:
    """One stream of calls. Batches outlive the process, and the next one that asks for their calls collects them."""

    def __init__(
        self,
        database: Database,
        judging_id: int,
        caps: Sequence[Cap],
        profile: Profile,
        tally: Tally,
        count: Callable[[Outcome], None],
    ) -> None:
        self._database = database
        self._judging_id = judging_id
        self._caps = {cap.account: cap for cap in caps}
        self._profile = profile
        self._tally = tally
        self._count = count
        self._price = required_price(profile.model_copy(update={"batch": True}))
        self._assessor = Assessor(self._price, profile.api_key())
        self._courier = Courier(database, profile, self._assessor)
        self._wanted: dict[str, _Wanted] = {}
        self._unbatched: list[Call] = []
        self._round_size = 0
        self._dearest = 0.0

    async def ask(self, found: Sequence[Found], submitted: Sequence[Batch]) -> list[Call]:
        """Collect the batches that were submitted before, then submit more. Returns the calls to ask one by one."""
        for call, key, known, _ in found:
            wanted = self._wanted.setdefault(key, _Wanted(call, Tries(call, key, self._profile.max_attempts), []))
            wanted.waiting += [] if known else [call]
        self._round_size = len(self._wanted)
        try:
            with ExitStack() as leases:
                for batch in submitted:
                    self._hold(leases, batch.token)
                await self._collect_all(submitted)
            while self._profile.batch and any(wanted.waiting for wanted in self._wanted.values()):
                with ExitStack() as leases:
                    await self._collect_all(await self._submit_round(leases))
        finally:
            await self._courier.api.close()
        return self._unbatched + [call for wanted in self._wanted.values() for call in wanted.waiting]

    def _hold(self, leases: ExitStack, token: str) -> None:
        leases.enter_context(lease(self._database, f"batch/{token}", "A batch with the same requests"))

    async def _submit_round(self, leases: ExitStack) -> list[Batch]:
        submitted: list[Batch] = []
        caps = {account: cap.usd for account, cap in self._caps.items()}
        for token, lines in self._split():
            worst = {key: self._worst_usd(self._wanted[key].call) for key in lines}
            self._hold(leases, token)
            batch = add_batch(self._database, token, self._judging_id, worst, caps)
            if isinstance(batch, str):
                if submitted:  # they will cost less than their worst
                    break
                raise self._caps[batch].reached(next(iter(worst.values())))
            if await self._courier.submit(batch, [lines[key] for key in batch.uncollected]):
                submitted.append(batch)
            if not batch.remote_id or len(batch.uncollected) < len(lines):
                break
        return submitted

    def _split(self) -> Iterator[tuple[str, dict[str, bytes]]]:
        """This round's requests, as batches within the provider's limits: each one's token, and its lines by key."""
        api = self._courier.api
        keys = list(itertools.islice((key for key, one in self._wanted.items() if one.waiting), self._round_size))
        token, size, lines = uuid.uuid4().hex, WRAPPER_BYTES, dict[str, bytes]()
        for key in keys:
            line = self._line(token, key)
            if line is None or WRAPPER_BYTES + len(line) >= api.most_bytes:
                self._unbatched += self._wanted.pop(key).waiting
                continue
            if len(lines) == api.most_requests or size + len(line) >= api.most_bytes:
                yield token, lines
                token, size, lines = uuid.uuid4().hex, WRAPPER_BYTES, {}
                line = self._line(token, key) or b""
            lines[key] = line
            size += len(line) + 1
        if lines:
            yield token, lines

    def _line(self, token: str, key: str) -> bytes | None:
        try:
            return self._courier.api.line(custom_id(token, key), self._wanted[key].call.request)
        except Exception:  # asked alone, it fails in the usual way
            return None

    def _worst_usd(self, call: Call) -> float:
        return max(self._dearest, self._price.cost(largest_usage(self._profile, call.request))) if self._price else 0.0

    async def _collect_all(self, batches: Sequence[Batch]) -> None:
        for batch in batches:
            try:
                results = await self._courier.fetch(batch)
            except BatchRefused as refusal:
                cause = f"The provider of {self._profile.model} refused a batch: {self._assessor.storable(refusal)}"
                if not refusal.too_large:
                    raise GbError(f"{cause} Mend the profile, or set `batch: false` in it.") from None
                if len(batches) == len(batch.uncollected) == 1:
                    raise Incomplete(f"{cause} Run the same command when your other batches have ended.") from None
                self._round_size = max(1, min(self._round_size, sum(len(one.uncollected) for one in batches) // 2))
            else:
                if results is not None:
                    self._collect(batch, results)

    def _collect(self, batch: Batch, results: dict[str, Body]) -> None:
        """Requests that nobody is asking for now stay uncollected, since only a call can check its answer."""
        assessed = {key: self._assess(batch, key, results) for key in batch.uncollected if key in self._wanted}
        ended: list[Outcome] = []
        charged, stops = {}, []
        for key, one in assessed.items():
            cost = one.attempt.cost_usd
            charged[key] = batch.uncollected[key] if cost is None else cost
            self._dearest = max(self._dearest, cost or 0.0)
            self._wanted[key].tries.add(one, 0)
            if self._wanted[key].tries.ended:
                ended += self._outcomes(self._wanted.pop(key))
            elif one.failure and one.failure.fault in (Fault.SETUP, Fault.QUOTA):
                stops.append(Health(self._profile).note(one.attempt, one.failure))
        attempts = [one.attempt for one in assessed.values()]
        settle_batch(self._database, batch, charged, attempts, ended)
        count_spending(self._tally, attempts)
        for outcome in ended:
            self._count(outcome)
        if stops and stops[0]:
            raise stops[0]

    def _assess(self, batch: Batch, key: str, results: dict[str, Body]) -> Assessed:
        call, exchange = self._wanted[key].call, Exchange(self._line(batch.token, key) or b"")
        reply: Reply | CallError = CallError(Fault.OUTAGE, "the batch holds no result for it", exchange)
        if result := results.get(custom_id(batch.token, key)):
            try:
                reply = self._courier.api.read(call.request, result, exchange)
            except Exception as error:
                reply = as_call_error(error)
                if reply.fault is Fault.THROTTLED:  # there is no pace to slow, so the attempt has to count
                    reply.fault = Fault.OUTAGE
        return self._assessor.assess(call, key, batch.created_at, reply)

    def _outcomes(self, wanted: _Wanted) -> Iterator[Outcome]:
        outcome = wanted.tries.outcome
        for call in wanted.waiting:
            if call is wanted.call:
                yield outcome
            elif outcome.status == "failed" or suits(call, outcome.value):
                yield borrowed(outcome, call)
            else:
                self._unbatched.append(call)
