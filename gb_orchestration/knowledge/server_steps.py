"""Naming the stage of each step in a Gligabao trajectory, which does not say."""

from datetime import datetime

from gb_orchestration.memory.dataset import Json
from gb_orchestration.memory.trajectory import given

# The tag that opens a prompt tells its stage. Users' text only ever comes after it.
_PROMPT_TAGS = {
    "<reference_time>": "extract_graph",
    "<new_facts>": "resolve_edges",
    "<text>": "summarize_chunk",
    "<current_time>": "query",
}
_TOOL_STAGES = {
    "chunk_text": "chunk",
    "find_candidates_by_name": "resolve_edges",
    "load_candidates": "resolve_edges",
    "search_similar_entities": "embed",
    "select_web_search_entities": "web_search",
    "retrieve_graph": "retrieve",
}


def attributed(steps: list[Json]) -> list[Json]:
    """The steps with `extra.stage`, and `extra.seconds` on each call. The first step is the caller's input."""
    stage, asked_at, named = "input", None, []
    for index, step in enumerate(steps):
        extra = step.get("extra") or {}
        at = datetime.fromisoformat(step["timestamp"]) if step.get("timestamp") else None
        seconds = extra["latency_ms"] / 1000 if "latency_ms" in extra else None
        if step.get("tool_calls"):
            tool = step["tool_calls"][0]["function_name"]
            stage = "store" if tool.startswith("store_") else _TOOL_STAGES.get(tool, tool)
        elif step["source"] == "system":
            prompt = str(steps[min(index + 1, len(steps) - 1)]["message"])
            stage = next((one for tag, one in _PROMPT_TAGS.items() if prompt.startswith(tag)), "other")
            asked_at = at
        elif step["source"] == "agent" and seconds is None and at and asked_at:
            seconds = (at - asked_at).total_seconds()
        # A model's reply with no usage was paid for all the same.
        unmetered: Json = {"metrics": {}} if step.get("model_name") else {}
        named.append({**unmetered, **step, "extra": {**given({"stage": stage, "seconds": seconds}), **extra}})
    return named


def chunk_size(steps: list[Json]) -> int | None:
    """The size that the server split a text at, if it did."""
    calls = (call for step in steps for call in step.get("tool_calls") or () if call["function_name"] == "chunk_text")
    return next((call["arguments"].get("chunk_size") for call in calls), None)
