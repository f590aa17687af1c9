"""Hugging Face models in this process, with no key: chat models and entailment models."""

import asyncio
import importlib.util
from concurrent.futures import Future
from threading import Thread

from gb_orchestration.errors import GbError
from gb_orchestration.models.calls import CallError, Chat, Fault, Judgement, Reply
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import Provider


class LocalProvider(Provider):
    """Loads the model at the first call, and hands every call to the provider for its mode."""

    remote = False

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._opening: asyncio.Future[Provider] | None = None
        self._opened: Provider | None = None

    async def judge(self, request: Judgement) -> Reply:
        """Answer by label logits, or by entailment."""
        return await (await self._open()).judge(request)

    async def chat(self, request: Chat) -> Reply:
        """Generate with the model's chat template."""
        if self.profile.resolved_mode == "entailment":
            raise CallError(Fault.SETUP, "an entailment model cannot write text. Use a chat model here")
        if request.web_search:
            raise CallError(Fault.SETUP, "a local model cannot search the web. Use a hosted model here")
        return await (await self._open()).chat(request)

    async def close(self) -> None:
        """Drop the queued work. The weights stay loaded for the next provider."""
        if self._opening:
            self._opening.cancel()
        if self._opened:
            await self._opened.close()

    async def _open(self) -> Provider:
        if self._opening is None:
            opening: Future[Provider] = Future()
            opening.set_running_or_notify_cancel()
            # A daemon thread, because Python waits at exit for a pool's threads, and so for a whole download.
            Thread(target=self._load, args=[opening], daemon=True).start()
            self._opening = asyncio.wrap_future(opening)
        self._opened = await asyncio.shield(self._opening)
        return self._opened

    def _load(self, opening: Future[Provider]) -> None:
        from gb_orchestration.models.providers.local_loading import load

        try:
            loaded = load(self.profile)
            if self.profile.resolved_mode == "entailment":
                from gb_orchestration.models.providers.local_entailment import EntailmentProvider

                opening.set_result(EntailmentProvider(self.profile, loaded))
            else:
                from gb_orchestration.models.providers.local_chat import ChatProvider

                opening.set_result(ChatProvider(self.profile, loaded))
        except Exception as error:
            opening.set_exception(error)


def connect(profile: Profile) -> Provider:
    """A provider for the profile. Nothing is imported or downloaded until it is asked something."""
    if missing := [name for name in ("torch", "transformers", "peft") if importlib.util.find_spec(name) is None]:
        raise GbError(
            f"{profile.model} runs in this process, which needs {', '.join(missing)}. "
            'Install the extra from the project\'s source folder: pip install ".[local]"'
        )
    return LocalProvider(profile)
