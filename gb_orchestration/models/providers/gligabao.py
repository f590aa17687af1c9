"""A trained model on a Gligabao server, through its infer route. The profile's `model` is its id there."""

from urllib.parse import quote

import httpx2
import orjson

from gb_orchestration.errors import GbError
from gb_orchestration.models.calls import CallError, Chat, Completion, Fault, Judgement, Reply, Usage
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import Provider
from gb_orchestration.models.providers.http import Body, api_root, count, exchanged, http_client, read_reply, text_of

COLDEST = 0.01  # the server refuses 0


class Gligabao(Provider):
    """Sends one prompt. The server's sidecar puts it in the model's chat template."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._url = f"{api_root(profile, '')}/v1/gb/training/models/{quote(profile.model, safe='')}/infer"
        self._client = http_client(profile)

    async def judge(self, request: Judgement) -> Reply:
        """The route gives no probabilities."""
        raise CallError(Fault.SETUP, "a Gligabao model writes text, and cannot answer typed questions")

    async def chat(self, request: Chat) -> Reply:
        """The route has no roles, so a system message goes in front of the question."""
        if request.web_search:
            raise CallError(Fault.SETUP, "a Gligabao model cannot search the web")
        limit = self.profile.max_tokens or request.max_tokens
        temperature = request.temperature if self.profile.temperature is None else self.profile.temperature
        prompt = "\n\n".join(message["content"] for message in request.messages)
        body = orjson.dumps({"prompt": prompt, "max_tokens": limit, "temperature": max(temperature or 0, COLDEST)})
        sending = self._client.post(self._url, content=body, headers={"content-type": "application/json"})

        def completion(reply: Body) -> Completion:
            cut_off = (reply.get("output_tokens") or 0) >= limit
            return Completion(text=text_of(reply["response"]), stop="truncated" if cut_off else "end")

        return read_reply(await exchanged(sending, httpx2.HTTPError), _usage, completion)

    async def close(self) -> None:
        """Close the connections."""
        await self._client.aclose()


def connect(profile: Profile) -> Provider:
    """The provider for a `gligabao` profile."""
    if not profile.base_url:
        raise GbError(f"The profile of Gligabao model {profile.model} needs a base_url, such as http://127.0.0.1:7878.")
    return Gligabao(profile)


def _usage(reply: Body) -> Usage:
    return Usage(count(reply["input_tokens"]), count(reply["output_tokens"]))
