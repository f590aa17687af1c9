"""What a route can ask for."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from gb_orchestration.project import Project
from gb_orchestration.report.pages import render
from gb_orchestration.store.database import Database


@dataclass(frozen=True)
class Site:
    """The project being served, and where its Dagster UI is."""

    project: Project
    database: Database
    ui_port: int

    @property
    def ui_url(self) -> str:
        """The Dagster UI, which always binds to loopback."""
        return f"http://127.0.0.1:{self.ui_port}"

    def page(self, template: str, **values: object) -> HTMLResponse:
        """A template with the site's navigation."""
        return HTMLResponse(render(template, self.ui_url, **values))


def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


CurrentSite = Annotated[Site, Depends(_site)]
