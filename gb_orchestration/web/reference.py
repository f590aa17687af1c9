"""The API's reference page, rendered from its OpenAPI document without any script."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from gb_orchestration.web.site import CurrentSite

router = APIRouter()


@router.get("/docs", include_in_schema=False)
def reference_page(site: CurrentSite, request: Request) -> HTMLResponse:
    """Each route with its parameters, body and responses."""
    return site.page("api.html", api=request.app.openapi())
