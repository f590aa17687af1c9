"""The HTTP application: every eval's routes behind one guard."""

from importlib.metadata import version

from fastapi import FastAPI

from gb_orchestration.web import grading, home, knowledge, labelling, reference, training
from gb_orchestration.web.errors import Refusal, explain_errors
from gb_orchestration.web.guard import Guard
from gb_orchestration.web.site import Site


def create_app(site: Site, eval_mode: bool = False, token: str | None = None) -> FastAPI:
    """The API and the pages. Only eval mode has the routes that write to a memory and reset it."""
    app = FastAPI(
        title="gb_orchestration",
        version=version("gb_orchestration"),
        docs_url=None,  # FastAPI's own pages load their scripts from another site
        redoc_url=None,
        responses={"4XX": {"model": Refusal, "description": "The request was refused."}},
    )
    app.state.site = site
    app.add_middleware(Guard, token=token)
    explain_errors(app)
    for routes in (home, grading, labelling, training, knowledge, reference):
        app.include_router(routes.router)
    if eval_mode:
        from gb_orchestration.web import memory

        app.include_router(memory.router)
    return app
