"""Request and reply bodies of Anthropic's Messages API."""

import re
from collections.abc import Mapping

from anthropic import transform_schema

from gb_orchestration.models.calls import CallError, Chat, Completion, Fault, Judgement, Search, Usage
from gb_orchestration.models.prices import MAX_WEB_SEARCHES, THINKING_TOKENS, output_limit
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.providers.http import Body, count, text_of
from gb_orchestration.models.providers.stated import stated_answers, stated_chat
from gb_orchestration.models.questions import Answer, InvalidAnswer

PATH = "/v1/messages"

# No model caches fewer than 512 tokens. Marking a prefix that is too short for a model costs nothing.
_SHORTEST_CACHED_CHARACTERS = 1500
_LEAST_THINKING_BUDGET = 1024
# Up to version 4.5, thinking takes a budget of tokens. Later models take an effort.
_TAKES_BUDGET = re.compile(r"claude-(3|[a-z]+-4(-[015])?(-\d{8}|-latest)?$)")


def request_body(profile: Profile, request: Judgement | Chat) -> Body:
    """The body for a conversation, or for all of a judgement's questions."""
    judging = isinstance(request, Judgement)
    chat = stated_chat(request) if isinstance(request, Judgement) else request
    limit = output_limit(profile, request)
    body: Body = {"model": profile.model, "max_tokens": limit, **_thinking(profile, limit, judging)}
    if system := "\n\n".join(message["content"] for message in chat.messages if message["role"] == "system"):
        cached = {"cache_control": {"type": "ephemeral"}} if len(system) >= _SHORTEST_CACHED_CHARACTERS else {}
        body["system"] = [{"type": "text", "text": system, **cached}]
    body["messages"] = [message for message in chat.messages if message["role"] != "system"]
    if chat.schema:
        # The API refuses bounds and open objects, which a caller's schema may have.
        schema = chat.schema if judging else transform_schema(dict(chat.schema))
        body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": schema}
    if chat.web_search:
        body["tools"] = [{"type": "web_search_20250305", "name": "web_search", "max_uses": MAX_WEB_SEARCHES}]
    return body


def read_usage(body: Body) -> Usage:
    """A reply's usage. Its input tokens leave the cached ones out, so they are added."""
    usage = body["usage"]
    read, written = (count(usage.get(f"cache_{kind}_input_tokens") or 0) for kind in ("read", "creation"))
    searches = count((usage.get("server_tool_use") or {}).get("web_search_requests") or 0)
    return Usage(count(usage["input_tokens"]) + read + written, count(usage["output_tokens"]), read, written, searches)


def read_value(request: Judgement | Chat, body: Body) -> Mapping[str, Answer] | Completion:
    """What the reply to `request_body` says."""
    completion = _completion(body)
    if isinstance(request, Judgement):
        return stated_answers(request.questions, completion)
    if request.web_search:
        completion["searches"] = _searches(body["content"])
    return completion


def _thinking(profile: Profile, limit: int, judging: bool) -> Body:
    budget = THINKING_TOKENS.get(profile.reasoning or "")
    if not _TAKES_BUDGET.match(profile.model):
        if budget:
            return {"thinking": {"type": "adaptive"}, "output_config": {"effort": profile.reasoning}}
        # Some models cannot switch thinking off, but all of them take a low effort.
        return {"output_config": {"effort": "low"}} if judging or profile.reasoning == "none" else {}
    if not budget:
        return {}
    if limit <= _LEAST_THINKING_BUDGET:
        raise CallError(Fault.SETUP, f"reasoning needs max_tokens above {_LEAST_THINKING_BUDGET} in the profile")
    budget = budget if budget < limit else max(_LEAST_THINKING_BUDGET, limit // 2)
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def _completion(body: Body) -> Completion:
    texts: list[str] = []
    for block in body["content"]:
        if block["type"] == "text":
            texts.append(block["text"])
        elif block["type"] == "web_search_tool_result":
            texts.clear()  # what came before a search only announced it
    text, reason = "".join(texts), body["stop_reason"]
    if reason == "refusal":
        return {"text": text, "stop": "refused"}
    if reason in ("max_tokens", "model_context_window_exceeded", "pause_turn"):
        return {"text": text, "stop": "truncated"}
    if reason not in ("end_turn", "stop_sequence") or not texts:
        raise InvalidAnswer(f"the reply holds no answer (stop reason {reason!r:.100})")
    return {"text": text, "stop": "end"}


def _searches(blocks: list[Body]) -> list[Search]:
    searches: dict[str, Search] = {}
    for block in blocks:
        if block["type"] == "server_tool_use" and block["name"] == "web_search":
            searches[block["id"]] = {"query": text_of(block["input"]["query"]), "sources": []}
        elif block["type"] == "web_search_tool_result" and isinstance(block["content"], list):  # else it failed
            sources = [{"url": text_of(one["url"]), "title": text_of(one["title"])} for one in block["content"]]
            searches[block["tool_use_id"]]["sources"] = sources
    return list(searches.values())
