"""What an HTTP error from any provider means for the engine."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import orjson

from gb_orchestration.models.calls import CallError, Exchange, Fault

# Sought in an error's codes only, since the message of an ordinary 429 may well speak of quotas and billing.
_SPENT_CODES = re.compile(r"insufficient_quota|spend_limit|usage_limit|billing_(error|hard_limit|not_active)")
# Anthropic reports an empty balance, or a limit that the user set, as a plain 400.
_SPENT_MESSAGES = re.compile(r"credit balance is too low|reached your specified .{0,20}usage limits", re.IGNORECASE)
# A 400 that every item would get: an unknown model, a setting that the model does not take, or a blocked account.
_SETUP_CODES = re.compile(
    r"model_not_found|(unknown|invalid)_model|unsupported_(parameter|value)|unknown_parameter"
    r"|organization_(on_hold|type_not_supported|required)|cmek_|inference_geo_required"
)
_SETUP_MESSAGES = re.compile(
    r"(unknown|invalid|unsupported) model\b|\bmodel \S+ (does not exist|(is |was )?not found)"
    r"|(model does not support|not supported (by|for|on|with) this model)",
    re.IGNORECASE,
)
# A compatible server has no code for a feature that it lacks, but its refusal names the field.
_MENDS = {
    r"logprobs|reasoning_effort": "If the server does not take that setting, leave `reasoning` out of the profile",
    r"response_format|json_schema|structured.output": "This needs structured output, so use a server that has it",
}


def http_error(status: int, exchange: Exchange) -> CallError:
    """The failure that a reply with this status stands for."""
    message, codes = _explanation(exchange.response)
    if 300 <= status < 400:
        message = "the server redirects, and a key is never sent on. Set base_url to the final address"
    fault = _as_advised(_fault(status, message, codes), exchange.headers.get("x-should-retry"))
    mend = next((mend for field, mend in _MENDS.items() if re.search(field, message, re.IGNORECASE)), None)
    if mend and status in (400, 422):
        fault, message = Fault.SETUP, f"{message[:500].rstrip('.')}. {mend}"
    text = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    return CallError(fault, text, exchange, retry_after(exchange.headers))


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks to be left alone for."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if 0 <= (seconds := float(headers[name]) / per_second) < math.inf:
                return seconds
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def _fault(status: int, message: str, codes: str) -> Fault:
    if status == 402 or _SPENT_CODES.search(codes) or (status in (400, 429) and _SPENT_MESSAGES.search(message)):
        return Fault.QUOTA
    if status == 429:
        # OpenAI's reply to one request that is over a whole minute's tokens. No wait would help.
        return Fault.REJECTED if message.startswith("Request too large") else Fault.THROTTLED
    if status in (408, 409, 425) or (status >= 500 and status != 501):
        return Fault.OUTAGE
    if status in (400, 413, 422):
        return Fault.SETUP if _SETUP_CODES.search(codes) or _SETUP_MESSAGES.search(message) else Fault.REJECTED
    return Fault.SETUP


def _as_advised(fault: Fault, should_retry: str | None) -> Fault:
    """OpenAI's and Anthropic's SDKs put this header above the status."""
    if should_retry == "true" and fault in (Fault.REJECTED, Fault.SETUP):
        return Fault.OUTAGE
    if should_retry == "false":
        return {Fault.THROTTLED: Fault.QUOTA, Fault.OUTAGE: Fault.REJECTED}.get(fault, fault)
    return fault


def _explanation(body: bytes) -> tuple[str, str]:
    """An error body's message, and its codes in one string."""
    try:
        error: Any = orjson.loads(body)
    except orjson.JSONDecodeError:
        return " ".join(body[:500].decode(errors="replace").split()), ""
    if isinstance(error, dict):
        error = error.get("error") or error.get("detail") or error
    if isinstance(error, list):
        # A validation error also echoes the input, which must not decide the fault.
        return "; ".join(f"{one.get('loc')}: {one.get('msg')}" for one in error if isinstance(one, dict)), ""
    if not isinstance(error, dict):
        return str(error), ""
    codes = " ".join(str(value) for name, value in error.items() if name != "message")
    return str(error.get("message") or codes), codes
