"""How each attempt at a case ended, and a variant's figures."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

from gb_orchestration.errors import GbError
from gb_orchestration.knowledge.observations import Check
from gb_orchestration.knowledge.variants import Variant
from gb_orchestration.memory.stages import STAGES
from gb_orchestration.memory.trajectory import StageTotal
from gb_orchestration.stats.intervals import Estimate, share_interval
from gb_orchestration.store.database import Database
from gb_orchestration.store.knowledge import read_results
from gb_orchestration.store.runs import Judging

OUTCOMES = ("pass", "fail", "errored", "skipped", "cancelled", "pending")


@dataclass
class Result:
    """Only a completed attempt has a verdict. `problems` are its failed checks, or why it has none."""

    eval: str
    name: str
    case_sha256: str
    repeat: int
    status: Literal["completed", "errored", "skipped", "cancelled", "pending"]
    verdict: Literal["pass", "fail"] | None = None
    problems: list[str] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    cost_usd: float | None = 0.0
    seconds: float = 0.0
    stages: dict[str, StageTotal] = field(default_factory=dict)
    models: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Self:
        """A result from its JSON."""
        stages = {stage: StageTotal(**total) for stage, total in stored["stages"].items()}
        return replace(cls(**stored), checks=[Check(**check) for check in stored["checks"]], stages=stages)

    @property
    def title(self) -> str:
        """Such as basic/job_change."""
        return f"{self.eval}/{self.name}"

    @property
    def outcome(self) -> str:
        """The verdict, or else the status."""
        return self.verdict or self.status

    @property
    def is_final(self) -> bool:
        """Whether a resume leaves it as it is."""
        return self.status in ("completed", "skipped")

    @property
    def unchecked(self) -> tuple[str, ...]:
        """The expectations that could not be checked."""
        return tuple(check.expected for check in self.checks if check.passed is None)


@dataclass(frozen=True)
class VariantResults:
    """The latest result of every attempt that a variant planned."""

    judging: Judging
    results: list[Result]

    @property
    def name(self) -> str:
        """The variant's judge key."""
        return self.judging.judge

    @property
    def variant(self) -> Variant:
        """What was asked for."""
        return Variant(**self.judging.manifest["variant"])

    @property
    def is_complete(self) -> bool:
        """Whether nothing is left to run."""
        return all(result.is_final for result in self.results)

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many attempts ended each way."""
        counts = Counter(result.outcome for result in self.results)
        return {outcome: counts[outcome] for outcome in OUTCOMES if counts[outcome] or outcome != "pending"}

    @cached_property
    def pass_rate(self) -> Estimate | None:
        """Over the attempts that have a verdict. The repeats of a case are one cluster."""
        judged = [result for result in self.results if result.verdict]
        return share_interval([one.verdict == "pass" for one in judged], [one.case_sha256 for one in judged])

    @cached_property
    def by_case(self) -> dict[str, list[Result]]:
        """The repeats of each case, by its hash."""
        cases = defaultdict(list)
        for result in self.results:
            cases[result.case_sha256].append(result)
        return dict(cases)

    def attempts_at(self, case_sha256: str) -> list[Result]:
        """The repeats of one case."""
        if case_sha256 not in self.by_case:
            raise GbError(f"Variant {self.name} has no such case. Its experiment's page lists the cases.")
        return self.by_case[case_sha256]

    @property
    def flaky(self) -> list[str]:
        """The cases that both passed and failed."""
        return [some[0].title for some in self.by_case.values() if {"pass", "fail"} <= {one.verdict for one in some}]

    @cached_property
    def stages(self) -> dict[str, StageTotal]:
        """What each stage used, in the order of the pipeline."""
        totals: dict[str, StageTotal] = defaultdict(StageTotal)
        for result in self.results:
            for stage, total in result.stages.items():
                totals[stage] += total
        return {stage: totals[stage] for stage in (*STAGES, *totals) if stage in totals}

    @property
    def cost_usd(self) -> float | None:
        """What these results cost, if that is known."""
        return sum(self.stages.values(), StageTotal()).cost_usd

    @property
    def round_cost_usd(self) -> float | None:
        """The cost of one round of the cases, by which variants with different repeats compare, once all have run."""
        return self.cost_usd and self.cost_usd / self.variant.repeats if self.is_complete else None

    def models(self, stage: str) -> list[str]:
        """The models that answered at a stage, as their providers named them."""
        return sorted({model for result in self.results for model in result.models.get(stage, ())})

    @property
    def headline(self) -> str:
        """The result in one sentence."""
        counts, rate = self.counts, self.pass_rate
        passed = "No attempt has a verdict"
        if rate:
            passed = f"{counts['pass']} of {rate.n} passed: {rate.value:.1%} ({rate.low:.1%} to {rate.high:.1%})"
        return "; ".join([passed, *(f"{counts[one]} {one}" for one in OUTCOMES[2:] if counts.get(one))]) + "."


def read_variant(database: Database, judging: Judging) -> VariantResults:
    """A variant's results, finished or not."""
    latest = {(one["case_sha256"], one["repeat"]): one for one in read_results(database, judging.id)}
    waiting = judging.status in ("pending", "running")
    results = [
        Result.of(stored)
        if (stored := latest.get((sha256, repeat)))
        else Result(eval_name, name, sha256, repeat, "pending" if waiting else "cancelled")
        for sha256, eval_name, name in judging.manifest["cases"]
        for repeat in range(1, judging.manifest["variant"]["repeats"] + 1)
    ]
    return VariantResults(judging, results)
