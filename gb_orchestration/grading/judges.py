"""Putting a judge on a run: its profile, its scope and its parent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.grading.plan import CANNOT_ANSWER, Plan, Scope
from gb_orchestration.grading.run import GradingRun, Snapshot
from gb_orchestration.models.catalogue import usable_with_keys
from gb_orchestration.models.pinning import JudgeChoice, choose_profile, pin_judge
from gb_orchestration.models.profile import ANSWER_FIELDS, Profile
from gb_orchestration.project import Project
from gb_orchestration.store.database import Database
from gb_orchestration.store.leases import Busy
from gb_orchestration.store.runs import Judging, Kind, list_judgings, update_judging

DEFAULT_JUDGE = "local"
ScopeChanges = Mapping[str, Any]


def plan_judge(
    project: Project, database: Database, run: GradingRun, choice: JudgeChoice, changes: ScopeChanges
) -> Plan:
    """What a judge would be asked, without storing anything.

    `changes` replace fields of the scope that the judge already has or, for a replay, of its parent's.
    """
    profile, _ = choose_profile(project, database, "grading", run.name, choice)
    judgings = list_judgings(database, "grading", run.name)
    existing = next((one for one in judgings if one.judge == choice.key), None)
    earlier = existing or _parent(judgings, choice)
    scope = Scope.of((Scope.of(earlier.manifest) if earlier else Scope()).entries() | dict(changes))
    plan = Plan(run, scope, profile)
    # Unfinished work can be narrowed, so that nobody pays for what they dropped.
    if existing and _was_asked_throughout(run, existing):
        plan = replace(plan, scope=_extended(Scope.of(existing.manifest), scope))
    _refuse_pointless(project, plan, choice.key)
    return plan


def attach_judge(
    project: Project, database: Database, run: GradingRun, choice: JudgeChoice, changes: ScopeChanges
) -> tuple[Judging, Plan]:
    """Pin a judge's profile and scope on a run."""
    plan = plan_judge(project, database, run, choice, changes)
    parent = _parent(list_judgings(database, "grading", run.name), choice)
    first = {
        "workflow_version": run.manifest["workflow_version"],
        "snapshot": run.manifest["snapshot"],
        "parent": parent and {"judge": parent.judge, "dagster_run_id": parent.dagster_run_id},
        **plan.scope.entries(),
    }
    judging, _ = pin_judge(project, database, "grading", run.name, choice, first)
    manifest = judging.manifest | plan.scope.entries() | {"snapshot": run.manifest["snapshot"]}
    if manifest != judging.manifest:
        if judging.status == "running":
            raise Busy(f"Run {run.name} under {choice.key} is already running. Wait for it to end, or stop it.")
        judging = update_judging(database, judging, manifest=manifest, status="pending", summary={})
    return judging, plan


def check_ready(
    project: Project, database: Database, run: GradingRun, choices: Sequence[JudgeChoice], changes: ScopeChanges
) -> dict[str, Plan]:
    """Each judge's plan. It finds what is wrong with the last judge before the first one spends anything."""
    return {choice.key: plan_judge(project, database, run, choice, changes) for choice in choices}


def unfinished(database: Database, kind: Kind, run: str, judge: str | None = None) -> list[str]:
    """A sentence for each judging that ended with failed items."""
    sentences = []
    for judging in list_judgings(database, kind, run, judge):
        if judging.status != "complete":
            failed = judging.summary.get("counts", {}).get("failed", 0)
            reason = next(filter(None, judging.summary.get("failures", {}).values()), None)
            sentences.append(
                f"{judging.judge} left {failed:,} unanswered in run {run}{f' ({reason})' if reason else ''}. "
                "Run the same command to ask them again."
            )
    return sentences


def changes_from_parent(database: Database, judging: Judging) -> dict[str, tuple[Any, Any]]:
    """Each field in which a replay's manifest differs from its parent's, with both values."""
    if not (parent := judging.manifest.get("parent")):
        return {}
    (earlier,) = list_judgings(database, "grading", judging.run, parent["judge"])
    before, after = _comparable(earlier.manifest), _comparable(judging.manifest)
    return {name: (before[name], after[name]) for name in before if before[name] != after[name]}


def _comparable(manifest: Mapping[str, Any]) -> dict[str, Any]:
    identity = Profile(**manifest["profile"]).identity()
    frozen = {name: manifest[name] for name in ("snapshot", "workflow_version")}
    return frozen | {f"profile.{name}": identity[name] for name in ANSWER_FIELDS} | Scope.of(manifest).entries()


def _parent(judgings: list[Judging], choice: JudgeChoice) -> Judging | None:
    """The judge whose profile a replay starts from, or else the run's first."""
    others = [one for one in judgings if one.judge != choice.key and "profile" in one.manifest]
    return next((one for one in others if one.judge == choice.profile), others[0] if others else None)


def _was_asked_throughout(run: GradingRun, judging: Judging) -> bool:
    """Whether every stage came to its end, with a few failures at most."""
    counts, ended = judging.summary.get("counts", {}), judging.summary.get("stages", {})
    return len(ended) == len(run.workflow.evaluated) and counts.get("failed", 0) <= counts.get("answered", 0)


def _extended(before: Scope, asked: Scope) -> Scope:
    """Answers that are in stay in."""
    limit = max(before.limit, asked.limit) if before.limit and asked.limit is not None else None
    only = tuple(dict.fromkeys(before.only + asked.only)) if before.only and asked.only else ()
    return Scope(limit, before.both_orders or asked.both_orders, only)


def _refuse_pointless(project: Project, plan: Plan, key: str) -> None:
    snapshot, stages = plan.run.snapshot, plan.run.workflow.evaluated
    if not plan.by_entailment:
        if plan.run.manifest["generated_models"]:  # as it will be once the responses are written
            tasks = [
                replace(task, responses=[replace(one, problem=None) for one in task.responses])
                for task in snapshot.tasks
            ]
            plan = replace(plan, run=replace(plan.run, snapshot=Snapshot(tasks)))
        if not any(plan.count(stage) for stage in stages):
            raise GbError(
                "There is nothing to ask: `preference` needs two responses to a task, and `correct` criteria."
            )
        return
    tasks = snapshot.tasks[: plan.scope.limit]
    judges_criteria = any(map(plan.sent, stages)) and any(task.has_standard for task in tasks)
    if not (judges_criteria or (any(map(plan.derived, stages)) and any(task.checks for task in tasks))):
        suits = usable_with_keys(project) or ["jev", "claude", "gpt"]
        raise GbError(
            f"The judge {key} would abstain throughout: {CANNOT_ANSWER}. Give the tasks criteria or a reference "
            f"(--criteria, or --column criteria=COLUMN), or use a judge that suits, such as --judge {suits[0]}."
        )
