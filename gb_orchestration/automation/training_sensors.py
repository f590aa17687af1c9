"""The sensors that evaluate each new trained model, and keep the dataset checks true."""

import time
from contextlib import suppress

import dagster as dg

from gb_orchestration.assets.partitions import partition_key
from gb_orchestration.assets.training import AUTOMATIC_TAG, PARTITIONS, trained_model, training_datasets
from gb_orchestration.automation.launch import materialize
from gb_orchestration.automation.training_runs import is_active, settle, training_eval
from gb_orchestration.errors import GbError
from gb_orchestration.models.catalogue import load_profiles
from gb_orchestration.models.pinning import JudgeChoice
from gb_orchestration.project import Project
from gb_orchestration.store.database import Database, open_database
from gb_orchestration.store.runs import Judging, update_judging
from gb_orchestration.store.training import TrainedModel, list_models, read_marks, set_automatic
from gb_orchestration.training.discovery import discover, owed_an_eval
from gb_orchestration.training.freshness import freshness
from gb_orchestration.training.plans import Options, model_ids, open_eval, plan_run

TICK_SECONDS = 10
WORK_SECONDS = 20  # Dagster ends a tick after 60
# The waits add up to more than a day, so an eval that met the daily cap gets its turn.
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS, MOST_RUNS = 30, 6 * 3600, 10


@dg.sensor(job=training_eval, minimum_interval_seconds=TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING)
def new_trained_models(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Evaluates each new model once, with the project's judge. Those that a source held at the first tick are left."""
    project = Project.current()
    database = open_database(project)
    found = discover(project, database)
    requests, problems = [], found.problems
    for model in owed_an_eval(database, found):
        try:
            run = plan_run(project, database, model, Options(baseline=model.registration.baseline))
            judging, _ = open_eval(project, database, run, JudgeChoice(project.settings.judge))
        except GbError as error:
            problems.append(f"{model.name} cannot be evaluated yet: {error}")
            continue
        if request := _request(context.instance, database, model, settle(project, database, judging)):
            requests.append(request)
            PARTITIONS.register(context.instance, [judging.run], [judging.judge])
    if requests:
        return dg.SensorResult(requests)
    return dg.SensorResult(skip_reason=" ".join(problems) or "No model is waiting for an eval.")


@dg.sensor(minimum_interval_seconds=TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING)
def dataset_changes(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Runs a model's freshness check when it is new, and whenever its dataset changes, goes or is restored."""
    project = Project.current()
    database = open_database(project)
    with suppress(GbError):  # a broken profiles file must not hold up the checks
        PARTITIONS.register(context.instance, judges=load_profiles(project))
    states, shown = freshness(project, list_models(database)), read_marks(database, "freshness")
    registered = set(context.instance.get_dynamic_partitions(str(PARTITIONS.runs.name)))
    due = [
        run
        for run, model_id in model_ids(database).items()
        # While a server is away, the check keeps what it last knew.
        if model_id in states
        and (run not in registered & shown.keys() or states[model_id].state not in (shown[run], "unknown"))
    ]
    if not due:
        return dg.SkipReason("No dataset has changed since its check last ran.")
    PARTITIONS.register(context.instance, due)
    deadline, done = time.monotonic() + WORK_SECONDS, 0
    # Run here and not queued: a check takes a moment, and in the queue it could wait hours behind the evals.
    for done, run in enumerate(due, 1):
        last = done == len(due) or time.monotonic() > deadline
        materialize(project, [trained_model, training_datasets] if last else [trained_model], run)
        if last:
            break
    return dg.SkipReason(f"Ran the freshness checks of {', '.join(due[:done])}.")


def _request(
    instance: dg.DagsterInstance, database: Database, model: TrainedModel, judging: Judging
) -> dg.RunRequest | None:
    """The next run that a model needs. Dagster's own records say what was tried, so a restart changes nothing."""
    tags = {AUTOMATIC_TAG: f"{model.id}/{model.created_at:.0f}"}
    runs = instance.get_run_records(dg.RunsFilter(tags=tags))
    latest = runs[0] if runs else None
    if is_active(judging):
        return None
    if latest and not latest.dagster_run.is_finished:
        if judging.status == "pending":  # so that it can be cancelled while it is queued
            update_judging(database, judging, dagster_run_id=latest.dagster_run.run_id)
        return None
    # Stopping `gb serve` also leaves an eval cancelled, but only a person's Terminate leaves its run so.
    last_run = instance.get_run_by_id(judging.dagster_run_id) if judging.dagster_run_id else None
    cancelled = any(
        run and run.status == dg.DagsterRunStatus.CANCELED for run in (last_run, latest and latest.dagster_run)
    )
    tried_all = judging.status == "incomplete" and judging.summary.get("scored") and "error" not in judging.summary
    if judging.status == "complete" or cancelled or tried_all or len(runs) >= MOST_RUNS:
        set_automatic(database, [model], "done")
        return None
    wait = min(FIRST_WAIT_SECONDS * 4 ** (len(runs) - 1), LONGEST_WAIT_SECONDS)
    if latest and time.time() < (latest.end_time or 0) + wait:
        return None
    run_key = f"{tags[AUTOMATIC_TAG]}/{len(runs)}"
    return dg.RunRequest(run_key, partition_key=partition_key(judging.run, judging.judge), tags=tags)
