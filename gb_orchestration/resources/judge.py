"""The judge resource: a profile's name, and overrides of its fields."""

import dagster as dg
from pydantic import Field

from gb_orchestration.models.pinning import JudgeChoice
from gb_orchestration.project import Project


class JudgeResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The model that judges a partition. With no config, it is the profile that the judge key names."""

    # Run config replaces a resource's config whole, so every default is None and the real ones are the profile's.
    profile: str | None = Field(default=None, description="The profile to start from. By default, the judge key.")
    max_cost_usd: float | None = Field(default=None, description="The cap for this run and judge, over all resumes.")
    provider: str | None = None
    model: str | None = None
    mode: str | None = None
    base_url: str | None = None
    temperature: float | None = None
    reasoning: str | None = None
    max_tokens: int | None = None
    weights_sha256: str | None = None
    api_key_env: str | None = Field(default=None, description="The name of the variable, never the key itself.")
    price_input: float | None = None
    price_output: float | None = None
    concurrency: int | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    timeout: float | None = None
    max_attempts: int | None = None
    batch: bool | None = None

    def choice(self, key: str) -> JudgeChoice:
        """What this config asks for under a judge key."""
        return JudgeChoice(key, self.profile, self.model_dump(exclude_none=True, exclude={"profile", "max_cost_usd"}))

    def cap(self, project: Project) -> float:
        """The spending cap in dollars."""
        return project.cap(self.max_cost_usd)


def judge_config(choice: JudgeChoice, max_cost_usd: float | None) -> dict[str, object]:
    """The `resources` section of run config that asks for a choice."""
    fields = {"profile": choice.profile, "max_cost_usd": max_cost_usd, **choice.overrides}
    return {"judge": {"config": {name: value for name, value in fields.items() if value is not None}}}
