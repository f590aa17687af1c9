"""The knowledge routes: an experiment's report, and the evidence behind each case."""

import orjson
from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from gb_orchestration.knowledge.comparison import Experiment, read_experiment
from gb_orchestration.project import checked_name
from gb_orchestration.report.knowledge import experiment_json
from gb_orchestration.report.knowledge_pages import case_values, experiment_values
from gb_orchestration.store.knowledge import read_evidence
from gb_orchestration.web.errors import or_not_found
from gb_orchestration.web.site import CurrentSite, Site

router = APIRouter(tags=["Knowledge evals"])


@router.get("/knowledge/{experiment}", include_in_schema=False)
def experiment_page(site: CurrentSite, experiment: str) -> HTMLResponse:
    """The variants side by side."""
    return site.page("knowledge.html", **experiment_values(_experiment(site, experiment)))


@router.get("/knowledge/{experiment}/{variant}/{case_sha256}", include_in_schema=False)
def case_page(site: CurrentSite, experiment: str, variant: str, case_sha256: str) -> HTMLResponse:
    """One case under one variant: its checks, its facts in time, and its trajectories."""
    with or_not_found():
        values = case_values(site.database, _experiment(site, experiment), variant, case_sha256)
    return site.page("knowledge_case.html", **values)


@router.get("/v1/gb/knowledge/experiments/{experiment}")
def experiment_results(site: CurrentSite, experiment: str) -> Response:
    """Every variant's figures and attempts, what each got wrong, and the cheapest within the margin."""
    return _json(experiment_json(_experiment(site, experiment)))


@router.get("/v1/gb/knowledge/experiments/{experiment}/{variant}/{case_sha256}")
def case_evidence(site: CurrentSite, experiment: str, variant: str, case_sha256: str) -> Response:
    """Every attempt at a case, oldest first, with its stored edges and its ATIF trajectories."""
    with or_not_found():
        found = _experiment(site, experiment).variant(variant)
        found.attempts_at(case_sha256)
    stored = read_evidence(site.database, found.judging.id, case_sha256)
    return _json({"attempts": [result | evidence for result, evidence in stored]})


def _experiment(site: Site, name: str) -> Experiment:
    with or_not_found():
        return read_experiment(site.database, checked_name(name, "knowledge experiment"))


def _json(value: object) -> Response:
    return Response(orjson.dumps(value), media_type="application/json")
