"""Anthropic's Message Batches API."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from urllib.parse import quote

import anthropic
import httpx2
import orjson

from gb_orchestration.models.calls import CallError, Chat, Exchange, Fault, Judgement, Reply
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.providers.anthropic import Anthropic
from gb_orchestration.models.providers.anthropic_messages import read_usage, read_value, request_body
from gb_orchestration.models.providers.batch_api import CLOCK_SLACK_SECONDS, BatchApi, by_custom_id, parsed
from gb_orchestration.models.providers.faults import http_error
from gb_orchestration.models.providers.http import Body, exchanged, read_reply, text_of

PATH = "/v1/messages/batches"
# A result names its error by type alone. Any other type is the server's fault.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
}


class AnthropicBatches(BatchApi):
    """A batch has no name of ours, so a lost one is known by its time and size until its results show their ids."""

    most_requests, most_bytes = 100_000, 256_000_000

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._client = Anthropic(profile).client

    def line(self, custom_id: str, request: Judgement | Chat) -> bytes | None:
        """Every request can be batched."""
        return orjson.dumps({"custom_id": custom_id, "params": request_body(self._profile, request)})

    async def submit(self, token: str, lines: Sequence[bytes]) -> str:
        """Create a batch."""
        call = self._client.post(PATH, cast_to=httpx2.Response, content=b'{"requests":[%b]}' % b",".join(lines))
        return parsed(await exchanged(call, anthropic.AnthropicError), lambda batch: text_of(batch["id"]))

    async def candidates(self, token: str, size: int, since: float) -> list[str]:
        """The recent batches of this size."""

        def read(page: Body) -> tuple[list[str], str | None]:
            listed, earliest = page["data"], since - CLOCK_SLACK_SECONDS
            recent = [one for one in listed if datetime.fromisoformat(one["created_at"]).timestamp() > earliest]
            alike = [text_of(one["id"]) for one in recent if sum(one["request_counts"].values()) == size]
            return alike, text_of(listed[-1]["id"]) if page["has_more"] and len(recent) == len(listed) else None

        found, query = [], ""
        while True:
            alike, last = parsed(await self._get(f"?limit=100{query}"), read)
            found += alike
            if last is None:
                return found
            query = f"&after_id={quote(last, safe='')}"

    async def results(self, batch_id: str) -> dict[str, Body] | None:
        """From the profile's own server and not from `results_url`, so that the key goes nowhere else."""
        path = f"/{quote(batch_id, safe='')}"
        if parsed(await self._get(path), lambda batch: batch["processing_status"]) != "ended":
            return None
        return by_custom_id((await self._get(f"{path}/results")).response)

    def read(self, request: Judgement | Chat, result: Body, exchange: Exchange) -> Reply:
        """A result succeeded, errored, expired or was cancelled."""
        result = result["result"]
        exchange.response = orjson.dumps(result.get("message") or result.get("error") or result)
        if result["type"] == "succeeded":
            return read_reply(exchange, read_usage, partial(read_value, request))
        if result["type"] == "errored":
            raise http_error(_STATUSES.get(result["error"]["error"]["type"], 500), exchange)
        raise CallError(Fault.OUTAGE, f"the batch did not run it: {result['type']}", exchange)

    async def close(self) -> None:
        """Close the connections."""
        await self._client.close()

    async def _get(self, path: str) -> Exchange:
        return await exchanged(self._client.get(PATH + path, cast_to=httpx2.Response), anthropic.AnthropicError)


def connect(profile: Profile) -> BatchApi:
    """The batch API for an `anthropic` profile."""
    return AnthropicBatches(profile)
