"""Starting and cancelling the Dagster run of a training eval."""

import threading

import dagster as dg

from gb_orchestration.assets.partitions import partition_key
from gb_orchestration.assets.training import (
    PARTITIONS,
    judge_passes_controls,
    trained_model,
    training_datasets,
    training_eval_scores,
)
from gb_orchestration.automation.launch import materialize, open_instance
from gb_orchestration.errors import Incomplete
from gb_orchestration.models.catalogue import load_profiles
from gb_orchestration.models.pinning import JudgeChoice
from gb_orchestration.project import Project
from gb_orchestration.resources.judge import judge_config
from gb_orchestration.store.database import Database, open_database
from gb_orchestration.store.leases import Busy
from gb_orchestration.store.runs import Judging, list_judgings, update_judging
from gb_orchestration.training.plans import model_ids

training_eval = dg.define_asset_job(
    "training_eval", [training_eval_scores], description="Asks a trained model its questions, and judges the answers."
)

_starting = threading.Lock()


class NotRunning(Busy):
    """There is nothing to cancel."""


def register_keys(project: Project, *judges: str) -> None:
    """Make every run, and every profile as its judge, available to the UI and `dagster asset materialize`."""
    PARTITIONS.register(open_instance(project), model_ids(open_database(project)), [*judges, *load_profiles(project)])


def run_here(project: Project, judging: Judging, max_cost: float | None) -> None:
    """Run an eval in this process."""
    register_keys(project, judging.judge)
    materialize(project, [trained_model, training_datasets], judging.run)
    config = {"resources": judge_config(JudgeChoice(judging.judge), max_cost)}
    materialize(
        project, [training_eval_scores, judge_passes_controls], partition_key(judging.run, judging.judge), config
    )


def submit(project: Project, database: Database, judging: Judging, ui_port: int, max_cost: float | None) -> None:
    """Queue an eval's run through the Dagster UI's server."""
    from dagster_graphql import DagsterGraphQLClient, DagsterGraphQLClientError

    key = partition_key(judging.run, judging.judge)
    with _starting:
        (before,) = list_judgings(database, judging_id=judging.id)
        if is_active(settle(project, database, before)):
            raise Busy(f"Eval {judging.id} is already running with these options. Follow it, or cancel it.")
        register_keys(project, judging.judge)
        update_judging(database, judging, status="pending", dagster_run_id=None)
        try:
            run_id = DagsterGraphQLClient("127.0.0.1", ui_port, timeout=60).submit_job_execution(
                training_eval.name,
                run_config={"resources": judge_config(JudgeChoice(judging.judge), max_cost)},
                tags={
                    "dagster/partition": key,
                    **{f"dagster/partition/{n}": v for n, v in key.keys_by_dimension.items()},
                },
            )
        except DagsterGraphQLClientError as error:
            message = f"Dagster did not take the run. Check that its UI is up on port {ui_port}, and try again."
            update_judging(database, judging, status="incomplete", summary=before.summary | {"error": message})
            raise Incomplete(message) from error
        update_judging(database, judging, dagster_run_id=run_id)


def cancel(project: Project, database: Database, judging: Judging) -> None:
    """Stop an eval's run, whoever started it."""
    judging = settle(project, database, judging)
    if not (is_active(judging) and judging.dagster_run_id):
        raise NotRunning(f"Eval {judging.id} is {judging.status}, so there is nothing to cancel.")
    open_instance(project).run_coordinator.cancel_run(judging.dagster_run_id)


def is_active(judging: Judging) -> bool:
    """Whether a settled eval is queued or running."""
    return judging.status == "running" or (judging.status == "pending" and judging.dagster_run_id is not None)


def settle(project: Project, database: Database, judging: Judging) -> Judging:
    """The eval, no longer pending if its run ended before it got to work."""
    if judging.status != "pending" or judging.dagster_run_id is None:
        return judging
    run = open_instance(project).get_run_by_id(judging.dagster_run_id)
    if run and not run.is_finished:
        return judging
    (latest,) = list_judgings(database, judging_id=judging.id)
    if (latest.status, latest.dagster_run_id) != ("pending", judging.dagster_run_id):
        return latest
    if run and run.status == dg.DagsterRunStatus.CANCELED:
        return update_judging(database, latest, status="cancelled")
    error = f"Its Dagster run {judging.dagster_run_id} ended before the eval began. That run's log says why."
    return update_judging(database, latest, status="incomplete", summary=latest.summary | {"error": error})
