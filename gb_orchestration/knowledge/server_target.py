"""A Gligabao server in eval mode as a target."""

import asyncio
import re
import time
import uuid
from collections.abc import Mapping, Sequence

from gb_orchestration.errors import GbError
from gb_orchestration.knowledge.cases import Case
from gb_orchestration.knowledge.observations import Graph, Stored, read_reply
from gb_orchestration.knowledge.server_client import USER, probe, send
from gb_orchestration.knowledge.server_steps import attributed, chunk_size
from gb_orchestration.knowledge.target import CALL_SECONDS, Attempt, Memory, Target, Unsupported
from gb_orchestration.memory.asking import CallFailed
from gb_orchestration.memory.chunks import split
from gb_orchestration.memory.dataset import Json
from gb_orchestration.memory.requests import Remembered
from gb_orchestration.memory.stages import STAGES
from gb_orchestration.memory.trajectory import given
from gb_orchestration.models.catalogue import UnknownProfile, resolve_profile
from gb_orchestration.models.loop import run_async
from gb_orchestration.project import Project

_UNSENT_FIELDS = ("base_url", "max_tokens", "api_key_env")


class ServerTarget(Target):
    """The server calls its own models, with its own key. Only their names and thinking levels can be chosen."""

    concurrency = 2  # it remembers one text at a time, so more would only leave more cases half done at a stop

    def __init__(
        self, project: Project, url: str, models: Mapping[str, str], reasoning: Mapping[str, str], cases: Sequence[Case]
    ) -> None:
        if "query" in models:
            raise GbError("A Gligabao server would ignore a model for query. Leave it out, or use the built-in memory.")
        if "web_search" in reasoning:
            raise GbError("A Gligabao server has no thinking level for web_search. Leave it out.")
        names = {*models.values(), *(name for case in cases for name in case.models.values())}
        self._named = {name: _server_model(project, name) for name in sorted(names)}
        self._models, self._reasoning = models, reasoning
        self.url = url.rstrip("/")
        self.turn = asyncio.Lock()
        version = run_async(probe(self.url))
        self.title = f"Gligabao {version} at {self.url}" if version else f"the server at {self.url}"
        self.identity = version, self._named

    def memory(self, attempt: Attempt) -> Memory:
        """A dataset on the server, under a name that no attempt has had."""
        case = attempt.case
        if "query" in case.models:
            raise Unsupported("the case names a model for query, which a Gligabao server would ignore")
        chosen = {stage: self._named[name] for stage, name in {**case.models, **self._models}.items()}
        of_profiles = {stage: level for stage, (_, level) in chosen.items() if level}
        levels = {**case.reasoning, **of_profiles, **self._reasoning}
        remembering = {
            "models": {stage: model for stage, (model, _) in chosen.items() if stage in STAGES},
            "reasoning": {one: levels[one] for one in STAGES if one in levels and one not in ("query", "web_search")},
        }
        return _ServerMemory(self, attempt, remembering, given({"reasoning": levels.get("query")}))


def _server_model(project: Project, name: str) -> tuple[str, str | None]:
    """The model and thinking level that a name stands for. A name that is no profile's is the server's to know."""
    try:
        profile = resolve_profile(project, name)
    except UnknownProfile:
        return name, None
    if profile.provider != "anthropic":
        raise GbError(f"A Gligabao server calls only Claude models, not {name}. The built-in memory takes any.")
    if unsent := [field for field in _UNSENT_FIELDS if getattr(profile, field)]:
        raise GbError(
            f"A Gligabao server would ignore the {' and '.join(unsent)} of profile {name}. "
            f"Name the model itself, {profile.model}, or use the built-in memory."
        )
    return profile.model, profile.reasoning


class _ServerMemory(Memory):
    def __init__(self, target: ServerTarget, attempt: Attempt, remembering: Json, querying: Json) -> None:
        self._target = target
        self._attempt = attempt
        self._remembering, self._querying = remembering, querying
        self._dataset = f"gb-{re.sub(r'[^A-Za-z0-9._-]', '_', attempt.case.name)[:40]}-{uuid.uuid4().hex[:16]}"

    async def remember(self, item: Remembered) -> Stored:
        body = item.model_dump(mode="json", exclude_none=True) | self._remembering
        reply = await self._call("remember", item.text, body)
        size, wanted = chunk_size(self._attempt.trajectories[-1]["steps"]), self._attempt.case.chunk_size
        # The size is server-wide, and shows only once a text has been split.
        if wanted and size != wanted and (size or len(split(item.text, wanted)) > 1):
            raise Unsupported(f"the server ignores a case's chunk_size. Set chunk_size = {wanted} in its config")
        lists = {name: reply.get(name) or [] for name in ("chunks", "web_searches", "series")}
        return read_reply(Stored, {**reply, **lists, "chunk_size": size}, "the server's reply")

    async def query(self, question: str) -> str:
        return str((await self._call("query", question, {"query": question, **self._querying})).get("answer", ""))

    async def graph(self) -> Graph:
        path = f"/v1/gb/datasets/{self._dataset}/graph?user_id={USER}"
        status, reply = await send(self._target.url, path, None, CALL_SECONDS)
        if status != 404 and (status != 200 or "edges" not in reply):
            raise CallFailed(f"the server gave no graph: HTTP {status}, {reply.get('error')}")
        return read_reply(Graph, {name: reply.get(name) or [] for name in ("entities", "edges")}, "the server's reply")

    async def _call(self, route: str, text: str, body: Json) -> Json:
        body = {"user_id": USER, "dataset": self._dataset, **body}
        # Waiting here, and not in the server's own queue, keeps the times true and the cap one call behind at most.
        async with self._target.turn, self._attempt.work.meter.paying() as charged:
            with self._attempt.recording(f"gligabao-{route}", text) as trajectory:
                started, answered = time.time(), False
                try:
                    status, reply = await send(self._target.url, f"/v1/gb/eval/{route}", body, CALL_SECONDS)
                    answered = status in (400, 404)
                    if (status, reply.get("error")) == (404, "dataset not found"):  # nothing had been stored
                        return {}
                    if status != 200 or not isinstance(reply.get("trajectory"), dict):
                        raise CallFailed(f"{route} failed on the server: HTTP {status}, {reply.get('error')}")
                    trajectory.id = reply.get("trajectory_id", trajectory.id)
                    trajectory.steps, answered = attributed(reply["trajectory"].get("steps") or []), True
                    return reply
                finally:
                    if not answered:
                        message = "The server does not say what a failed call did, or what it cost."
                        trajectory.add("agent", message, route, extra={"seconds": time.time() - started}, metrics={})
                    charged += trajectory.steps
