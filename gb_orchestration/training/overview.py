"""The list of models, each with its evals, and the trends among those trained on one dataset."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gb_orchestration.project import Project
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import Judging, Status, list_judgings
from gb_orchestration.store.training import list_models
from gb_orchestration.training.figures import Counts
from gb_orchestration.training.freshness import State, freshness
from gb_orchestration.training.plans import load_plan, model_ids


@dataclass(frozen=True)
class EvalSummary:
    """An eval as it stood when it last stopped. Its figures are null until then."""

    id: int
    run: str
    judge: str
    status: Status
    scope: str
    baseline: str | None
    updated_at: float
    headline: str | None = None
    mean_score: float | None = None
    mean_score_ci: tuple[float, float] | None = None
    correct_rate: float | None = None
    correct_rate_ci: tuple[float, float] | None = None
    scored: int | None = None
    total: int | None = None
    counts: Counts | None = None
    cost_usd: float | None = None
    controls_passed: bool | None = None
    comparable: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class ModelSummary:
    """A trained model. `dataset_changed` is null while the dataset cannot be read. Its newest eval is first."""

    id: int
    name: str
    key: str
    source: str
    dataset: str
    dataset_sha256: str
    dataset_hashed_at: str
    dataset_changed: bool | None
    dataset_state: State
    base_model: str | None
    replaced_by: int | None
    created_at: float
    evals: list[EvalSummary]


@dataclass(frozen=True)
class Trend:
    """Models trained on the same bytes, asked the same questions and scored by the same judge, oldest first."""

    dataset: str
    judge: str
    scope: str
    points: list[tuple[ModelSummary, EvalSummary]]


def summarize_models(project: Project, database: Database) -> list[ModelSummary]:
    """Every model, oldest first, with those that were replaced."""
    judgings = list_judgings(database, "training")  # first, so that one that starts meanwhile has its model
    models, owners = list_models(database), model_ids(database)
    states = freshness(project, models)
    evals = defaultdict(list)
    for judging in reversed(judgings):
        evals[owners[judging.run]].append(summarize_eval(database, judging))
    return [
        ModelSummary(
            model.id,
            model.name,
            model.key,
            model.registration.source,
            model.registration.dataset,
            model.registration.dataset_sha256,
            model.registration.hashed_at,
            states[model.id].changed,
            states[model.id].state,
            model.registration.base_model,
            model.replaced_by,
            model.created_at,
            evals[model.id],
        )
        for model in models
    ]


def summarize_eval(database: Database, judging: Judging) -> EvalSummary:
    """One eval. The stored figures of one that is under way, or was killed, are out of date and are left out."""
    stored: dict[str, Any] = dict(judging.summary) if judging.status in ("complete", "incomplete", "cancelled") else {}
    plan = load_plan(database, judging.run)
    baseline = plan.baseline.name if plan.baseline else None
    if "counts" in stored:
        stored["counts"] = Counts(**stored["counts"])
    return EvalSummary(
        judging.id, judging.run, judging.judge, judging.status, plan.scope, baseline, judging.updated_at, **stored
    )


def trends(models: Sequence[ModelSummary]) -> list[Trend]:
    """Each series of complete evals that has two models or more."""
    series: dict[tuple[str, str | None], dict[int, tuple[ModelSummary, EvalSummary]]] = defaultdict(dict)
    for model in models:
        for one in model.evals:
            if one.status == "complete":
                series[model.dataset_sha256, one.comparable].setdefault(model.id, (model, one))
    longer = [list(points.values()) for points in series.values() if len(points) > 1]
    return [Trend(points[0][0].dataset, points[0][1].judge, points[0][1].scope, points) for points in longer]
