"""The training eval's assets, jobs and sensors."""

import dagster as dg

from gb_orchestration.assets.training import (
    judge_passes_controls,
    trained_model,
    training_datasets,
    training_eval_scores,
)
from gb_orchestration.automation.training_runs import training_eval
from gb_orchestration.automation.training_sensors import dataset_changes, new_trained_models
from gb_orchestration.project import Project


def definitions(project: Project) -> dg.Definitions:
    """Everything that this eval adds to the code location."""
    return dg.Definitions(
        assets=[trained_model, training_datasets, training_eval_scores],
        asset_checks=[judge_passes_controls],
        jobs=[training_eval],
        sensors=[new_trained_models, dataset_changes],
    )
