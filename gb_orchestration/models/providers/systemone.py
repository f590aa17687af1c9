"""System One: Jev, Kev and compatible servers, which answer typed questions natively."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from typesafe_sdk import AsyncTypeSafeClient, RetryPolicy, TypeSafeError
from typesafe_sdk.constants import DEFAULT_BASE_URL

from gb_orchestration.errors import GbError
from gb_orchestration.models.calls import Judgement, Reply, Usage
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import Provider
from gb_orchestration.models.providers.distributions import distribution, yes_or_no
from gb_orchestration.models.providers.http import NO_KEY, Body, api_root, count, exchanged, http_client, read_reply
from gb_orchestration.models.questions import Answer, InvalidAnswer, Method, Question


class _Unread(BaseModel):
    """Has the SDK skip its own parsing, which lets missing answers through."""


class SystemOne(Provider):
    """`POST /v1/systemone` through typesafe-sdk."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        try:
            self._client = AsyncTypeSafeClient(
                api_key=profile.api_key() or NO_KEY,
                model=profile.model,
                base_url=api_root(profile, DEFAULT_BASE_URL),
                retry=RetryPolicy(max_retries=0),
                http_client=http_client(profile),
                compression=False,  # other servers refuse zstd, and the recorded request stays readable
            )
        except TypeSafeError as error:
            raise GbError(f"{profile.key_variable} is not usable: {error}") from None

    async def judge(self, request: Judgement) -> Reply:
        """Ask all the questions in one request."""
        questions: dict[str, Any] = {name: question.wire for name, question in request.questions.items()}
        call = self._client.system_one(request.state, questions, response_model=_Unread)
        exchange = await exchanged(call, TypeSafeError)
        return read_reply(exchange, read_usage, lambda body: read_answers(request.questions, body))

    async def close(self) -> None:
        """Close the connections."""
        await self._client.aclose()


def connect(profile: Profile) -> Provider:
    """The provider for a `systemone` profile."""
    return SystemOne(profile)


def read_usage(body: Body) -> Usage:
    """A reply's usage."""
    usage = body["usage"]
    return Usage(count(usage["input_tokens"]), count(usage.get("output_tokens") or 0))


def read_answers(questions: Mapping[str, Question], body: Body) -> dict[str, Answer]:
    """The answers in a reply, by question."""
    # vLLM, known by its diagnostics, reads label tokens. Its confidence means something else, so it is computed afresh.
    from_vllm = "diagnostics" in body
    method: Method = "token_probabilities" if from_vllm else "native"
    answers = {}
    for name, question in questions.items():
        if (given := body["answers"].get(name)) is None:
            continue
        if given["type"] != question.type:
            raise InvalidAnswer(f"{name} is a {question.type} question, but was answered as {given['type']!r}")
        if question.type == "noul":
            answers[name] = yes_or_no(given["noul"], method)
        else:
            confidence = None if from_vllm else given.get("confidence")
            choice = given.get("choice") if question.type == "choice" else None
            answers[name] = Answer(distribution(given["probabilities"]), method, confidence, choice)
    return answers
