"""A grading run's report: the page, its download, and the JSON behind both."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from fastapi.responses import HTMLResponse

from gb_orchestration.grading.run import load_run
from gb_orchestration.grading.trace import trace_task
from gb_orchestration.report.grading.page import Report, load_report, report_html
from gb_orchestration.store.runs import get_run
from gb_orchestration.web.errors import or_not_found
from gb_orchestration.web.site import CurrentSite

router = APIRouter(tags=["grading"])


def _report(
    site: CurrentSite, run: str, against: str | None = None, by: Annotated[list[str] | None, Query()] = None
) -> Report:
    with or_not_found():
        get_run(site.database, "grading", run)
    return load_report(site.database, run, against, by or ())


RunReport = Annotated[Report, Depends(_report)]


@router.get("/runs/{run}", include_in_schema=False)
def report_page(site: CurrentSite, report: RunReport) -> HTMLResponse:
    """The report, as it stands now."""
    return HTMLResponse(report_html(site.database, report, site.ui_url))


@router.get("/runs/{run}/report.html", include_in_schema=False)
def report_file(site: CurrentSite, report: RunReport) -> HTMLResponse:
    """The file that `gb report -o` writes."""
    disposition = f'attachment; filename="{report.review.verdict.run}.html"'
    return HTMLResponse(report_html(site.database, report), headers={"content-disposition": disposition})


@router.get("/v1/gb/runs/{run}/report")
def report_figures(report: RunReport) -> dict[str, Any]:
    """A grading run's verdict and figures. The same as `gb report --json`."""
    return report.as_json()


@router.get("/v1/gb/runs/{run}/trace")
def task_trace(site: CurrentSite, run: str, task_id: str) -> list[dict[str, Any]]:
    """Every attempt for one task of a grading run, with its raw payloads. The same as `gb trace --json`."""
    with or_not_found():
        return [item.as_json() for item in trace_task(site.database, load_run(site.database, run), task_id)]
