"""Conversations: settings, stops, searches and usage."""

from dataclasses import replace

import pytest
from anthropic.types import Message
from openai.types import Decision
from openai.types.chat import ChatCompletion
from openai.types.responses import Response
from typesafe_sdk import SystemOneResponse

from gb_orchestration.models.calls import Chat, Fault, Judgement, Usage
from gb_orchestration.models.questions import Question
from tests.fakes.provider import EMPTY, Said
from tests.models.providers.asking import HELLO, JUDGEMENT, STATE, WRITERS, ask, edit_replies, failure

SEARCH = replace(HELLO, web_search=True)
SEARCHES = [{"query": "tides", "sources": [{"url": "https://example.org/tides", "title": "Tides"}]}]
ROUTES = [pytest.param(kind, HELLO, id=kind) for kind in WRITERS] + [pytest.param("openai", SEARCH, id="responses")]
OPEN_SCHEMA = {"type": "object", "properties": {"score": {"type": "integer", "maximum": 5}}, "required": ["score"]}
CLOSED_SCHEMA = OPEN_SCHEMA | {"additionalProperties": False}


@pytest.mark.parametrize(("kind", "chat"), ROUTES)
def test_a_conversation_is_continued(fake, kind, chat):
    fake.chat = lambda _: "Hi."
    value = ask(fake, kind, chat).value
    assert (value["text"], value["stop"]) == ("Hi.", "end")
    assert fake.requests[0].messages == HELLO.messages


@pytest.mark.parametrize(("kind", "chat"), ROUTES)
@pytest.mark.parametrize("stop", ["truncated", "refused"])
def test_an_unfinished_reply_says_so(fake, kind, chat, stop):
    fake.chat = lambda _: Said("Half", stop)
    assert ask(fake, kind, chat).value["stop"] == stop


@pytest.mark.parametrize(("kind", "chat"), ROUTES)
def test_a_reply_without_a_message_is_invalid(fake, kind, chat):
    fake.fault = lambda _: EMPTY
    assert failure(fake, kind, chat).fault is Fault.INVALID


@pytest.mark.parametrize(("kind", "chat"), ROUTES)
def test_a_schema_is_sent(fake, kind, chat):
    assert ask(fake, kind, replace(chat, schema=CLOSED_SCHEMA)).value["text"] == '{"score":0}'


@pytest.mark.parametrize(("schema", "strict"), [(CLOSED_SCHEMA, True), (OPEN_SCHEMA, False)], ids=["closed", "open"])
def test_openai_is_strict_only_about_a_schema_that_allows_it(fake, schema, strict):
    ask(fake, "openai", replace(HELLO, schema=schema))
    assert fake.requests[0].body["response_format"]["json_schema"]["strict"] is strict


def test_anthropic_gets_a_closed_schema_without_bounds(fake):
    ask(fake, "anthropic", replace(HELLO, schema=OPEN_SCHEMA))
    schema = fake.requests[0].schema
    assert schema["additionalProperties"] is False
    assert "maximum" not in schema["properties"]["score"]


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_web_searches_are_reported_and_counted(fake, kind):
    fake.chat = lambda _: Said("High at noon.", searches=SEARCHES)
    reply = ask(fake, kind, SEARCH)
    assert fake.requests[0].web_search
    assert reply.value == {"text": "High at noon.", "stop": "end", "searches": SEARCHES}
    assert reply.exchange.usage.web_searches == 1


@pytest.mark.parametrize(("kind", "chat"), [("systemone", HELLO), ("vllm", SEARCH)], ids=["text", "search"])
def test_what_a_provider_cannot_do_stops_the_run(fake, kind, chat):
    assert failure(fake, kind, chat).fault is Fault.SETUP


def effort(level):
    return {"output_config": {"effort": level}}


def budget(tokens):
    return {"thinking": {"type": "enabled", "budget_tokens": tokens}}


SETTINGS = {
    "GPT-4": ("openai", {"model": "gpt-4o", "reasoning": "high", "max_tokens": 9}, {"max_tokens": 9, "temperature": 0}),
    "GPT-6": ("openai", {"model": "gpt-6-sol"}, {"max_completion_tokens": 100}),
    "GPT-6 thinking": (
        "openai",
        {"model": "gpt-6-sol", "reasoning": "low"},
        {"max_completion_tokens": 2148, "reasoning_effort": "low"},
    ),
    "GPT-6 not thinking": (
        "openai",
        {"model": "gpt-6-sol", "reasoning": "none"},
        {"max_completion_tokens": 100, "reasoning_effort": "none", "temperature": 0},
    ),
    "own temperature": ("vllm", {"temperature": 0.7}, {"max_tokens": 100, "temperature": 0.7}),
    "Claude": ("anthropic", {"model": "claude-opus-5-6"}, {"max_tokens": 100}),
    "Claude not thinking": (
        "anthropic",
        {"model": "claude-opus-5-6", "reasoning": "none"},
        {"max_tokens": 100} | effort("low"),
    ),
    "Claude thinking": (
        "anthropic",
        {"model": "claude-sonnet-4-6", "reasoning": "medium"},
        {"max_tokens": 8292, "thinking": {"type": "adaptive"}} | effort("medium"),
    ),
    "older Claude": ("anthropic", {"model": "claude-sonnet-4-5", "reasoning": "none"}, {"max_tokens": 100}),
    "older Claude thinking": (
        "anthropic",
        {"model": "claude-haiku-4-5-20251001", "reasoning": "low"},
        {"max_tokens": 2148} | budget(2048),
    ),
    "older Claude with little room": (
        "anthropic",
        {"model": "claude-haiku-4-5", "reasoning": "high", "max_tokens": 4000},
        {"max_tokens": 4000} | budget(2000),
    ),
}


@pytest.mark.parametrize(("kind", "fields", "sent"), SETTINGS.values(), ids=SETTINGS)
def test_a_model_gets_only_the_settings_it_takes(fake, kind, fields, sent):
    ask(fake, kind, Chat(HELLO.messages[1:], max_tokens=100, temperature=0), **fields)
    assert {name: value for name, value in fake.requests[0].body.items() if name not in ("model", "messages")} == sent


@pytest.mark.parametrize(("words", "cached"), [(1, False), (500, True)], ids=["short", "long"])
def test_anthropic_caches_questions_that_are_long_enough(fake, words, cached):
    ask(fake, "anthropic", Judgement(STATE, {"good": Question(type="noul", instructions="Good? " * words)}))
    (system,) = fake.requests[0].body["system"]
    assert ("cache_control" in system) is cached
    assert "2 + 2?" not in system["text"]


CACHED = {"cached_tokens": 17_817, "cache_write_tokens": 6}
USAGES = {
    "chat": ("openai", HELLO, {"prompt_tokens": 17_903, "completion_tokens": 5, "prompt_tokens_details": CACHED}),
    "responses": ("openai", SEARCH, {"input_tokens": 17_903, "output_tokens": 5, "input_tokens_details": CACHED}),
    "anthropic": (
        "anthropic",
        HELLO,
        {"input_tokens": 80, "output_tokens": 5, "cache_read_input_tokens": 17_817, "cache_creation_input_tokens": 6},
    ),
}


@pytest.mark.parametrize(("kind", "chat", "usage"), USAGES.values(), ids=USAGES)
def test_cached_tokens_are_counted_once(fake, kind, chat, usage):
    edit_replies(fake, lambda body: body.update(usage=usage))
    assert ask(fake, kind, chat).exchange.usage == Usage(17_903, 5, 17_817, 6)


@pytest.mark.parametrize(
    ("kind", "asked", "reply_type"),
    [
        pytest.param("systemone", JUDGEMENT, SystemOneResponse, id="systemone"),
        pytest.param("decisions", JUDGEMENT, Decision, id="decisions"),
        pytest.param("tokens", JUDGEMENT, ChatCompletion, id="chat completions"),
        pytest.param("openai", SEARCH, Response, id="responses"),
        pytest.param("anthropic", SEARCH, Message, id="messages"),
    ],
)
def test_the_fakes_replies_fit_the_sdks_own_types(fake, kind, asked, reply_type):
    fake.chat = lambda _: Said("High at noon.", searches=SEARCHES)
    assert reply_type.model_validate_json(ask(fake, kind, asked).exchange.response).model == fake.requests[0].model
