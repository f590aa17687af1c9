"""A variant: which cases run on which memory with which models, and the name that it is stored under."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.hashing import sha256_json
from gb_orchestration.knowledge.case_files import load_cases
from gb_orchestration.knowledge.cases import EvalCase
from gb_orchestration.knowledge.target import Target
from gb_orchestration.memory.stages import LEVELS, STAGES, check_stages, default_profile, no_default_profile
from gb_orchestration.models.catalogue import UnknownProfile, resolve_profile
from gb_orchestration.project import Project, checked_name
from gb_orchestration.store.database import Database
from gb_orchestration.store.knowledge import add_cases, read_cases
from gb_orchestration.store.runs import Judging, add_judging, add_run, list_judgings

MOST_REPEATS = 1000
NAME_CHARS = 58  # leaves room for a number


@dataclass(frozen=True)
class Variant:
    """What was asked for. With neither `server` nor `memory`, the target is the built-in memory."""

    evals: list[str] = field(default_factory=list)
    profile: str | None = None
    models: dict[str, str] = field(default_factory=dict)
    reasoning: dict[str, str] = field(default_factory=dict)
    repeats: int = 1
    server: str | None = None
    memory: str | None = None

    @property
    def is_builtin(self) -> bool:
        """Whether it tests the built-in memory."""
        return self.server is None and self.memory is None

    @property
    def name(self) -> str:
        """What sets it apart, such as `claude` or `extract_graph.gpt`."""
        changes = [f"{stage}.{value}" for stage, value in (*self.models.items(), *self.reasoning.items())]
        target = ["server"] if self.server else [self.memory.partition(":")[2]] if self.memory else []
        name = re.sub(r"[^A-Za-z0-9._-]+|\.{3,}", "_", "-".join(target + changes) or self.profile or "")
        return name.lstrip("._-")[:NAME_CHARS] or "variant"


@dataclass(frozen=True)
class Plan:
    """A variant that has been checked, with its cases and its target."""

    variant: Variant
    cases: list[EvalCase]
    target: Target

    @property
    def sha256(self) -> str:
        """The same for two plans only if one can finish what the other began."""
        asked = {name: value for name, value in vars(self.variant).items() if name != "evals"}
        return sha256_json([asked, [case.sha256 for case in self.cases], self.target.identity])


def _with_key(project: Project, variant: Variant, key: str) -> Variant:
    """What a judge key adds to a variant: `PROFILE`, `STAGE.PROFILE` or `STAGE.LEVEL`. Any other key is only a name."""
    stage, _, value = key.partition(".")
    if stage in STAGES and value in LEVELS:
        return replace(variant, reasoning=variant.reasoning | {stage: value})
    if stage in STAGES and value:
        return replace(variant, models=variant.models | {stage: value})
    try:
        resolve_profile(project, key)
    except UnknownProfile:
        if variant.is_builtin and not (variant.profile or variant.models or variant.reasoning):
            raise
        return variant
    return replace(variant, profile=key)


def make_plan(project: Project, variant: Variant, cases: list[EvalCase] | None = None) -> Plan:
    """Check a variant, spending nothing. By default its cases are read from their files."""
    check_stages(variant.models, variant.reasoning)
    if not 1 <= variant.repeats <= MOST_REPEATS:
        raise GbError(f"--repeats must be from 1 to {MOST_REPEATS}.")
    cases = cases or load_cases(project, variant.evals)
    variant = replace(
        variant,
        profile=variant.profile or (default_profile(project) if variant.is_builtin else None),
        models={stage: variant.models[stage] for stage in STAGES if stage in variant.models},
        reasoning={stage: variant.reasoning[stage] for stage in STAGES if stage in variant.reasoning},
    )
    return Plan(variant, cases, _target(project, variant, cases))


def _target(project: Project, variant: Variant, cases: Sequence[EvalCase]) -> Target:
    plain = [one.case for one in cases]
    if variant.memory is not None:
        from gb_orchestration.knowledge.class_target import ClassTarget

        if variant.server or variant.profile or variant.models or variant.reasoning:
            raise GbError("--memory calls its own models. Leave out --server, --profile, --models and --reasoning.")
        return ClassTarget(project, variant.memory)
    if variant.server is not None:
        from gb_orchestration.knowledge.server_target import ServerTarget

        if variant.profile:
            raise GbError(
                "--profile sets every stage, but a Gligabao server would ignore it for query. "
                "Name the stages with --models, such as --models extract_graph=claude-sonnet-4-5."
            )
        return ServerTarget(project, variant.server, variant.models, variant.reasoning, plain)
    from gb_orchestration.knowledge.builtin_target import BuiltinTarget

    if variant.profile is None:
        raise GbError(f"{no_default_profile(project)}, or name one with --profile.")
    return BuiltinTarget(project, variant.profile, variant.models, variant.reasoning, plain)


def _add_variant(database: Database, experiment: str, key: str, plan: Plan) -> Judging:
    """Freeze a plan under a key, or return the variant that has the key already."""
    add_run(database, "knowledge", checked_name(experiment, "knowledge experiment"), {"experiment": experiment})
    add_cases(database, {case.sha256: case.content() for case in plan.cases})
    manifest: dict[str, Any] = {
        "variant": vars(plan.variant),
        "target": plan.target.title,
        "sha256": plan.sha256,
        "cases": [[case.sha256, case.eval, case.case.name] for case in plan.cases],
    }
    return add_judging(database, "knowledge", experiment, checked_name(key, "variant"), manifest)


def unfinished_or_new(database: Database, experiment: str, name: str, plan: Plan) -> Judging:
    """The variant that this plan left unfinished. Failing that a new one, numbered if its name is taken."""
    checked_name(name, "variant")
    taken = {judging.judge: judging for judging in list_judgings(database, "knowledge", experiment)}
    keys = itertools.chain([name], (f"{name[:NAME_CHARS]}-{number}" for number in itertools.count(2)))
    found = (taken.get(key) or _add_variant(database, experiment, key, plan) for key in keys)
    return next(one for one in found if one.manifest["sha256"] == plan.sha256 and one.status != "complete")


def variant_for_key(project: Project, database: Database, experiment: str, key: str, asked: Variant) -> Judging:
    """The variant under a judge key, made from the key and `asked` if it is new. Refuses a change to an old one."""
    existing = next(iter(list_judgings(database, "knowledge", experiment, key)), None)
    if existing is None:
        return _add_variant(database, experiment, key, make_plan(project, _with_key(project, asked, key)))
    if asked != Variant():
        given = vars(_with_key(project, asked, key))
        frozen, unset = existing.manifest["variant"], vars(Variant())
        if changed := [name for name, value in given.items() if value not in (frozen[name], unset[name])]:
            raise GbError(
                f"Experiment {experiment} already has a variant {key}, and this would change its "
                f"{' and '.join(changed)}. Use a new judge key, or a new experiment."
            )
    return existing


def frozen_cases(database: Database, judging: Judging) -> list[EvalCase]:
    """A variant's cases as they were when it began."""
    hashes = [sha256 for sha256, _, _ in judging.manifest["cases"]]
    stored = read_cases(database, hashes)
    return [EvalCase.model_validate(stored[sha256]) for sha256 in hashes]


def frozen_plan(project: Project, database: Database, judging: Judging) -> Plan:
    """The plan that finishes a variant. Refuses if its models or its memory have changed."""
    plan = make_plan(project, Variant(**judging.manifest["variant"]), frozen_cases(database, judging))
    if plan.sha256 != judging.manifest["sha256"]:
        raise GbError(
            f"The models or the memory behind variant {judging.judge} have changed since it began. "
            "Use a new judge key, or run gb knowledge, which starts a new variant."
        )
    return plan
