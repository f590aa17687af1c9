"""OpenAI and compatible servers, through the OpenAI SDK."""

from functools import partial

import httpx2
import openai
import orjson

from gb_orchestration.models.calls import Chat, Exchange, Judgement, Reply
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import Provider
from gb_orchestration.models.providers import openai_chat, openai_decisions, openai_responses
from gb_orchestration.models.providers.http import NO_KEY, Body, api_root, exchanged, http_client, read_reply


class OpenAI(Provider):
    """Judges through Decisions or Chat Completions, and searches through Responses."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._root = api_root(profile, "https://api.openai.com")
        self.client = openai.AsyncOpenAI(
            api_key=profile.api_key() or NO_KEY,
            base_url=f"{self._root}/v1",
            max_retries=0,
            timeout=None,
            http_client=http_client(profile),
        )

    async def judge(self, request: Judgement) -> Reply:
        """Ask all the questions in one request."""
        if self.profile.resolved_mode != "decisions":
            return await self._complete(request)
        exchange = await self.post(openai_decisions.PATH, openai_decisions.request_body(self.profile, request))
        answers = partial(openai_decisions.read_answers, request.questions)
        return read_reply(exchange, openai_decisions.read_usage, answers)

    async def chat(self, request: Chat) -> Reply:
        """Continue a conversation."""
        if not request.web_search:
            return await self._complete(request)
        exchange = await self.post(openai_responses.PATH, openai_responses.request_body(self.profile, request))
        return read_reply(exchange, openai_responses.read_usage, openai_responses.read_completion)

    async def close(self) -> None:
        """Close the connections."""
        await self.client.close()

    async def post(self, path: str, body: Body) -> Exchange:
        """Send a ready body. The SDK's typed methods would spend longer on it than the request takes."""
        call = self.client.post(self._root + path, cast_to=httpx2.Response, content=orjson.dumps(body))
        return await exchanged(call, openai.OpenAIError)

    async def _complete(self, request: Judgement | Chat) -> Reply:
        exchange = await self.post(openai_chat.PATH, openai_chat.request_body(self.profile, request))
        return read_reply(exchange, openai_chat.read_usage, partial(openai_chat.read_value, self.profile, request))


def connect(profile: Profile) -> Provider:
    """The provider for an `openai` profile."""
    return OpenAI(profile)
