"""Builds an asset for each stage of a workflow."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import dagster as dg
from pydantic import Field

from gb_orchestration.assets.grading_source import GROUP, PARTITIONS, snapshot
from gb_orchestration.assets.metadata import cost_metadata, table_metadata
from gb_orchestration.assets.partitions import run_and_judge
from gb_orchestration.assets.steps import backfilled_judges, step, swept_in_by_backfill
from gb_orchestration.errors import GbError
from gb_orchestration.grading.answers import Answers, read_answers
from gb_orchestration.grading.judges import attach_judge, changes_from_parent
from gb_orchestration.grading.plan import Plan
from gb_orchestration.grading.results import mixtures
from gb_orchestration.grading.run import GradingRun, load_run
from gb_orchestration.grading.stages import Coverage, run_stage
from gb_orchestration.grading.workflow import DEFAULT_WORKFLOW, Evaluate, Group, Stage, Workflow
from gb_orchestration.models.catalogue import load_profiles
from gb_orchestration.project import Project
from gb_orchestration.resources.judge import JudgeResource
from gb_orchestration.resources.tables import TABLES, in_parts
from gb_orchestration.store.attempts import costs
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import Judging, list_judgings

COVERAGE = "coverage"
_BUILT_IN_NAMES = {"grade": "graded_responses", "by_task": "task_groups", "prefer": "preferences"}
S = TypeVar("S", Evaluate, Group)


class ScopeConfig(dg.Config):
    """How much to ask. A field left out keeps the value that this judge has or, in a replay, its parent's."""

    limit: int | None = Field(default=None, ge=0, description="Only the first tasks; 0 for all.")
    both_orders: bool | None = Field(default=None, description="Ask each pair in both orders.")
    only: list[str] | None = Field(default=None, description="Only these questions; empty for all.")

    def changes(self) -> dict[str, Any]:
        """The fields that were given."""
        given = {"limit": self.limit, "both_orders": self.both_orders, "only": self.only}
        return {name: value for name, value in given.items() if value is not None} | (
            {"limit": None} if self.limit == 0 else {}
        )


def stage_key(workflow_name: str, stage_id: str) -> dg.AssetKey:
    """The built-in workflow's assets have names of their own, and another's are under its name."""
    name = stage_id.replace("-", "_")
    if workflow_name == DEFAULT_WORKFLOW and stage_id in _BUILT_IN_NAMES:
        return dg.AssetKey(_BUILT_IN_NAMES[stage_id])
    return dg.AssetKey([workflow_name, name])


def stage_assets(workflow_name: str, workflow: Workflow) -> list[dg.AssetsDefinition]:
    """A workflow's assets, partitioned by run and judge."""
    build = {"evaluate": _evaluate_asset, "group": _group_asset}
    return [
        build[stage.kind](workflow_name, stage, _options(workflow_name, workflow, stage)) for stage in workflow.stages
    ]


def _options(workflow_name: str, workflow: Workflow, stage: Stage) -> dict[str, Any]:
    return {
        "key": stage_key(workflow_name, stage.id),
        "deps": [stage_key(workflow_name, stage.input) if workflow.stage(stage.input) else snapshot.key],
        "partitions_def": PARTITIONS.both,
        "group_name": GROUP if workflow_name == DEFAULT_WORKFLOW else workflow_name,
        "io_manager_key": TABLES,
        "output_required": False,
        "metadata": {"stage": dg.MetadataValue.json(stage.model_dump(mode="json"))},
    }


def _evaluate_asset(workflow_name: str, defined: Stage, options: dict[str, Any]) -> dg.AssetsDefinition:
    check = dg.AssetCheckSpec(
        COVERAGE, asset=options["key"], partitions_def=PARTITIONS.both, description="Every item has an answer."
    )

    def evaluate(context: dg.AssetExecutionContext, config: ScopeConfig, judge: JudgeResource) -> Iterator[Any]:
        from gb_orchestration.grading.frames import stage_frame

        with step(context) as (project, database):
            if not (run := _to_work_on(context, project, database, workflow_name)):
                yield dg.AssetCheckResult(passed=False, severity=dg.AssetCheckSeverity.WARN, description="Not asked.")
                return
            stage, (_, key) = _frozen_stage(run, defined.id, Evaluate), run_and_judge(context.partition_key)
            judging, plan = attach_judge(project, database, run, judge.choice(key), config.changes())
            answers, coverage = run_stage(database, judging, plan, stage, judge.cap(project), context.run.run_id)
            frame, mixed = stage_frame(run.snapshot, answers), mixtures(answers)
            for sentence in mixed:
                context.log.warning(sentence)
            metadata = table_metadata(frame) | coverage.counts | _manifest_metadata(database, judging)
            yield dg.Output(in_parts(frame), metadata=metadata | ({"warnings": " ".join(mixed)} if mixed else {}))
            yield _coverage_result(coverage)

    return _asset(
        evaluate, **options, check_specs=[check], description="The judge's answers to this stage's questions."
    )


def _group_asset(workflow_name: str, defined: Stage, options: dict[str, Any]) -> dg.AssetsDefinition:
    def group(context: dg.AssetExecutionContext, judge: JudgeResource) -> Iterator[Any]:
        from gb_orchestration.grading.frames import group_frame

        with step(context) as (project, database):
            if not (run := _to_work_on(context, project, database, workflow_name)):
                return
            _frozen_stage(run, defined.id, Group)
            _, key = run_and_judge(context.partition_key)
            judging = next(iter(list_judgings(database, "grading", run.name, key)), None)
            judging = judging or attach_judge(project, database, run, judge.choice(key), {})[0]
            plan = Plan.of(run, judging.manifest)
            grades: dict[str, Answers] = {}
            for stage in run.workflow.evaluated:
                if not run.workflow.on_pairs(stage):
                    grades |= read_answers(database, judging.id, plan, stage)
            frame = group_frame(run.snapshot, grades)
            pairs = sum(run.snapshot.comparable)
            counts = {"pairs": pairs, "unpaired": len(frame) - pairs}
            yield dg.Output(
                in_parts(frame), metadata=table_metadata(frame) | counts | _manifest_metadata(database, judging)
            )

    return _asset(group, **options, description="Each task's responses in pairs, with their grades.")


def _asset(compute: Callable[..., Iterator[Any]], **options: Any) -> dg.AssetsDefinition:
    asset: dg.AssetsDefinition = dg.asset(**options)(compute)
    return asset


def _to_work_on(
    context: dg.AssetExecutionContext, project: Project, database: Database, workflow_name: str
) -> GradingRun | None:
    """The partition's run, or None where a backfill came here without anybody naming it."""
    name, key = run_and_judge(context.partition_key)
    run, named = load_run(database, name), backfilled_judges(context)
    existing = next(iter(list_judgings(database, "grading", name, key)), None)
    if run.manifest["workflow"] != workflow_name:
        if named:
            return None
        first = stage_key(run.manifest["workflow"], run.workflow.stages[0].id).to_user_string()
        raise GbError(f"Run {name} uses the workflow {run.manifest['workflow']}. Materialize its assets, from {first}.")
    if named and existing and "profile" not in existing.manifest:
        return None
    if named and not existing and (swept_in_by_backfill(context) or named >= load_profiles(project).keys()):
        context.log.info(f"{key} was not called: the backfill covers every judge, and {key} has never judged {name}.")
        return None
    return run


def _frozen_stage(run: GradingRun, stage_id: str, kind: type[S]) -> S:
    stage = run.workflow.stage(stage_id)
    if not isinstance(stage, kind):
        raise GbError(f"Run {run.name} keeps a version of its workflow without the stage {stage_id}. Use `gb replay`.")
    return stage


def _manifest_metadata(database: Database, judging: Judging) -> dict[str, Any]:
    metadata = {"manifest": dg.MetadataValue.json(judging.manifest), **cost_metadata(*costs(database, judging.id))}
    if parent := judging.manifest.get("parent"):
        changes = {
            name: {"from": old, "to": new} for name, (old, new) in changes_from_parent(database, judging).items()
        }
        metadata |= {"parent": parent["judge"], "changed_from_parent": dg.MetadataValue.json(changes)}
        if parent["dagster_run_id"]:
            metadata["parent_run"] = dg.MetadataValue.dagster_run(parent["dagster_run_id"])
    return metadata


def _coverage_result(coverage: Coverage) -> dg.AssetCheckResult:
    failure = {"commonest_failure": coverage.commonest_failure} if coverage.commonest_failure else {}
    description = (
        f"{coverage.unanswered:,} unanswered. Materialize it again to ask them." if coverage.unanswered else None
    )
    return dg.AssetCheckResult(
        passed=not coverage.unanswered, description=description, metadata=coverage.counts | failure
    )
