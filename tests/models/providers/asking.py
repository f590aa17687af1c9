"""Single attempts through a provider, for its tests."""

import asyncio

import pytest

from gb_orchestration.models.calls import CallError, Chat, Judgement
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import open_provider
from gb_orchestration.models.questions import MEETS_CRITERIA, Question, checked_answers
from tests.fakes.provider import Status

JUDGES = ["systemone", "decisions", "openai", "tokens", "anthropic", "vllm"]
WRITERS = ["openai", "anthropic", "vllm"]
QUESTIONS = {
    "correct": MEETS_CRITERIA,
    "quality": Question(type="score", instructions="How good?", criteria=["Unusable", "Poor", "Fair", "Good", "Best"]),
    "preference": Question(type="choice", instructions="Which?", criteria={"tie": "Alike", "B": None, "A": "First"}),
}
STATE = {"task": {"prompt": "2 + 2?"}, "response": "4"}
JUDGEMENT = Judgement(STATE, QUESTIONS)
HELLO = Chat([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}])


def profile_for(fake, kind, **fields):
    """`tokens` is a chat model that is judged by token probabilities."""
    if kind == "tokens":
        return Profile(**fake.profile("openai", model="gpt-4.1", reasoning="none", **fields))
    return Profile(**fake.profile(kind, **fields))


async def attempt(provider, request):
    return await (provider.chat(request) if isinstance(request, Chat) else provider.judge(request))


def with_provider(profile, use):
    async def run():
        provider = open_provider(profile)
        try:
            return await use(provider)
        finally:
            await provider.close()

    return asyncio.run(run())


def ask(fake, kind, request=JUDGEMENT, **fields):
    return with_provider(profile_for(fake, kind, **fields), lambda provider: attempt(provider, request))


def judged(fake, kind, request=JUDGEMENT, **fields):
    """The answers as the engine would store them."""
    return checked_answers(request.questions, ask(fake, kind, request, **fields).value)


def failure(fake, kind, request=JUDGEMENT, **fields):
    with pytest.raises(CallError) as caught:
        ask(fake, kind, request, **fields)
    return caught.value


def only(name):
    return Judgement(STATE, {name: QUESTIONS[name]})


def edit_replies(fake, edit):
    """Have `edit` change each successful reply's body in place."""

    def edited(request):
        body = fake.answer(request)
        edit(body)
        return Status(200, body=body)

    fake.fault = edited
