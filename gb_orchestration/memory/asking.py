"""Asking a stage's model through the engine, with every attempt written to the trajectory."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar, cast

from gb_orchestration.memory.dataset import Json
from gb_orchestration.memory.prompts import PROMPTS, SCHEMAS, message
from gb_orchestration.memory.trajectory import Trajectory, given
from gb_orchestration.models.calls import Call, Chat, Search
from gb_orchestration.models.engine import Engine
from gb_orchestration.models.profile import Profile
from gb_orchestration.store.attempts import Attempt, trace
from gb_orchestration.store.database import Database

T = TypeVar("T")

MAX_TOKENS = {"extract_graph": 8192}


class CallFailed(Exception):
    """A call to a memory gave no result, which is neither a pass nor a fail."""


@dataclass(frozen=True)
class Models:
    """A profile for each stage, and the engine that calls them for one judging."""

    profiles: Mapping[str, Profile]
    engine: Engine
    database: Database
    judging_id: int


@dataclass(frozen=True)
class Asker:
    """The models, for one call to the memory. `name` is that call's alone, and the same when a run resumes."""

    models: Models
    name: str
    trajectory: Trajectory

    async def ask(self, stage: str, part: str, material: Json, read: Callable[[str], T]) -> tuple[T, list[Search]]:
        """A stage's reply as `read` understands it, and the web searches behind it."""
        models, item = self.models, f"{self.name}/{part}"
        messages = [*PROMPTS[stage], message("user", material)]
        chat = Chat(messages, SCHEMAS.get(stage), MAX_TOKENS.get(stage, 4096), web_search=stage == "web_search")
        call = Call(stage, item, chat, lambda reply: read(reply["text"]), salt=f"{models.judging_id}/{item}")
        try:
            outcome = await models.engine.ask(models.profiles[stage], call)
        finally:
            # The journal also has the attempts from before a resume, and those that a stop cut short.
            attempts = trace(models.database, models.judging_id, stage, [item])[item]
            asked_at = attempts[0].created_at if attempts else None
            for place, sent in enumerate(messages, 1):  # an example's reply is ours, and not the model's
                self.trajectory.add("user" if place == len(messages) else "system", sent["content"], stage, asked_at)
            for attempt in attempts:
                self._record(stage, attempt)
        if outcome.status != "answered":
            raise CallFailed(f"{stage} got no usable reply from {models.profiles[stage].model}: {outcome.reason}")
        return read(outcome.value["text"]), outcome.value.get("searches", [])

    def _record(self, stage: str, attempt: Attempt) -> None:
        profile = self.models.profiles[stage]
        tokens = {"prompt_tokens": attempt.input_tokens, "completion_tokens": attempt.output_tokens}
        self.trajectory.add(
            "agent",
            attempt.response.decode(errors="replace") if attempt.error else attempt.value["text"],
            stage,
            attempt.created_at + attempt.seconds,
            {"provider": profile.provider, "seconds": attempt.seconds, "error": attempt.error},
            model_name=attempt.model_version or profile.model,
            reasoning_effort=profile.reasoning,
            metrics=given({**tokens, "cost_usd": attempt.cost_usd}),
        )
        for search in (attempt.value or {}).get("searches", []):
            self.trajectory.tool(stage, "web_search", {"query": search["query"]}, search["sources"])


async def all_of(work: Iterable[Awaitable[T]]) -> list[T]:
    """Run everything at once. After a failure the rest still finishes, since it is paid for."""
    results = await asyncio.gather(*work, return_exceptions=True)
    if failures := [result for result in results if isinstance(result, BaseException)]:
        raise min(failures, key=lambda failure: isinstance(failure, CallFailed))  # a stop of the whole run comes first
    return cast(list[T], results)
