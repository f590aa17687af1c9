"""Request and reply bodies of Chat Completions, for OpenAI and compatible servers."""

from collections.abc import Mapping

from gb_orchestration.models.calls import Chat, Completion, Judgement, Usage
from gb_orchestration.models.prices import output_limit
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.providers import openai_settings
from gb_orchestration.models.providers.http import Body, count, text_of, without_none
from gb_orchestration.models.providers.stated import stated_answers, stated_chat
from gb_orchestration.models.providers.token_probabilities import TOP_LOGPROBS, token_answers, token_chat
from gb_orchestration.models.questions import Answer, InvalidAnswer

PATH = "/v1/chat/completions"


def request_body(profile: Profile, request: Judgement | Chat) -> Body:
    """The body for a conversation, or for all of a judgement's questions."""
    if isinstance(request, Judgement):
        if _reads_tokens(profile, request):
            return request_body(profile, token_chat(request)) | {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        request = stated_chat(request)
    # Reasoning models refuse the older name, and some compatible servers ignore the newer one.
    limit_name = "max_completion_tokens" if openai_settings.is_reasoning_model(profile) else "max_tokens"
    body = {
        "model": profile.model,
        "messages": request.messages,
        limit_name: output_limit(profile, request),
        "temperature": openai_settings.temperature(profile, request),
        "reasoning_effort": openai_settings.effort(profile),
    }
    if request.schema:
        body["response_format"] = {"type": "json_schema", "json_schema": openai_settings.named_schema(request.schema)}
    return without_none(body)


def read_usage(body: Body) -> Usage:
    """A reply's usage. Its prompt tokens include the cached ones."""
    usage = body["usage"]
    details = usage.get("prompt_tokens_details") or {}
    return Usage(
        count(usage["prompt_tokens"]),
        count(usage["completion_tokens"]),
        count(details.get("cached_tokens") or 0),
        count(details.get("cache_write_tokens") or 0),
    )


def read_value(profile: Profile, request: Judgement | Chat, body: Body) -> Mapping[str, Answer] | Completion:
    """What the reply to `request_body` says."""
    choice = body["choices"][0]
    completion = _completion(choice)
    if isinstance(request, Chat):
        return completion
    if _reads_tokens(profile, request):
        return token_answers(request.questions, completion, (choice.get("logprobs") or {}).get("content"))
    return stated_answers(request.questions, completion)


def _reads_tokens(profile: Profile, request: Judgement) -> bool:
    """Decided before asking and never by the reply, so that a column does not mix methods."""
    return openai_settings.gives_token_probabilities(profile) and all(
        len(question.labels) <= TOP_LOGPROBS for question in request.questions.values()
    )


def _completion(choice: Body) -> Completion:
    message, finish = choice["message"], choice.get("finish_reason")
    if message.get("refusal") or finish == "content_filter":
        return {"text": text_of(message.get("refusal") or ""), "stop": "refused"}
    if finish == "length":
        return {"text": text_of(message.get("content") or ""), "stop": "truncated"}
    if finish in ("error", "abort"):
        raise InvalidAnswer(f"the server broke off its reply ({finish})")
    return {"text": text_of(message["content"]), "stop": "end"}
