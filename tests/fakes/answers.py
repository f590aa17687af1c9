"""What a test tells the fake provider to say, and what it says by default."""

import zlib
from dataclasses import dataclass, field
from typing import Any

import orjson


@dataclass
class Request:
    """One request as received. `status` is None until it is answered, and stays so if it never is.

    A judging request has `state` and `questions` (in System One's form, whatever the wire); any other has neither.
    `messages` starts with the system prompt, if any. A one-token prompt (vllm) names its single question "".
    """

    path: str
    headers: Any
    body: Any
    number: int = 0
    size: int = 0
    received_at: float = 0.0
    status: int | None = None
    model: str | None = None
    state: Any = None
    questions: dict | None = None
    messages: list | None = None
    schema: dict | None = None
    web_search: bool = False


@dataclass
class Said:
    """A chat reply. `stop` is end, truncated or refused; a search is `{query, sources: [{url, title}]}`."""

    text: str = ""
    stop: str = "end"
    searches: list = field(default_factory=list)


@dataclass
class Status:
    """A fault: any status, with headers and a body (bytes, text or JSON; by default an error message)."""

    status: int
    headers: dict = field(default_factory=dict)
    body: Any = None


EMPTY = "a fault: HTTP 200 with usage and no answers"
DROP = "a fault: the connection closes without a reply"
HANG = "a fault: no reply until the client gives up"


def labels_of(question):
    """A question's labels: false and true, levels from 0, or its options."""
    if question["type"] == "noul":
        return ["false", "true"]
    if question["type"] == "score":
        return [str(level) for level in range(len(question["criteria"]))]
    return list(question["criteria"])


def default_judge(state, name, question):
    """Probabilities by label, with one clear favourite, fixed by the state and the question's first line."""
    labels = labels_of(question)
    first_line = question["instructions"].partition("\n")[0]
    seed = zlib.crc32(orjson.dumps([state, first_line], option=orjson.OPT_SORT_KEYS))
    # Multiples of 1/1024 add up exactly, so every wire format gives back the same floats.
    other = (32 + (seed >> 8) % 384) // (len(labels) - 1) / 1024
    probabilities = dict.fromkeys(labels, other)
    probabilities[labels[seed % 251 % len(labels)]] = 1 - other * (len(labels) - 1)
    return probabilities


def default_chat(request):
    """A fixed text, or the smallest value that fits the request's schema."""
    return orjson.dumps(_smallest(request.schema)).decode() if request.schema else "A fake reply."


def _smallest(schema):
    if "enum" in schema:
        return schema["enum"][0]
    kind = schema.get("type")
    if kind == "object":
        return {name: _smallest(part) for name, part in schema.get("properties", {}).items()}
    return {"array": [], "string": "fake", "number": 0, "integer": 0, "boolean": False}.get(str(kind))
