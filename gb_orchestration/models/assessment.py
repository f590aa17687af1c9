"""From what a provider sent back to an attempt that is checked, priced and safe to store."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import orjson

from gb_orchestration.models.calls import Call, CallError, Chat, Completion, Exchange, Fault, Reply, Usage
from gb_orchestration.models.prices import Price
from gb_orchestration.models.questions import InvalidAnswer, checked_answers
from gb_orchestration.store.attempts import Attempt

MOST_TOKENS = 2**31 - 1  # what an integer column holds
# A placeholder such as "x" is no secret, and hiding it would mangle the reply.
SHORTEST_SECRET = 8


@dataclass(slots=True)
class Assessed:
    """An attempt, the traffic behind it, and why it failed, if it did."""

    attempt: Attempt
    exchange: Exchange
    failure: CallError | None


class Assessor:
    """Assesses the replies to one profile, at one price."""

    def __init__(self, price: Price | None, secret: str | None) -> None:
        self._price = price
        self._secret = secret.encode() if secret and len(secret) >= SHORTEST_SECRET else None

    def assess(self, call: Call, key: str, sent_at: float, result: Reply | CallError) -> Assessed:
        """Whatever is wrong with a reply fails this attempt, and nothing else."""
        exchange = result.exchange
        request, response = exchange.request or call.request.content(), self._without_key(exchange.response)
        attempt = Attempt(call.stage, call.item, key, sent_at, time.time() - sent_at, request, response)
        failure = result if isinstance(result, CallError) else None
        if isinstance(result, Reply):
            try:
                attempt.value = self._value(call, result)
            except Exception as error:
                failure = as_call_error(error)
        if failure:
            attempt.error = self.storable(failure) or failure.fault.name.lower()
        if exchange.model_version is not None:
            attempt.model_version = self.storable(exchange.model_version)
        if exchange.usage and not _is_plausible(exchange.usage):
            exchange.usage = None
        if exchange.usage:
            attempt.input_tokens, attempt.output_tokens = exchange.usage.input_tokens, exchange.usage.output_tokens
        attempt.cost_usd = self._cost(exchange.usage, failure)
        return Assessed(attempt, exchange, failure)

    def storable(self, text: object) -> str:
        """A provider's words, without the key or any character that a database refuses."""
        return self._without_key(str(text).encode(errors="replace")).decode().replace("\0", "")[:2000]

    def _value(self, call: Call, reply: Reply) -> Any:
        value: Any = reply.value
        if not isinstance(call.request, Chat):
            value = checked_answers(call.request.questions, cast(Mapping[str, Any], value))
        written = orjson.dumps(value)
        if self._secret and self._secret in written:
            value = orjson.loads(self._without_key(written))
        _accept(call, value)
        return value

    def _cost(self, usage: Usage | None, failure: CallError | None) -> float | None:
        if failure and usage is None and failure.fault not in (Fault.INVALID, Fault.UNFINISHED):
            return 0.0
        if self._price and (usage or self._price.is_free):
            return self._price.cost(usage or Usage(0, 0))
        return None

    def _without_key(self, text: bytes) -> bytes:
        return text.replace(self._secret, b"[key]") if self._secret else text


def as_call_error(error: Exception) -> CallError:
    """Any exception that a reply causes, as the failure of that attempt."""
    if isinstance(error, CallError):
        return error
    known = isinstance(error, InvalidAnswer)
    return CallError(Fault.INVALID, str(error) if known else f"the reply could not be read: {error!r}")


def suits(call: Call, value: Any) -> bool:
    """Whether an answer that another call accepted would pass this one's checks too."""
    try:
        _accept(call, value)
    except Exception:
        return False
    return True


def _accept(call: Call, value: Any) -> None:
    if isinstance(call.request, Chat):
        stop = cast(Completion, value)["stop"]
        if stop == "refused" or (stop == "truncated" and not call.keep_truncated):
            raise CallError(Fault.UNFINISHED, stop)
    if call.check:
        call.check(value)


def _is_plausible(usage: Usage) -> bool:
    counts = (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens)
    return all(type(count) is int and 0 <= count <= MOST_TOKENS for count in (*counts, usage.web_searches))
