"""The training eval's assets, and the checks on datasets and on the judge."""

import warnings
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import dagster as dg

from gb_orchestration.assets.metadata import cost_metadata, table_metadata
from gb_orchestration.assets.partitions import EvalPartitions, run_and_judge
from gb_orchestration.assets.steps import step, swept_in_by_backfill
from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.models.budget import Cap
from gb_orchestration.project import Project
from gb_orchestration.report.wording import markdown_text
from gb_orchestration.resources.judge import JudgeResource
from gb_orchestration.resources.tables import TABLES
from gb_orchestration.store.runs import list_judgings
from gb_orchestration.store.training import TrainedModel, write_mark
from gb_orchestration.training.freshness import Freshness, freshness
from gb_orchestration.training.plans import model_ids, open_eval
from gb_orchestration.training.registry import current_models, find_model

if TYPE_CHECKING:
    import pandas as pd

    from gb_orchestration.training.results import Result

PARTITIONS = EvalPartitions("training")
#: On the runs that the sensor starts, holding the model's id.
AUTOMATIC_TAG = "gb/automatic"

Events = Iterator[dg.Output[Any] | dg.AssetCheckResult]

# Partitioned checks are a preview, which the version cap on dagster answers.
_without_preview_warning = partial(warnings.catch_warnings, action="ignore", category=dg.PreviewWarning)

with _without_preview_warning():
    _FRESH = dg.AssetCheckSpec(
        "dataset_unchanged",
        asset="trained_model",
        partitions_def=PARTITIONS.runs,
        description="The dataset still has the SHA-256 that the model was trained on.",
    )
_ALL_FRESH = dg.AssetCheckSpec(
    "all_datasets_unchanged", asset="training_datasets", description="No model's dataset has changed or gone."
)


@dg.asset(partitions_def=PARTITIONS.runs, check_specs=[_FRESH], io_manager_key=TABLES, group_name="training")
def trained_model(context: dg.AssetExecutionContext) -> Events:
    """A model and its dataset. An eval with options of its own, such as a limit, has a key of its own."""
    with step(context) as (project, database):
        if (model_id := model_ids(database).get(context.partition_key)) is None:
            raise GbError(f"There is no model with the key {context.partition_key!r}. `gb models` lists the models.")
        model = find_model(database, model_id)
        now = freshness(project, [model])[model.id]
        row = _describe(model, now)
        yield dg.Output(_frame([row]), metadata=row, data_version=dg.DataVersion(f"model-{model.id}"))
        if now.changed is not None:
            yield dg.AssetCheckResult(passed=not now.changed, description=f"The dataset is {now.state}.", metadata=row)
        else:
            yield _unreadable(row)
        write_mark(database, "freshness", context.partition_key, now.state)


@dg.asset(deps=[trained_model], check_specs=[_ALL_FRESH], io_manager_key=TABLES, group_name="training")
def training_datasets(context: dg.AssetExecutionContext) -> Events:
    """Every model's dataset. Its check is red while any has changed, since a partitioned one shows only its latest."""
    with step(context) as (project, database):
        models = current_models(database)
        states = freshness(project, models)
        frame = _frame([_describe(model, states[model.id]) for model in models])
        yield dg.Output(frame, metadata=table_metadata(frame))
        flagged = {model.name: states[model.id].state for model in models if states[model.id].state != "unchanged"}
        if flagged and not any(state.changed for state in states.values()):
            yield _unreadable({"models": flagged})
        else:
            changed = sum(bool(state.changed) for state in states.values())
            description = f"The datasets of {changed} of {len(models)} models have changed or are missing."
            yield dg.AssetCheckResult(passed=not changed, description=description, metadata={"models": flagged})


@dg.asset(
    deps=[trained_model],
    partitions_def=PARTITIONS.both,
    io_manager_key=TABLES,
    group_name="training",
    output_required=False,
)
def training_eval_scores(context: dg.AssetExecutionContext, judge: JudgeResource) -> Events:
    """Each question with its reference, the model's response, and the judge's score from 0 to 5 and reason."""
    from gb_orchestration.report.training import scores_frame
    from gb_orchestration.training.evaluation import evaluate
    from gb_orchestration.training.results import read_result

    with step(context) as (project, database):
        run, key = run_and_judge(context.partition_key)
        if swept_in_by_backfill(context) and not list_judgings(database, "training", run, key):
            context.log.info(f"Nobody chose judge {key} for {run}, so it is not called.")
            return
        judging, _ = open_eval(project, database, run, judge.choice(key))
        caps = [_daily_cap(project)] if AUTOMATIC_TAG in context.run.tags else []
        context.log.info(f"Eval {judging.id} fills in live at /training/{judging.id} under `gb serve`.")
        evaluate(project, database, judging, judge.cap(project), caps, context.run.run_id)
        result = read_result(database, judging.id)
        if not result.is_finished:
            so_far = dg.AssetObservation(context.asset_key, partition=context.partition_key, metadata=_figures(result))
            context.log_event(so_far)
            raise Incomplete(_what_is_left(result))
        frame = scores_frame(result)
        yield dg.Output(frame, metadata=_figures(result) | table_metadata(frame))


with _without_preview_warning():

    @dg.asset_check(asset=training_eval_scores, partitions_def=PARTITIONS.both)
    def judge_passes_controls(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        """The judge accepts answers known to be right, and rejects those known to be wrong."""
        from gb_orchestration.training.results import read_result

        with step(context) as (_, database):
            judgings = list_judgings(database, "training", *run_and_judge(context.partition_key))
            if not judgings:
                raise GbError("There is no eval under this key yet. Materialize its scores first.")
            result = read_result(database, judgings[0].id)
        passed = sum(control.passed is True for control in result.controls)
        return dg.AssetCheckResult(
            passed=result.controls_passed is True,
            severity=dg.AssetCheckSeverity.WARN if result.controls_passed is None else dg.AssetCheckSeverity.ERROR,
            description=f"The judge passed {passed} of {len(result.controls)} controls.",
        )


def _daily_cap(project: Project) -> Cap:
    mend = "That is the sensor's cap for a day: it goes on tomorrow, or run `gb training` now."
    return Cap(f"sensor/training/{datetime.now(UTC):%Y-%m-%d}", project.settings.max_cost_usd, mend)


def _what_is_left(result: "Result") -> str:
    left = result.unfinished
    cause = str((left or result.cases)[0].error).rstrip(".")
    if left:
        return f"{len(left)} of the eval's answers have no score. {cause}. Run it again to retry only those."
    return f"Judge {result.judge} could score none of the answers. {cause}."


def _figures(result: "Result") -> dict[str, Any]:
    numbers = {"mean_score": result.mean_score, "correct_rate": result.correct_rate, "scored": result.scored}
    if result.baseline:
        numbers |= {"baseline_mean_score": result.baseline.mean_score, "gain": result.baseline.gain.mean_score}
    return {
        "headline": dg.MetadataValue.md(markdown_text(result.headline)),
        "eval_id": str(result.id),
        "questions": result.scope,
        **{name: value for name, value in numbers.items() if value is not None},
        "intervals": {"mean_score": result.mean_score_ci, "correct_rate": result.correct_rate_ci},
        **asdict(result.counts),
        **cost_metadata(result.cost_usd, result.spent_usd),
        **({"warnings": result.warnings} if result.warnings else {}),
    }


def _describe(model: TrainedModel, now: Freshness) -> dict[str, Any]:
    known = model.registration
    return {
        "model_id": str(model.id),
        "model": model.name,
        "dataset": known.dataset,
        "dataset_state": now.state,
        "dataset_sha256": known.dataset_sha256,
        "hashed_at": known.hashed_at,
        "present_sha256": now.sha256,
        "weights_sha256": known.profile["weights_sha256"],
    }


def _unreadable(metadata: dict[str, Any]) -> dg.AssetCheckResult:
    description = "A dataset or its server cannot be read, so it is not known whether it has changed."
    return dg.AssetCheckResult(
        passed=False, severity=dg.AssetCheckSeverity.WARN, description=description, metadata=metadata
    )


def _frame(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows)
