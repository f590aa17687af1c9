"""Anthropic's models, through the Anthropic SDK."""

from functools import partial

import anthropic
import httpx2
import orjson

from gb_orchestration.models.calls import Chat, Judgement, Reply
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import Provider
from gb_orchestration.models.providers.anthropic_messages import PATH, read_usage, read_value, request_body
from gb_orchestration.models.providers.http import NO_KEY, api_root, exchanged, http_client, read_reply


class Anthropic(Provider):
    """Judges by stated probabilities, as the API reports no token probabilities."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._root = api_root(profile, "https://api.anthropic.com")
        self.client = anthropic.AsyncAnthropic(
            api_key=profile.api_key() or NO_KEY,
            base_url=self._root,
            max_retries=0,
            timeout=None,
            open_telemetry=False,
            http_client=http_client(profile),
        )

    async def judge(self, request: Judgement) -> Reply:
        """Ask all the questions in one request."""
        return await self._ask(request)

    async def chat(self, request: Chat) -> Reply:
        """Continue a conversation."""
        return await self._ask(request)

    async def close(self) -> None:
        """Close the connections."""
        await self.client.close()

    async def _ask(self, request: Judgement | Chat) -> Reply:
        content = orjson.dumps(request_body(self.profile, request))
        call = self.client.post(self._root + PATH, cast_to=httpx2.Response, content=content)
        return read_reply(await exchanged(call, anthropic.AnthropicError), read_usage, partial(read_value, request))


def connect(profile: Profile) -> Provider:
    """The provider for an `anthropic` profile."""
    return Anthropic(profile)
