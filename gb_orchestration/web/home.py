"""The home page, and the list of runs behind it."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from gb_orchestration.report.listing import Entry, list_entries
from gb_orchestration.web.site import CurrentSite

router = APIRouter(tags=["runs"])


@router.get("/", include_in_schema=False)
def home_page(site: CurrentSite) -> HTMLResponse:
    """Every eval, with links to its report and its Dagster run."""
    return site.page("home.html", project=site.project.root.name, entries=list_entries(site.database))


@router.get("/v1/gb/runs")
def list_all_runs(site: CurrentSite) -> list[Entry]:
    """Every eval of all three kinds, the most recently active run first. The same as `gb runs --json`."""
    return list_entries(site.database)
