"""Request bodies. Each is read as JSON whatever its content type, since `curl -d` calls its JSON a form.

So a route takes a body as FastAPI's plain `body: Model` parameter, which also puts the schema in OpenAPI.
"""

import orjson
from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from gb_orchestration.files.limits import MAX_BODY_BYTES
from gb_orchestration.files.values import flaw


async def read_body(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    """The body's bytes. One that is too large is refused as soon as that is known."""
    too_large = HTTPException(413, f"The request body is over the limit of {limit:,} bytes. Send it in parts.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


async def as_json(request: Request) -> Receive:
    """Check that the body is JSON within the limits, label it so, and hand it on. An empty one is `{}`."""
    body = (await read_body(request)).strip()
    if body:
        await run_in_threadpool(_check, body)
    MutableHeaders(scope=request.scope)["content-type"] = "application/json"
    unread: list[Message] = [{"type": "http.request", "body": body or b"{}"}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    return receive


def _check(body: bytes) -> None:
    try:
        problem = flaw(orjson.loads(body))
    except orjson.JSONDecodeError as error:
        raise HTTPException(400, f"The request body is not valid JSON ({error}). Send one object, in UTF-8.") from None
    if problem:
        raise HTTPException(400, f"The request body: {problem}")
