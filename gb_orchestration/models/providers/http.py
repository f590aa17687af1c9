"""One attempt through any SDK: the HTTP client that they all use, and the raw traffic that it saw."""

import functools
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

_PLAIN_HEADERS = frozenset(
    (b"host", b"accept", b"accept-encoding", b"content-type", b"content-length", b"user-agent", b"anthropic-version")
)
_sent: ContextVar[httpx2.Response | CallError | None] = ContextVar("sent", default=None)


class Unfinished(Exception):
    """The model refused to judge, or ran out of tokens."""


class _Client(Httpx2AiohttpClient):
    """Never follows a redirect, and keeps each task's reply or failure, which the SDKs each wrap in their own way."""

    #: For a profile with its own server: the credentials, which replace whatever the SDK found in the environment.
    credentials: list[tuple[bytes, bytes]] | None = None
    _has_connected = False

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if self.credentials is not None:
            plain = [(name, value) for name, value in request.headers.raw if name.lower() in _PLAIN_HEADERS]
            request.headers = httpx2.Headers(plain + self.credentials)
        options["follow_redirects"] = False
        try:
            response = await super().send(request, **options)
        except (httpx2.HTTPError, aiohttp.ClientError, OSError) as error:
            # A server that has never been reached is a wrong address. One that goes away later may come back.
            unreachable = isinstance(error.__cause__, aiohttp.ClientConnectorError) and not self._has_connected
            self._has_connected = not unreachable
            message = f"no reply from {request.url}: {error}"
            if unreachable:
                message += ". Check that the server is running, and the profile's base_url"
            failure = CallError(Fault.SETUP if unreachable else Fault.OUTAGE, message, Exchange(request.content))
            _sent.set(failure)
            raise failure from None
        self._has_connected = True
        _sent.set(response)
        return response


_certificates = functools.cache(httpx2.create_ssl_context)  # loading them again for each stage takes a while


def http_client(profile: Profile) -> httpx2.AsyncClient:
    """A client on aiohttp with room for the profile's concurrency. The engine times attempts out."""
    # Idle connections are dropped before the 5 s after which uvicorn, and so vLLM, closes them.
    limits = httpx2.Limits(max_connections=profile.concurrency, keepalive_expiry=4)
    client = _Client(limits=limits, timeout=None, verify=_certificates())
    if profile.base_url:
        key = profile.api_key()
        client.credentials = [(b"Authorization", f"Bearer {key}".encode())] if key else []
    return client


def api_root(profile: Profile, default: str) -> str:
    """The server's address without `/v1`."""
    return (profile.endpoint or default).strip().rstrip("/").removesuffix("/v1")


async def exchanged(sdk_call: Awaitable[object], sdk_error: type[Exception]) -> Exchange:
    """The traffic of an SDK call that got a successful status. Anything else is a `CallError`."""
    _sent.set(None)
    try:
        await sdk_call
    except (sdk_error, CallError) as error:
        if _sent.get() is None:
            raise CallError(Fault.REJECTED, f"the request cannot be sent: {error}") from None
    response = _sent.get()
    if isinstance(response, CallError):
        raise response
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
            exchange.usage = usage(body)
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


def without_none(body: Body) -> Body:
    """A request body without the settings that are unset."""
    return {name: value for name, value in body.items() if value is not None}
