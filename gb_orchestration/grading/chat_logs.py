"""A `messages` list as a prompt and a response."""

from typing import Any

import orjson

from gb_orchestration.errors import GbError
from gb_orchestration.files.values import as_text

Turn = dict[str, str]


def read_turns(cell: Any, where: str) -> list[Turn]:
    """Each turn's role and text. Tool calls are kept as JSON."""
    if isinstance(cell, str):
        try:
            cell = orjson.loads(cell)
        except orjson.JSONDecodeError:
            cell = None
    if not (cell and isinstance(cell, list) and all(isinstance(turn, dict) and turn.get("role") for turn in cell)):
        raise GbError(f'{where}: messages must be a JSON list of turns, such as [{{"role": "user", "content": "Hi"}}].')
    return [{"role": as_text(turn["role"]).strip().lower(), "content": _content(turn, where)} for turn in cell]


def split_log(turns: list[Turn]) -> tuple[list[Turn], str | None]:
    """The turns before the last assistant turn, and that turn's text. Later turns would give the verdict away."""
    for index in reversed(range(len(turns))):
        if turns[index]["role"] == "assistant":
            return turns[:index], turns[index]["content"]
    return turns, None


def as_prompt(turns: list[Turn]) -> str:
    """A lone user turn as it is, and anything longer as a transcript."""
    if [turn["role"] for turn in turns] == ["user"]:
        return turns[0]["content"]
    return "\n\n".join(f"{turn['role']}: {turn['content']}" for turn in turns)


def _content(turn: dict[str, Any], where: str) -> str:
    content = turn.get("content")
    texts = []
    for part in [*(content if isinstance(content, list) else [content]), turn.get("refusal"), turn.get("tool_calls")]:
        fields = part if isinstance(part, dict) else {}
        kind = as_text(fields.get("type"))
        if any(medium in kind for medium in ("image", "audio", "file", "document")):
            raise GbError(f"{where}: a turn holds a part of type {kind}, and judges read text only. Remove the row.")
        if "thinking" not in kind:
            texts.append(as_text(fields.get("text") if kind.endswith("text") else part or None))
    return "\n".join(filter(None, texts))
