"""A profile: the one way to name a model and how to call it."""

import os
from functools import cached_property
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, model_validator

from gb_orchestration.errors import GbError

Reasoning = Literal["none", "low", "medium", "high"]

# The prefix of each hosted provider's `_API_KEY` and `_BASE_URL` variables.
HOSTED = {"systemone": "TYPESAFE", "openai": "OPENAI", "anthropic": "ANTHROPIC"}
ANSWER_FIELDS = ("provider", "model", "mode", "base_url", "temperature", "reasoning", "max_tokens", "weights_sha256")
_MODES = {"openai": ("decisions", "chat"), "local": ("entailment", "chat")}


class Profile(BaseModel):
    """The fields in `ANSWER_FIELDS` can change an answer. The rest only change how it is fetched."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    provider: Literal["systemone", "openai", "anthropic", "vllm", "local", "vllm_serve", "gligabao"]
    model: str = Field(min_length=1)
    mode: Literal["decisions", "chat", "entailment"] | None = None
    base_url: str | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    reasoning: Reasoning | None = None
    max_tokens: int | None = Field(default=None, ge=1)
    weights_sha256: str | None = None

    api_key_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    price_input: float | None = Field(default=None, ge=0, description="USD per million tokens")
    price_output: float | None = Field(default=None, ge=0, description="USD per million tokens")
    concurrency: int = Field(default=256, ge=1, le=1024, description="the most at once; the engine finds the rest")
    requests_per_minute: float | None = Field(default=None, gt=0)
    tokens_per_minute: float | None = Field(default=None, gt=0)
    timeout: float = Field(default=120, gt=0, description="seconds for one attempt")
    max_attempts: int = Field(default=6, ge=1, le=20)
    batch: bool = Field(default=False, description="use the provider's batch API")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.mode and self.mode not in _MODES.get(self.provider, ()):
            raise ValueError(f"provider {self.provider} has no mode {self.mode}")
        if self.provider == "vllm" and not self.base_url:
            raise ValueError("provider vllm needs a base_url, such as http://127.0.0.1:8000/v1")
        if self.provider == "anthropic" and self.temperature is not None:
            raise ValueError("Anthropic's models take no temperature")
        if self.base_url is not None:
            url = urlsplit(self.base_url)
            if url.scheme not in ("http", "https") or not url.hostname:
                raise ValueError("base_url must start with http:// or https://")
            if url.username or url.password or url.query:
                raise ValueError("base_url is stored, so it cannot hold a password or a query; use api_key_env")
        return self

    @cached_property
    def resolved_mode(self) -> str | None:
        """`mode`, or what the model's name implies."""
        if self.mode is None and self.provider == "openai":
            return "decisions" if self.model == "gpt-6-luna" else "chat"
        if self.mode is None and self.provider == "local":
            name = self.model.rsplit("/", 1)[-1].lower()
            return "entailment" if "zeroshot" in name or "nli" in name.replace("online", "") else "chat"
        return self.mode

    @property
    def endpoint(self) -> str | None:
        """Where requests go, if not to the provider's own host."""
        return (
            self.base_url or (self.provider in HOSTED and os.environ.get(f"{HOSTED[self.provider]}_BASE_URL")) or None
        )

    @property
    def is_hosted(self) -> bool:
        """Whether this is a provider's own paid service."""
        own_hosts = ("typesafe.ai", "openai.com", "anthropic.com")
        return self.provider in HOSTED and (
            not self.base_url or str(urlsplit(self.base_url).hostname).endswith(own_hosts)
        )

    @property
    def key_variable(self) -> str | None:
        """The variable that holds the key. A profile with its own `base_url` gets only the one it names."""
        if self.api_key_env or self.base_url or self.provider not in HOSTED:
            return self.api_key_env
        return f"{HOSTED[self.provider]}_API_KEY"

    def api_key(self) -> str | None:
        """The key to send, if any."""
        if self.key_variable is None:
            return None
        if not (key := os.environ.get(self.key_variable, "").strip()):
            raise GbError(f"{self.model} needs a key. Set {self.key_variable} in the environment.")
        if not (key.isascii() and key.isprintable()):
            raise GbError(f"{self.key_variable} holds a line break or another character that no key has. Set it again.")
        return key

    def identity(self) -> dict[str, Any]:
        """The fields that can change an answer."""
        return {name: getattr(self, name) for name in ANSWER_FIELDS} | {"mode": self.resolved_mode}
