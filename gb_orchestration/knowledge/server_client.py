"""Requests to a Gligabao server, and whether it is one that can be tested."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import orjson

from gb_orchestration.errors import GbError
from gb_orchestration.memory.asking import CallFailed
from gb_orchestration.memory.dataset import Json

USER = "eval"
FIRST_WITHOUT_EVAL_MODE = (0, 225)
PROBE_SECONDS = 20


async def send(url: str, path: str, body: Json | None, seconds: float) -> tuple[int, Json]:
    """POST a body, or GET with none. A reply that is not a JSON object comes back as an `error`."""
    method, headers = "GET" if body is None else "POST", {"gb-user-id": USER}  # where later versions read the user
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(seconds, sock_connect=PROBE_SECONDS)) as session,
            session.request(method, url + path, json=body, headers=headers, allow_redirects=False) as response,
        ):
            data = await response.read()
    except (aiohttp.ClientError, TimeoutError) as error:
        raise CallFailed(f"{url} did not answer ({str(error) or f'no reply within {seconds:g} s'})") from None
    with suppress(orjson.JSONDecodeError):
        if isinstance(reply := orjson.loads(data), dict):
            return response.status, reply
    return response.status, {"error": data[:200].decode(errors="replace").strip()}


async def probe(url: str) -> str:
    """The version of a server that is ready for evals. Asking is free."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and not (parts.username or parts.query)
    except ValueError:
        usable = False
    if not usable:
        raise GbError("--server takes an address such as http://127.0.0.1:7878, with no password or query.")
    try:
        about: Any = (await send(url, "/version", None, PROBE_SECONDS))[1].get("gligabao")
        version = str(about.get("version")) if isinstance(about, dict) else ""
        if tuple(map(int, re.findall(r"\d+", version)[:2])) >= FIRST_WITHOUT_EVAL_MODE:
            raise GbError(
                f"{url} runs Gligabao {version}, and eval mode was removed in 0.225.0. "
                "Use an earlier server, such as gligabao-server 0.108.1, or the built-in memory."
            )
        status, reply = await send(url, "/v1/gb/eval/remember", {}, PROBE_SECONDS)
    except CallFailed as error:
        raise GbError(f"{error}. Check the address, and that the server is running.") from None
    if status in (404, 405):
        raise GbError(f"{url} is not in eval mode. Start the server with `serve --eval`.")
    if status != 400:
        raise GbError(f"{url} is not ready for evals: HTTP {status}, {reply.get('error', 'with no reason')}")
    return version
