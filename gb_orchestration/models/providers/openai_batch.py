"""OpenAI's Batch API: a file of Chat Completions requests goes up, and files of results come down."""

from collections.abc import Sequence
from functools import partial
from urllib.parse import quote

import httpx2
import openai
import orjson

from gb_orchestration.models.calls import CallError, Chat, Exchange, Fault, Judgement, Reply
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.providers import openai_chat
from gb_orchestration.models.providers.batch_api import (
    CLOCK_SLACK_SECONDS,
    BatchApi,
    BatchRefused,
    by_custom_id,
    parsed,
)
from gb_orchestration.models.providers.faults import http_error
from gb_orchestration.models.providers.http import Body, exchanged, http_client, read_reply, text_of
from gb_orchestration.models.providers.openai import OpenAI

_TOKEN = "gb_orchestration"


class OpenAIBatches(BatchApi):
    """A batch carries our token in its metadata, so a lost one is found by name."""

    most_requests, most_bytes = 50_000, 200_000_000

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        http = http_client(profile)
        http.event_hooks["request"].append(httpx2.Request.aread)  # a form is a stream, and an exchange holds bytes
        self._client = OpenAI(profile).client.with_options(http_client=http)

    def line(self, custom_id: str, request: Judgement | Chat) -> bytes | None:
        """A search needs another endpoint, and a batch has only one."""
        if isinstance(request, Chat) and request.web_search:
            return None
        body = openai_chat.request_body(self._profile, request)
        return orjson.dumps({"custom_id": custom_id, "method": "POST", "url": openai_chat.PATH, "body": body})

    async def submit(self, token: str, lines: Sequence[bytes]) -> str:
        """Upload the file, and create a batch from it."""
        file = (f"{token}.jsonl", b"\n".join(lines))
        upload = self._client.files.with_raw_response.create(file=file, purpose="batch")
        file_id = parsed(await exchanged(upload, openai.OpenAIError), _id)
        batch = {"input_file_id": file_id, "endpoint": openai_chat.PATH, "completion_window": "24h"}
        create = self._client.post("/batches", cast_to=httpx2.Response, body=batch | {"metadata": {_TOKEN: token}})
        return parsed(await exchanged(create, openai.OpenAIError), _id)

    async def candidates(self, token: str, size: int, since: float) -> list[str]:
        """The batch with the token, if there is one."""

        def read(page: Body) -> tuple[list[str], str | None]:
            listed = page["data"]
            more = page["has_more"] and listed[-1]["created_at"] > since - CLOCK_SLACK_SECONDS
            found = [_id(one) for one in listed if (one.get("metadata") or {}).get(_TOKEN) == token]
            return found, _id(listed[-1]) if more else None

        query = ""
        while True:
            found, last = parsed(await self._get(f"/batches?limit=100{query}"), read)
            if found or last is None:
                return found
            query = f"&after={quote(last, safe='')}"

    async def results(self, batch_id: str) -> dict[str, Body] | None:
        """Those of an expired or cancelled batch too, as they were paid for."""
        files = parsed(await self._get(f"/batches/{quote(batch_id, safe='')}"), _result_files)
        if files is None:
            return None
        return by_custom_id(*[(await self._get(f"/files/{quote(one, safe='')}/content")).response for one in files])

    def read(self, request: Judgement | Chat, result: Body, exchange: Exchange) -> Reply:
        """A result holds the status and body that the request would have had alone."""
        if not (response := result.get("response")):
            exchange.response = orjson.dumps(result)
            raise CallError(Fault.OUTAGE, f"the batch did not run it: {result.get('error')}", exchange)
        exchange.response = orjson.dumps(response["body"])
        if response["status_code"] != 200:
            raise http_error(response["status_code"], exchange)
        return read_reply(exchange, openai_chat.read_usage, partial(openai_chat.read_value, self._profile, request))

    async def close(self) -> None:
        """Close the connections."""
        await self._client.close()

    async def _get(self, path: str) -> Exchange:
        return await exchanged(self._client.get(path, cast_to=httpx2.Response), openai.OpenAIError)


def connect(profile: Profile) -> BatchApi:
    """The batch API for an `openai` profile."""
    return OpenAIBatches(profile)


def _id(body: Body) -> str:
    return text_of(body["id"])


def _result_files(batch: Body) -> list[str] | None:
    files = [text_of(batch[name]) for name in ("output_file_id", "error_file_id") if batch.get(name)]
    if batch["status"] == "failed" and not files:
        errors = (batch.get("errors") or {}).get("data") or [{}]
        raise BatchRefused(str(errors[0].get("message")), errors[0].get("code") == "token_limit_exceeded")
    return files if batch["status"] in ("completed", "expired", "cancelled", "failed") else None
