"""Request and reply bodies of OpenAI's Responses API, which is used for web search."""

from gb_orchestration.models.calls import Chat, Completion, Search, Usage
from gb_orchestration.models.prices import MAX_WEB_SEARCHES, output_limit
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.providers import openai_settings
from gb_orchestration.models.providers.http import Body, count, text_of, without_none
from gb_orchestration.models.questions import InvalidAnswer

PATH = "/v1/responses"


def request_body(profile: Profile, request: Chat) -> Body:
    """The body for a conversation in which the model may search."""
    effort = openai_settings.effort(profile)
    body = {
        "model": profile.model,
        "input": request.messages,
        "max_output_tokens": output_limit(profile, request),
        "temperature": openai_settings.temperature(profile, request),
        "reasoning": {"effort": effort} if effort else None,
        "tools": [{"type": "web_search"}],
        "max_tool_calls": MAX_WEB_SEARCHES,
        "include": ["web_search_call.action.sources"],
        "store": False,
    }
    if request.schema:
        body["text"] = {"format": {"type": "json_schema", **openai_settings.named_schema(request.schema)}}
    return without_none(body)


def read_tokens(usage: Body) -> Usage:
    """The tokens in a reply's `usage`. Its input tokens include the cached ones."""
    details = usage.get("input_tokens_details") or {}
    return Usage(
        count(usage["input_tokens"]),
        count(usage["output_tokens"]),
        count(details.get("cached_tokens") or 0),
        count(details.get("cache_write_tokens") or 0),
    )


def read_usage(body: Body) -> Usage:
    """A reply's tokens and its searches, which `usage` does not count."""
    usage = read_tokens(body["usage"])
    usage.web_searches = len(_search_actions(body))
    return usage


def read_completion(body: Body) -> Completion:
    """The last message of a reply, and the searches behind it."""
    messages = [item for item in body["output"] if item["type"] == "message"]
    parts = messages[-1]["content"] if messages else []
    titles = {
        note["url"]: note["title"]
        for part in parts
        for note in part.get("annotations") or ()
        if note["type"] == "url_citation"
    }
    completion: Completion = {
        "text": "".join(part["text"] for part in parts if part["type"] == "output_text"),
        "stop": "end",
        "searches": [_search(action, titles) for action in _search_actions(body)],
    }
    reason = (body.get("incomplete_details") or {}).get("reason")
    if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
        completion["stop"] = "refused"
    elif body["status"] == "incomplete":
        completion["stop"] = "truncated"
    elif body["status"] != "completed" or not parts:
        raise InvalidAnswer(f"the reply holds no answer: {body.get('error') or body['status']!s:.200}")
    return completion


def _search_actions(body: Body) -> list[Body]:
    """Opening a page, or looking inside one, is no search and has no fee."""
    actions = [item.get("action") or {} for item in body["output"] if item["type"] == "web_search_call"]
    return [action for action in actions if action.get("type") == "search"]


def _search(action: Body, titles: dict[str, str]) -> Search:
    urls = [text_of(source["url"]) for source in action.get("sources") or () if "url" in source]
    query = "; ".join(action.get("queries") or [action.get("query") or ""])
    return {"query": query, "sources": [{"url": url, "title": text_of(titles.get(url) or "")} for url in urls]}
