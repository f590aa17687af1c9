"""The user's own memory as a target: a Python class with `remember` and `query`, and perhaps `graph`."""

import asyncio
import functools
import importlib
import inspect
import queue
import re
import sys
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from datetime import datetime
from pathlib import Path
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.hashing import sha256_file
from gb_orchestration.files.values import flaw
from gb_orchestration.knowledge.observations import Graph, Stored, read_reply
from gb_orchestration.knowledge.target import CALL_SECONDS, Attempt, Memory, Target, Unsupported
from gb_orchestration.memory.asking import CallFailed
from gb_orchestration.memory.dataset import Json
from gb_orchestration.memory.requests import Remembered
from gb_orchestration.memory.trajectory import given
from gb_orchestration.project import Project


class ClassTarget(Target):
    """Each attempt makes an instance of its own."""

    concurrency = 8

    def __init__(self, project: Project, reference: str) -> None:
        if not re.fullmatch(r"\w+(\.\w+)*:\w+", reference):
            raise GbError(f"--memory takes MODULE:CLASS, such as my_memory:Memory, but got {reference!r}.")
        module_name, class_name = reference.split(":")
        if str(project.root) not in sys.path:
            sys.path.insert(0, str(project.root))
        try:
            module = importlib.import_module(module_name)
            self.kind = getattr(module, class_name)
        except Exception as error:
            raise GbError(f"Cannot load {reference} from {project.root}: {_explained(error)}") from None
        if missing := [name for name in ("remember", "query") if not callable(getattr(self.kind, name, None))]:
            raise GbError(f"{reference} has no {' or '.join(missing)} method. A memory needs remember and query.")
        self.title = reference
        self.identity = module.__file__ and sha256_file(Path(module.__file__))

    def memory(self, attempt: Attempt) -> Memory:
        """An instance, if its `remember` takes all that the case gives."""
        for item in attempt.case.remember:
            needed = _needs(item, attempt)
            if missing := needed.keys() - _taken(self.kind.remember, needed).keys():
                raise Unsupported(f"the memory's remember does not take {' or '.join(sorted(missing))}")
        return _OwnMemory(self, attempt)


def _needs(item: Remembered, attempt: Attempt) -> Json:
    series = item.timeseries and item.timeseries.model_dump(mode="json", exclude_none=True)
    return given({"web_search": item.web_search or None, "timeseries": series, "chunk_size": attempt.case.chunk_size})


def _taken(function: Callable[..., Any], offered: Json) -> Json:
    parameters = inspect.signature(function).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    return {name: value for name, value in offered.items() if takes_any or name in parameters}


def _explained(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    is_ours = place.filename == __file__ or "importlib" in place.filename
    where = "" if is_ours else f" ({place.filename}, line {place.lineno})"
    return f"{type(error).__name__}: {error}{where}".encode(errors="replace").decode()


class _OwnMemory(Memory):
    """All of an instance's plain methods run on one thread, as a SQLite connection needs, and one at a time."""

    def __init__(self, target: ClassTarget, attempt: Attempt) -> None:
        self._target = target
        self._attempt = attempt
        self._instance: Any = None
        self._turn = asyncio.Lock()
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        # A daemon thread, because Python waits at exit for a pool's threads, and so for a memory that hangs.
        threading.Thread(target=self._work, daemon=True).start()

    async def remember(self, item: Remembered) -> Stored:
        if self._instance is None:
            kind = self._target.kind
            self._instance = await self._run(kind, **_taken(kind, {"dataset": f"gb-{uuid.uuid4().hex}"}))
        when = datetime.fromisoformat(item.reference_time or self._attempt.work.now)
        offered = {"reference_time": when, "kind": item.kind, **_needs(item, self._attempt)}
        reply = await self._call("remember", item.text, **_taken(self._instance.remember, offered))
        return read_reply(Stored, reply if isinstance(reply, Mapping) else {}, "what remember returned")

    async def query(self, question: str) -> str:
        answer = _answer(await self._call("query", question))
        if not isinstance(answer, str) or flaw(answer):
            raise CallFailed('query must return text, or a dict with text under "answer"')
        return answer

    async def graph(self) -> Graph | None:
        if not callable(method := getattr(self._instance, "graph", None)):
            return None
        graph = await self._run(method)
        return read_reply(Graph, graph if isinstance(graph, Mapping) else {"edges": graph}, "what graph returned")

    def close(self) -> None:
        self._jobs.put(None)

    async def _call(self, method: str, text: str, **options: Any) -> Any:
        async with self._turn, self._attempt.work.meter.paying() as charged:
            with self._attempt.recording(f"{self._target.title}.{method}", text) as trajectory:
                started, reply = time.time(), None
                try:
                    reply = await self._run(getattr(self._instance, method), text, **options)
                    return reply
                finally:
                    cost = reply.get("cost_usd") if isinstance(reply, Mapping) else None
                    metrics = {"cost_usd": float(cost)} if isinstance(cost, int | float) and 0 <= cost < 1e9 else {}
                    said = "" if reply is None else str(_answer(reply) or reply).encode(errors="replace").decode()
                    trajectory.add("agent", said, method, extra={"seconds": time.time() - started}, metrics=metrics)
                    charged += trajectory.steps

    async def _run(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        done: Future[Any] = Future()
        self._jobs.put((functools.partial(function, *arguments, **options), done))
        try:
            async with asyncio.timeout(CALL_SECONDS) as limit:
                result = await asyncio.wrap_future(done)
                return await result if inspect.isawaitable(result) else result
        except Exception as error:
            cause = f"gave no reply within {CALL_SECONDS} s" if limit.expired() else f"raised {_explained(error)}"
            raise CallFailed(f"the memory {cause}") from None

    def _work(self) -> None:
        while job := self._jobs.get():
            function, done = job
            if done.set_running_or_notify_cancel():
                try:
                    done.set_result(function())
                except (Exception, SystemExit) as error:
                    done.set_exception(error if isinstance(error, Exception) else RuntimeError("it called exit"))


def _answer(reply: Any) -> Any:
    return reply.get("answer") if isinstance(reply, Mapping) else reply
