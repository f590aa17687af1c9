"""The knowledge resource: what a variant tests, beyond what its judge key says."""

from typing import Any

import dagster as dg
from pydantic import Field

_HOW_IT_RUNS = {"max_cost_usd", "concurrency", "baseline", "margin"}


class KnowledgeResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The options of `gb knowledge`. With no config, every case runs once on what the judge key names."""

    evals: list[str] | None = Field(default=None, description="Evals or cases, by name. By default, all.")
    profile: str | None = Field(default=None, description="The model of every stage that is not given another.")
    models: dict[str, str] | None = Field(default=None, description="A profile for each stage.")
    reasoning: dict[str, str] | None = Field(default=None, description="A thinking level for each stage.")
    repeats: int | None = None
    server: str | None = Field(default=None, description="The address of a Gligabao server in eval mode.")
    memory: str | None = Field(default=None, description="Your own memory, as MODULE:CLASS.")
    max_cost_usd: float | None = Field(default=None, description="The cap for each variant, over all resumes.")
    concurrency: int | None = Field(default=None, ge=1, description="How many cases run at once.")
    baseline: str | None = Field(default=None, description="The variant that the others must not regress from.")
    margin: float | None = Field(default=None, description="How far behind the best the cheapest may be.")

    def variant_fields(self) -> dict[str, Any]:
        """The part of this config that says what is tested."""
        return self.model_dump(exclude_none=True, exclude=_HOW_IT_RUNS)
