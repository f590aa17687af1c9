"""The record of one call to a memory, in the Agent Trajectory Interchange Format. Each step names its stage."""

import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import orjson

from gb_orchestration.memory.dataset import Json


class Trajectory:
    """Steps as they happen."""

    def __init__(self, agent: str, session: str, text: str) -> None:
        self.id = str(uuid.uuid4())
        self.notes: str | None = None
        self.steps: list[Json] = []
        self._head = {"session_id": session, "agent": {"name": agent, "version": "1"}}
        self.add("user", text, "input")

    def add(
        self, source: str, message: str, stage: str, at: float | None = None, extra: Json | None = None, **fields: Any
    ) -> None:
        """Append a step. One that has `metrics` is a call that took time and may have cost money."""
        timestamp = datetime.fromtimestamp(at or time.time(), UTC).isoformat()
        head = {"step_id": len(self.steps) + 1, "timestamp": timestamp, "source": source, "message": message}
        self.steps.append({**head, **given(fields), "extra": {"stage": stage, **given(extra or {})}})

    def tool(self, stage: str, name: str, arguments: Json, result: object) -> None:
        """Append work that was not a model's reply."""
        call = f"call_{len(self.steps) + 1}"
        calls = [{"tool_call_id": call, "function_name": name, "arguments": arguments}]
        results = [{"source_call_id": call, "content": orjson.dumps(result).decode()}]
        self.add("agent", name, stage, tool_calls=calls, observation={"results": results})

    def document(self) -> Json:
        """The trajectory so far."""
        head = {"schema_version": "ATIF-v1.8", "trajectory_id": self.id, **self._head, "notes": self.notes}
        return given(head) | {"steps": self.steps, "final_metrics": final_metrics(self.steps)}


@contextmanager
def recording(kept: list[Json], agent: str, session: str, text: str) -> Iterator[Trajectory]:
    """A trajectory that is added to `kept` however the block ends."""
    trajectory = Trajectory(agent, session, text)
    try:
        yield trajectory
    except BaseException as error:
        trajectory.notes = f"The call failed: {error}" if isinstance(error, Exception) else "The call was cancelled."
        raise
    finally:
        kept.append(trajectory.document())


@dataclass
class StageTotal:
    """What a stage's calls used. The cost is None if that of any call is unknown."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    seconds: float = 0.0

    def __add__(self, other: "StageTotal") -> "StageTotal":
        return StageTotal(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd,
            self.seconds + other.seconds,
        )


def stage_totals(steps: Iterable[Json]) -> dict[str, StageTotal]:
    """The calls among these steps, added up by stage."""
    totals: dict[str, StageTotal] = {}
    for step in steps:
        if (metrics := step.get("metrics")) is not None:
            tokens = metrics.get("prompt_tokens") or 0, metrics.get("completion_tokens") or 0
            call = StageTotal(1, *tokens, metrics.get("cost_usd"), step["extra"].get("seconds", 0.0))
            totals[step["extra"]["stage"]] = totals.get(step["extra"]["stage"], StageTotal()) + call
    return totals


def final_metrics(steps: list[Json]) -> Json:
    """A trajectory's totals. An unknown cost is left out."""
    total = sum(stage_totals(steps).values(), StageTotal())
    tokens = {"total_prompt_tokens": total.input_tokens, "total_completion_tokens": total.output_tokens}
    return given({**tokens, "total_cost_usd": total.cost_usd, "total_steps": len(steps)})


def given(fields: Mapping[str, Any]) -> Json:
    """The fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}
