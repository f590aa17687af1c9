"""One attempt through any SDK: the HTTP client that they all use, and the raw traffic that it saw."""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import Any

import aiohttp
import httpx2
import orjson
from httpx_aiohttp.httpx2 import Httpx2AiohttpClient

from gb_orchestration.models.calls import CallError, Completion, Exchange, Fault, Reply, Usage
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.providers.faults import http_error
from gb_orchestration.models.questions import Abstention, Answer, InvalidAnswer

Body = dict[str, Any]
Value = Mapping[str, Answer | Abstention] | Completion

#: Stands in where an SDK insists on a key and the profile has none, so that it takes none from the environment.
NO_KEY = "none"
#: What reading a body of the wrong shape raises.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)

_last_response: ContextVar[httpx2.Response | None] = ContextVar("last_response", default=None)


class Unfinished(Exception):
    """The model refused to judge, or ran out of tokens."""


class _Client(Httpx2AiohttpClient):
    """Keeps each task's reply, as the SDKs' errors do not all hold its bytes."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options | {"follow_redirects": False})
        _last_response.set(response)
        return response


def http_client(profile: Profile, requests_per_call: int = 1) -> httpx2.AsyncClient:
    """A client on aiohttp with room for the profile's concurrency. The engine times attempts out."""
    connections = profile.concurrency * requests_per_call
    limits = httpx2.Limits(max_connections=connections, max_keepalive_connections=connections, keepalive_expiry=4)
    return _Client(limits=limits, timeout=None)


def api_root(profile: Profile, default: str) -> str:
    """The server's address without `/v1`."""
    return (profile.endpoint or default).strip().rstrip("/").removesuffix("/v1")


async def exchanged(sdk_call: Awaitable[object], sdk_error: type[Exception]) -> Exchange:
    """The traffic of an SDK call that got a successful status. Anything else is a `CallError`."""
    _last_response.set(None)
    try:
        await sdk_call
    except (sdk_error, httpx2.HTTPError, aiohttp.ClientError, OSError) as error:
        if _last_response.get() is None:
            raise CallError(Fault.OUTAGE, f"no reply: {error.__cause__ or error}") from None
    response = _last_response.get()
    assert response is not None
    exchange = Exchange(response.request.content, response.content, headers=dict(response.headers.items()))
    if not response.is_success:
        raise http_error(response.status_code, exchange)
    return exchange


def read_reply(exchange: Exchange, usage: Callable[[Body], Usage], value: Callable[[Body], Value]) -> Reply:
    """Read a successful reply's body. Its usage is kept even when it holds no answer, since it was billed."""
    try:
        body = orjson.loads(exchange.response)
        if isinstance(version := body.get("model"), str):
            exchange.model_version = version
        try:
            exchange.usage = usage(body["usage"])
        except MALFORMED:
            exchange.usage = None
        return Reply(value(body), exchange)
    except Unfinished as error:
        raise CallError(Fault.UNFINISHED, str(error), exchange) from None
    except InvalidAnswer as error:
        raise CallError(Fault.INVALID, str(error), exchange) from None
    except MALFORMED as error:
        raise CallError(Fault.INVALID, f"the reply is malformed ({type(error).__name__}: {error})", exchange) from None


def count(value: Any) -> int:
    """A reported number of tokens or searches."""
    if type(value) is not int or not 0 <= value < 2**31:
        raise ValueError(f"{value!r} is no count")
    return value


def text_of(value: Any) -> str:
    """A field that must be text."""
    if not isinstance(value, str):
        raise TypeError(f"{type(value).__name__} in place of text")
    return value
