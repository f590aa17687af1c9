"""Which settings OpenAI's models take, in Chat Completions and Responses alike."""

import re
from collections.abc import Mapping
from typing import Any

from gb_orchestration.models.calls import Chat
from gb_orchestration.models.profile import Profile

_REASONS = re.compile(r"(ft:)?(o\d|gpt-([5-9]|[1-9]\d(?!-turbo)))")
_NEVER_REASONS = re.compile(r"(ft:)?gpt-[34]")


def is_reasoning_model(profile: Profile) -> bool:
    """Whether the model is one of OpenAI's that can think: the o series, and GPT-5 and later."""
    return bool(_REASONS.match(profile.model))


def gives_token_probabilities(profile: Profile) -> bool:
    """Whether to ask for 20 alternatives for a token. OpenAI's reasoning models report five at best.

    Another server may report none whatever its model is called, so it is asked only if its profile says so.
    """
    if profile.reasoning == "none":
        return not is_reasoning_model(profile)
    return profile.is_hosted and bool(_NEVER_REASONS.match(profile.model))


def effort(profile: Profile) -> str | None:
    """The reasoning level to send, if any."""
    return None if _NEVER_REASONS.match(profile.model) else profile.reasoning


def temperature(profile: Profile, request: Chat) -> float | None:
    """The profile's is always sent, so that a refusal is seen. The caller's default goes only where it is allowed."""
    if profile.temperature is not None:
        return profile.temperature
    return None if is_reasoning_model(profile) and profile.reasoning != "none" else request.temperature


def named_schema(schema: Mapping[str, Any]) -> dict[str, Any]:
    """A schema for structured output, enforced strictly if it is of the kind that can be."""
    return {"name": "reply", "schema": schema, "strict": _is_strict(schema)}


def _is_strict(schema: Mapping[str, Any]) -> bool:
    fields = schema.get("properties", {})
    closed = schema.get("additionalProperties") is False and set(schema.get("required", ())) == fields.keys()
    if (fields or schema.get("type") == "object") and not closed:
        return False
    parts = (*fields.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ()), schema.get("items"))
    return all(_is_strict(part) for part in parts if isinstance(part, dict))
