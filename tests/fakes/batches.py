"""OpenAI's and Anthropic's batch APIs for the fake provider: `batches = FakeBatches(fake)`.

Each request in a batch goes through the fake's `fault`, `judge` and `chat`, and results come back in reverse.
"""

import asyncio
import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime

import orjson
from aiohttp import web

from tests.fakes.answers import DROP, HANG, Status

EXPIRED = "a fault in a batch: its time ran out before this request"
_ERROR_TYPES = {400: "invalid_request_error", 402: "billing_error", 429: "rate_limit_error"}


@dataclass
class Submitted:
    id: str
    requests: list
    results: list
    created_at: float
    metadata: dict | None = None
    refusal: dict | None = None


class FakeBatches:
    def __init__(self, fake):
        self.submitted = []
        self.ended = True  # False keeps every batch in progress
        self.before = lambda http: None  # -> None, or a Status or DROP in place of handling any request
        self.after_creating = lambda: None  # -> None, or a Status, DROP or HANG in place of the reply
        self.tamper = lambda results: results
        self.refuse = lambda requests: None  # -> None, or the error with which OpenAI fails a whole batch
        self.page_size = 2
        self._fake = fake
        self._files = {}
        fake.routes |= dict.fromkeys(("/v1/files", "/v1/batches", "/v1/messages/batches"), self._handle)

    @property
    def sizes(self):
        return [len(batch.requests) for batch in self.submitted]

    async def _handle(self, http):
        anthropic = http.path.startswith("/v1/messages")
        parts = http.path.removeprefix("/v1/messages" if anthropic else "/v1").strip("/").split("/")
        reply = self.before(http) or await self._reply(http, parts, anthropic)
        if reply is HANG:
            await asyncio.Event().wait()
        if reply is DROP:
            http.transport.abort()
            return web.Response()
        if isinstance(reply, Status):
            return web.json_response(reply.body or {"error": {"message": "Fake error."}}, status=reply.status)
        if isinstance(reply, list):
            return web.Response(body=b"".join(orjson.dumps(line) + b"\n" for line in reply))
        return web.json_response(reply)

    async def _reply(self, http, parts, anthropic):
        describe = self._for_anthropic if anthropic else self._for_openai
        known = {batch.id: batch for batch in self.submitted}
        match http.method, parts:
            case "POST", ["files"]:
                form = {part.name: await part.read() async for part in await http.multipart()}
                assert form["purpose"] == b"batch"
                self._files[name := f"file-{len(self._files)}"] = list(map(orjson.loads, form["file"].splitlines()))
                return {"id": name, "object": "file", "purpose": "batch"}
            case "POST", ["batches"]:
                batch = self._create(http, orjson.loads(await http.content.read()), anthropic)
                return self.after_creating() or describe(batch)
            case "GET", ["batches"]:
                newest = list(reversed(known))
                after = http.query.get("after_id" if anthropic else "after")
                rest = newest[newest.index(after) + 1 :] if after else newest
                page = [describe(known[one]) for one in rest[: self.page_size]]
                return {"data": page, "has_more": len(rest) > len(page)}
            case "GET", ["batches", name] if name in known:
                return describe(known[name])
            case "GET", ["batches", name, "results"] if name in known and self.ended:
                return known[name].results
            case "GET", ["files", name, "content"] if name in self._files:
                return self._files[name]
        return Status(404)

    def _create(self, http, body, anthropic):
        lines = body["requests"] if anthropic else self._files[body["input_file_id"]]
        ids = [line["custom_id"] for line in lines]
        assert len(set(ids)) == len(ids) and all(re.fullmatch(r"[\w-]{1,64}", one) for one in ids)
        assert anthropic or (body["completion_window"] == "24h" and {one["url"] for one in lines} == {body["endpoint"]})
        path, field = ("/v1/messages", "params") if anthropic else (body["endpoint"], "body")
        requests = [self._fake.read(path, http.headers, orjson.dumps(line[field])) for line in lines]
        result = self._anthropic_result if anthropic else self._openai_result
        results = [{"custom_id": one, **result(request)} for one, request in zip(ids, requests, strict=True)]
        batch = Submitted(f"batch_{len(self.submitted)}", requests, self.tamper(results[::-1]), time.time())
        batch.metadata, batch.refusal = body.get("metadata"), self.refuse(requests)
        self.submitted.append(batch)
        return batch

    def _anthropic_result(self, request):
        fault = self._fake.fault(request)
        if fault is EXPIRED:
            return {"result": {"type": "expired"}}
        if isinstance(fault, Status):
            error = {"type": _ERROR_TYPES.get(fault.status, "api_error"), "message": "Fake error."}
            return {"result": {"type": "errored", "error": {"type": "error", "error": error}}}
        return {"result": {"type": "succeeded", "message": self._fake.answer(request, fault)}}

    def _openai_result(self, request):
        fault = self._fake.fault(request)
        if fault is EXPIRED:
            return {"response": None, "error": {"code": "batch_expired", "message": "The window expired."}}
        if isinstance(fault, Status):
            return {"response": {"status_code": fault.status, "body": {"error": {"message": "Fake error."}}}}
        return {"response": {"status_code": 200, "body": self._fake.answer(request, fault)}, "error": None}

    def _for_anthropic(self, batch):
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        return {
            "id": batch.id,
            "type": "message_batch",
            "created_at": datetime.fromtimestamp(batch.created_at, UTC).isoformat().replace("+00:00", "Z"),
            "processing_status": "ended" if self.ended else "in_progress",
            "request_counts": counts | {"succeeded" if self.ended else "processing": len(batch.requests)},
        }

    def _for_openai(self, batch):
        described = {"id": batch.id, "object": "batch", "created_at": int(batch.created_at), "metadata": batch.metadata}
        if batch.refusal:
            return described | {"status": "failed", "errors": {"object": "list", "data": [batch.refusal]}}
        if not self.ended:
            return described | {"status": "in_progress"}
        for kind, wanted in (("output", True), ("error", False)):
            if lines := [one for one in batch.results if ((one["response"] or {}).get("status_code") == 200) == wanted]:
                self._files[f"{batch.id}-{kind}"] = lines
                described[f"{kind}_file_id"] = f"{batch.id}-{kind}"
        return described | {"status": "completed"}
