"""How a refusal reaches the caller: `{"error": ...}`, or a page for a browser."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.report.pages import render
from gb_orchestration.store.database import StorageError
from gb_orchestration.store.leases import Busy

PROBLEMS_SHOWN = 5


class NotFound(GbError):
    """The address names something that does not exist."""


class Refusal(BaseModel):
    """The cause and the mend."""

    error: str


# The first class that fits decides.
_STATUSES = ((NotFound, 404), (Busy, 409), (StorageError, 503), (Incomplete, 424), (GbError, 400))


@contextmanager
def or_not_found() -> Iterator[None]:
    """Answer 404 when a look-up inside the block, such as `get_run`, finds nothing."""
    try:
        yield
    except Incomplete:
        raise
    except GbError as error:
        raise NotFound(str(error)) from error


def refusal(request: Request, status: int, message: str) -> Response:
    """The response that explains a refused or failed request."""
    message = message.encode(errors="backslashreplace").decode()
    if "text/html" not in request.headers.get("accept", "") or request.url.path.startswith("/v1/"):
        return JSONResponse({"error": message}, status)
    ui_url = request.app.state.site.ui_url
    return HTMLResponse(render("error.html", ui_url, status=HTTPStatus(status), message=message), status)


def explain_errors(app: FastAPI) -> None:
    """Give every error that a route raises the same shape."""

    @app.exception_handler(GbError)
    def known(request: Request, error: GbError) -> Response:
        return refusal(request, next(status for kind, status in _STATUSES if isinstance(error, kind)), str(error))

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Response:
        # Values are not echoed: one may be a key.
        problems = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}." for one in error.errors()[:PROBLEMS_SHOWN])
        return refusal(request, 400, f"{' '.join(problems)} See /docs for what this route takes.")

    @app.exception_handler(HTTPException)
    def unrouted(request: Request, error: HTTPException) -> Response:
        message = str(error.detail)
        if message == HTTPStatus(error.status_code).phrase:
            message = f"{message}: {request.method} {request.url.path}. See /docs for the routes."
        response = refusal(request, error.status_code, message)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(Exception)
    def unexpected(request: Request, error: Exception) -> Response:
        return refusal(request, 500, f"The server failed ({type(error).__name__}). See serve.log in the Dagster home.")
