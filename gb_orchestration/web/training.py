"""The training routes: the API, and the pages that use it."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Response
from fastapi import Path as InPath
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from gb_orchestration.automation.training_runs import cancel, settle, submit
from gb_orchestration.errors import GbError
from gb_orchestration.report import training as tables
from gb_orchestration.report.charts import trend_chart
from gb_orchestration.store.runs import Judging, Status, list_judgings
from gb_orchestration.training.discovery import discover
from gb_orchestration.training.figures import SCALE
from gb_orchestration.training.overview import EvalSummary, ModelSummary, Trend, summarize_models, trends
from gb_orchestration.training.plans import Options
from gb_orchestration.training.preparation import prepare
from gb_orchestration.training.registry import find_model, latest_version
from gb_orchestration.training.results import Result, get_eval, read_result
from gb_orchestration.web.errors import NotFound, or_not_found
from gb_orchestration.web.site import CurrentSite, Site
from gb_orchestration.web.training_events import eval_events

API = "/v1/gb/training"
Id = Annotated[int, InPath(ge=0, lt=2**31)]

router = APIRouter(tags=["training"])


class EvalRequest(Options):
    """Every field is optional. `dataset` is a path inside the project."""

    judge_model: str | None = Field(default=None, description="A profile or a model's name. By default, the project's.")
    max_cost_usd: float | None = Field(default=None, ge=0, description="The cap over all resumes.")


class Resumption(BaseModel, extra="forbid", strict=True):
    """How an eval is to go on."""

    max_cost_usd: float | None = Field(default=None, ge=0, description="The cap over all resumes.")


class Accepted(BaseModel):
    """An eval, its page, and what to know about it."""

    id: int
    status: Status
    page: str
    notes: list[str] = []


class ModelList(BaseModel):
    """The models, and why any checkpoint or server is not among them."""

    models: list[ModelSummary]
    problems: list[str]


class EvalList(BaseModel):
    """Evals, newest first."""

    evals: list[EvalSummary]


@router.get(f"{API}/models")
def list_models(site: CurrentSite) -> ModelList:
    """The trained models, each with its dataset's state and its evals."""
    problems = discover(site.project, site.database).problems
    return ModelList(models=[model for model in _models(site) if model.replaced_by is None], problems=problems)


@router.get(f"{API}/models/{{model_id}}")
def get_model(site: CurrentSite, model_id: Id) -> ModelSummary:
    """One model."""
    for model in _models(site):
        if model.id == model_id:
            return model
    raise NotFound(f"There is no model {model_id}. GET {API}/models lists them.")


@router.get(f"{API}/models/{{model_id}}/evals")
def list_evals(site: CurrentSite, model_id: Id) -> EvalList:
    """A model's evals."""
    return EvalList(evals=get_model(site, model_id).evals)


@router.post(f"{API}/models/{{model_id}}/evals", status_code=202)
def start_eval(site: CurrentSite, model_id: Id, body: EvalRequest, response: Response) -> Accepted:
    """Start an eval in the background. The same request again resumes it, and gives the same id."""
    with or_not_found():
        model = find_model(site.database, model_id)
    if (latest := latest_version(site.project, site.database, model)).id != model_id:
        raise HTTPException(
            409, f"{latest.name} has new weights or another profile, and is now model {latest.id}. Use that id."
        )
    options = body.model_copy(update={"dataset": body.dataset and str(_inside(site.project.root, body.dataset))})
    judging, notes = prepare(site.project, site.database, model, options, body.judge_model)
    response.headers["location"] = f"{API}/evals/{judging.id}"
    return _start(site, judging, body.max_cost_usd, notes)


@router.get(f"{API}/evals/{{eval_id}}")
def get_result(site: CurrentSite, eval_id: Id) -> Result:
    """An eval's figures and cases so far."""
    return read_result(site.database, _eval(site, eval_id).id)


@router.get(f"{API}/evals/{{eval_id}}/events", response_class=StreamingResponse)
def follow(site: CurrentSite, eval_id: Id) -> StreamingResponse:
    """Server-Sent Events: `snapshot`, an `answer` for each response, a `batch` of new scores, `progress`, and `end`."""
    _eval(site, eval_id)
    headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
    return StreamingResponse(eval_events(site, eval_id), media_type="text/event-stream", headers=headers)


@router.post(f"{API}/evals/{{eval_id}}/cancel", status_code=202)
def cancel_eval(site: CurrentSite, eval_id: Id) -> Accepted:
    """Stop an eval, and keep what it has done."""
    cancel(site.project, site.database, _eval(site, eval_id))
    return _accepted(site, eval_id, [])


@router.post(f"{API}/evals/{{eval_id}}/resume", status_code=202)
def resume_eval(site: CurrentSite, eval_id: Id, body: Resumption) -> Accepted:
    """Go on with an eval that stopped."""
    return _start(site, _eval(site, eval_id), body.max_cost_usd, [])


@router.get("/models", include_in_schema=False)
def models_page(site: CurrentSite) -> Response:
    """Each model with its Eval button, and the trends."""
    problems = discover(site.project, site.database).problems
    models = _models(site)
    charted = [(trend, _chart(trend)) for trend in trends(models)]
    settings = site.project.settings
    return site.page("models.html", models=models, trends=charted, problems=problems, settings=settings, tables=tables)


@router.get("/training/{eval_id}", include_in_schema=False)
def eval_page(site: CurrentSite, eval_id: Id) -> Response:
    """An eval, filled in by its stream."""
    result = read_result(site.database, _eval(site, eval_id).id)
    return site.page("training.html", result=result, model=get_model(site, result.model_id), tables=tables)


def _start(site: Site, judging: Judging, max_cost: float | None, notes: list[str]) -> Accepted:
    if judging.status != "complete":
        submit(site.project, site.database, judging, site.ui_port, max_cost)
    return _accepted(site, judging.id, notes)


def _accepted(site: Site, eval_id: int, notes: list[str]) -> Accepted:
    return Accepted(id=eval_id, status=_eval(site, eval_id).status, page=f"/training/{eval_id}", notes=notes)


def _eval(site: Site, eval_id: int) -> Judging:
    with or_not_found():
        return settle(site.project, site.database, get_eval(site.database, eval_id))


def _models(site: Site) -> list[ModelSummary]:
    for judging in list_judgings(site.database, "training"):
        settle(site.project, site.database, judging)
    return summarize_models(site.project, site.database)


def _inside(root: Path, written: str) -> Path:
    """A caller may be on another machine, and must not be able to read this one's other files."""
    if not (path := (root / written).resolve()).is_relative_to(root):
        raise GbError("dataset must be a file inside the project's folder. Copy it there.")
    return path


def _chart(trend: Trend) -> str:
    points = [(model.key, one.mean_score, one.mean_score_ci) for model, one in trend.points if one.controls_passed]
    return trend_chart(
        [(key, mean or 0, *interval) for key, mean, interval in points if interval], SCALE, percent=False
    )
