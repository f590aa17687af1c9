"""A fake provider on loopback that speaks the real wire formats, for tests and benchmarks.

    with FakeProvider(latency=0.01) as fake:
        fake.fault = lambda request: Status(500) if request.number % 10 == 0 else None
        Profile(**fake.profile("systemone"))

As a process: `python -m tests.fakes.provider --port 0 [--latency S] [--rate N]` prints its URL; `GET /stats` counts.
"""

import argparse
import asyncio
import threading
import time
from collections import Counter

import orjson
import uvloop
from aiohttp import web

from tests.fakes import reading, writing
from tests.fakes.answers import DROP, EMPTY, HANG, Request, Said, Status, default_chat, default_judge, labels_of
from tests.fakes.limits import Bucket

__all__ = ["DROP", "EMPTY", "HANG", "FakeProvider", "Request", "Said", "Status", "default_judge", "labels_of"]

_FORMATS = {
    "/v1/systemone": (reading.systemone, writing.systemone),
    "/v1/decisions": (reading.decisions, writing.decisions),
    "/v1/chat/completions": (reading.chat_completions, writing.chat_completions),
    "/v1/responses": (reading.responses, writing.responses),
    "/v1/messages": (reading.messages, writing.messages),
}
_PROFILES = {
    "systemone": {"provider": "systemone", "model": "fake-judge"},
    "decisions": {"provider": "openai", "model": "gpt-fake-decisions", "mode": "decisions"},
    "openai": {"provider": "openai", "model": "gpt-fake"},
    "anthropic": {"provider": "anthropic", "model": "claude-fake"},
    "vllm": {"provider": "vllm", "model": "fake-vllm"},
}


class FakeProvider:
    """Every setting can be given here or assigned later. Hooks run on the server's thread.

    A hook that raises gives HTTP 500, and its error is raised again when the `with` block ends.
    A request uses one input token for every four bytes of its body.
    """

    def __init__(self, port=0, **settings):
        self.judge = default_judge  # (state, question name, question) -> {label: p}, or None to leave it out
        self.chat = default_chat  # (request) -> str or Said
        self.fault = lambda request: None  # -> None, Status, EMPTY, DROP, HANG, or a Said in place of any chat reply
        self.latency = 0.0  # seconds, or a function of the request
        self.model_version = None  # reported in replies; by default the model asked for
        self.rate = None  # requests a second
        self.at_once = None  # requests in flight
        self.retry_after = None  # with a 429: None for no header, seconds, or True for the exact wait in ms
        self.rate_headers = False  # whether replies report the rate limit
        self.keep_requests = True
        for name, value in settings.items():
            getattr(self, name)
            setattr(self, name, value)
        self.requests = []  # model requests only: not /tokenize, /v1/models or /stats
        self.received = 0
        self.statuses = Counter()
        self.peak_concurrency = 0
        self.routes = {"/tokenize": self._tokenize, "/v1/models": self._models, "/stats": self._stats}  # by prefix
        self._port = port
        self._in_flight = 0
        self._bucket = Bucket()
        self._errors = []

    def profile(self, kind="systemone", **fields):
        """A profile's fields, at $1 and $2 for a million tokens in and out. A field set to None is left out."""
        given = _PROFILES[kind] | {"base_url": self.url, "price_input": 1.0, "price_output": 2.0} | fields
        return {name: value for name, value in given.items() if value is not None}

    def __enter__(self):
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._errors:
            raise self._errors[0]

    async def _start(self):
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None, handler_cancellation=True))
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _stop(self):
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        await asyncio.sleep(0)
        await self._runner.cleanup()

    async def _handle(self, http):
        if http.path not in _FORMATS:
            route = next((route for prefix, route in self.routes.items() if http.path.startswith(prefix)), None)
            return await route(http) if route else _response(Status(404))
        raw = await http.content.read()
        self.received += 1
        try:
            request = self.read(http.path, http.headers, raw)
            if self.keep_requests:
                self.requests.append(request)
            reply = self._refusal() or await self._serve(request)
        except Exception as error:
            self._errors.append(error)
            return _response(Status(500, body=repr(error)))
        if reply is DROP:
            http.transport.abort()
            return web.Response()
        request.status = reply.status
        self.statuses[reply.status] += 1
        limit_headers = self._bucket.headers(self.rate, http.path) if self.rate and self.rate_headers else {}
        return _response(reply, limit_headers)

    def read(self, path, headers, raw):
        """A request's bytes as a `Request`."""
        body = orjson.loads(raw)
        request = Request(path, headers, body, self.received, len(raw), time.monotonic(), model=body["model"])
        _FORMATS[path][0](request, body)
        return request

    def answer(self, request, fault=None):
        """The body of the successful reply to a request."""
        judged, said = {}, fault if isinstance(fault, Said) else None
        if fault is None and request.questions is not None:
            for name, question in request.questions.items():
                if (probabilities := self.judge(request.state, name, question)) is not None:
                    judged[name] = probabilities
        elif fault is None:
            said = self.chat(request)
            said = Said(said) if isinstance(said, str) else said
        return _FORMATS[request.path][1](request, judged, said) | {"model": self.model_version or request.model}

    def _refusal(self):
        if self.at_once is not None and self._in_flight >= self.at_once:
            wait = 0.05
        elif not (self.rate and (wait := self._bucket.take(self.rate))):
            return None
        headers = {}
        if self.retry_after is True:
            headers["retry-after-ms"] = str(int(wait * 1000) + 1)
        elif self.retry_after is not None:
            headers["retry-after"] = str(self.retry_after)
        return Status(429, headers, {"error": {"message": "Rate limit reached.", "code": "rate_limit_exceeded"}})

    async def _serve(self, request):
        self._in_flight += 1
        self.peak_concurrency = max(self.peak_concurrency, self._in_flight)
        try:
            fault = self.fault(request)
            if latency := self.latency(request) if callable(self.latency) else self.latency:
                await asyncio.sleep(latency)
            if fault is HANG:
                await asyncio.Event().wait()
            if fault is DROP or isinstance(fault, Status):
                return fault
            return Status(200, body=self.answer(request, fault))
        finally:
            self._in_flight -= 1

    async def _tokenize(self, http):
        tokens = [writing.token_id((await http.json())["prompt"])]
        return web.json_response({"count": 1, "max_model_len": 32768, "tokens": tokens})

    async def _models(self, http):
        models = [
            {"id": one["model"], "object": "model", "created": 0, "owned_by": "fake"} for one in _PROFILES.values()
        ]
        return web.json_response({"object": "list", "data": models})

    async def _stats(self, http):
        counts = {"requests": self.received, "answered": self.statuses[200], "refused": self.statuses[429]}
        return web.json_response(counts | {"peak_concurrency": self.peak_concurrency})


def _response(reply, more_headers=None):
    body = {"error": {"message": f"Fake error {reply.status}."}} if reply.body is None else reply.body
    if not isinstance(body, bytes):
        body = body.encode() if isinstance(body, str) else orjson.dumps(body)
    headers = {"Content-Type": "application/json", **(more_headers or {}), **reply.headers}
    return web.Response(status=reply.status, body=body, headers=headers)


def main():
    parser = argparse.ArgumentParser(description="A fake model provider on loopback.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0.0, help="seconds for each reply")
    parser.add_argument("--rate", type=float, help="requests a second")
    parser.add_argument("--at-once", type=int, help="requests in flight")
    parser.add_argument("--retry-after", type=float, help="seconds to ask for with a 429")
    parser.add_argument("--rate-headers", action="store_true")
    with FakeProvider(keep_requests=False, **vars(parser.parse_args())) as fake:
        print(fake.url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
