"""A vLLM server: label probabilities from one token, and chat as for any OpenAI-compatible server."""

import asyncio
import math
from dataclasses import astuple
from functools import partial

import orjson

from gb_orchestration.models.calls import CallError, Chat, Exchange, Fault, Judgement, Reply, Usage
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import Provider
from gb_orchestration.models.providers import openai_chat
from gb_orchestration.models.providers.distributions import from_token_masses
from gb_orchestration.models.providers.http import MALFORMED, Body, count, read_reply
from gb_orchestration.models.providers.label_prompt import MAX_LABELS, TOO_MANY_LABELS, label_prompt
from gb_orchestration.models.providers.openai import OpenAI
from gb_orchestration.models.questions import Abstention, Answer, InvalidAnswer, Question


class Vllm(OpenAI):
    """One request for each question, in turn, so that the later ones find the state in the prefix cache."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._known_ids: dict[str, set[int]] = {}
        self._tokenizing = asyncio.Lock()

    async def judge(self, request: Judgement) -> Reply:
        """Read each question's distribution from the first token of its reply."""
        answers: dict[str, Answer | Abstention] = {}
        exchanges: list[Exchange] = []
        try:
            for name, question in request.questions.items():
                if len(question.labels) > MAX_LABELS:
                    answers[name] = TOO_MANY_LABELS
                    continue
                messages, tokens = label_prompt(request.state, question)
                ids = [await self._ids_of(token) for token in tokens]
                exchange = await self.post(openai_chat.PATH, _one_token_body(self.profile, messages, ids))
                read_reply(exchange, openai_chat.read_usage, partial(_add_answer, answers, name, question, ids))
                exchanges.append(exchange)
        except CallError as error:
            if exchanges:
                error.exchange = _joined([*exchanges, error.exchange], answered=len(exchanges))
            raise
        return Reply(answers, _joined(exchanges, answered=len(exchanges)) if exchanges else Exchange(usage=Usage(0, 0)))

    async def chat(self, request: Chat) -> Reply:
        """Continue a conversation."""
        if request.web_search:
            raise CallError(Fault.SETUP, "a vLLM server cannot search the web")
        return await super().chat(request)

    async def _ids_of(self, token: str) -> set[int]:
        """A label's ids, without and with a space in front."""
        if token not in self._known_ids:
            async with self._tokenizing:
                if token not in self._known_ids:
                    bare, spaced = await self._tokenize(token), await self._tokenize(f" {token}")
                    if len(bare) != 1:
                        raise CallError(Fault.SETUP, f"{token!r} is not one token for it. Use `provider: openai`")
                    self._known_ids[token] = {*bare, *(spaced if len(spaced) == 1 else ())}
        return self._known_ids[token]

    async def _tokenize(self, text: str) -> list[int]:
        body = {"model": self.profile.model, "prompt": text, "add_special_tokens": False}
        exchange = await self.post("/tokenize", body)
        try:
            return [count(one) for one in orjson.loads(exchange.response)["tokens"]]
        except MALFORMED:
            message = "its /tokenize is not vLLM's. For other servers, use `provider: openai`"
            raise CallError(Fault.SETUP, message, exchange) from None


def connect(profile: Profile) -> Provider:
    """The provider for a `vllm` profile."""
    return Vllm(profile)


def _one_token_body(profile: Profile, messages: list[dict[str, str]], ids: list[set[int]]) -> Body:
    return {
        "model": profile.model,
        "messages": messages,
        "max_tokens": 1,
        "temperature": 1,  # leaves the probabilities as they are, also on a server that reports processed ones
        "logprobs": True,
        "logprob_token_ids": sorted(set().union(*ids)),
        "return_tokens_as_token_ids": True,
        "chat_template_kwargs": {"enable_thinking": False},
    }


def _add_answer(
    answers: dict[str, Answer | Abstention], name: str, question: Question, ids: list[set[int]], body: Body
) -> dict[str, Answer | Abstention]:
    # The sampled token is listed too, label or not, and may so appear twice.
    try:
        listed = body["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
        logprobs = {entry["token"]: entry["logprob"] for entry in listed}
        masses = [sum(math.exp(logprobs[f"token_id:{one}"]) for one in label_ids) for label_ids in ids]
    except (LookupError, TypeError):
        raise InvalidAnswer(
            "the reply lacks the labels' token probabilities. If the server gives none, use `provider: openai`"
        ) from None
    answers[name] = from_token_masses(name, question, masses)
    return answers


def _joined(exchanges: list[Exchange], answered: int) -> Exchange:
    """Several requests as one attempt, a body on each line. Usage is unknown if an answered one reported none."""
    known = all(one.usage for one in exchanges[:answered])
    counts = zip(*(astuple(one.usage) for one in exchanges if one.usage), strict=True)
    return Exchange(
        b"\n".join(one.request for one in exchanges),
        b"\n".join(one.response for one in exchanges),
        Usage(*map(sum, counts)) if known else None,
        exchanges[0].model_version,
        exchanges[-1].headers,
    )
