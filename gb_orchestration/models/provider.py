"""The one interface to every provider. To add one, add a module under `providers` and name it in `Profile`."""

import importlib
from abc import ABC, abstractmethod
from typing import Literal

from gb_orchestration.models.calls import CallError, Chat, Fault, Judgement, Reply
from gb_orchestration.models.profile import Profile


class Provider(ABC):
    """Makes single attempts. It never retries, and reports every failure as a `CallError`."""

    #: Whether the engine should time attempts out and pace them, as it must for a server.
    remote = True

    def __init__(self, profile: Profile) -> None:
        self.profile = profile

    @abstractmethod
    async def judge(self, request: Judgement) -> Reply:
        """Answer every question with a distribution, or abstain from it."""

    async def chat(self, request: Chat) -> Reply:
        """Continue a conversation."""
        raise CallError(Fault.SETUP, f"{self.profile.model} answers typed questions only, and cannot write text")

    @abstractmethod
    async def close(self) -> None:
        """Release connections and threads."""


def open_provider(profile: Profile) -> Provider:
    """Import the profile's provider, and call its `connect(profile)`."""
    provider: Provider = importlib.import_module(f"{__package__}.providers.{profile.provider}").connect(profile)
    return provider


def can(profile: Profile, ability: Literal["chat", "web_search"]) -> bool:
    """What a profile can do besides judging, known without importing its provider."""
    if ability == "web_search":
        return profile.provider == "anthropic" or (profile.provider == "openai" and profile.model.startswith("gpt-"))
    return profile.provider != "systemone" and profile.resolved_mode != "entailment"
