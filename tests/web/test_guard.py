import contextlib
import http.client
import socket

import pytest
from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.files.limits import MAX_BODY_BYTES, MAX_NESTING
from gb_orchestration.store.database import StorageError
from gb_orchestration.store.leases import Busy
from gb_orchestration.store.runs import get_run
from gb_orchestration.web import memory
from gb_orchestration.web.errors import NotFound, or_not_found
from gb_orchestration.web.site import CurrentSite
from tests.browser import browser_page
from tests.folder import ProjectFolder
from tests.serving import serving_pages

TOKEN = "a-token-for-tests-0123"
ERRORS = {kind.__name__: kind for kind in (GbError, NotFound, Busy, Incomplete, StorageError, KeyError)}
router = APIRouter()


class Order(BaseModel):
    model_config = ConfigDict(extra="forbid")
    batch_size: int = Field(default=10, ge=1, le=25)
    note: str = ""


@router.post("/orders")
def order(body: Order) -> Order:
    return body


@router.get("/raise/{name}")
def fail(name: str):
    raise ERRORS[name]("<b>the cause</b>")


@router.get("/find/{name}")
def find(site: CurrentSite, name: str):
    with or_not_found():
        get_run(site.database, "grading", name)


@contextlib.contextmanager
def serving_these_routes(folder, **options):
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        patch.setattr(memory, "router", router)
        served = stack.enter_context(serving_pages(folder, **options))
        patch.undo()
        yield served


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving_these_routes(ProjectFolder(tmp_path_factory.mktemp("guard")), eval_mode=True) as served:
        yield served


def test_the_routes_of_eval_mode_are_otherwise_absent(folder):
    with serving_these_routes(folder) as served:
        assert served.http.post("/orders").status_code == 404


@pytest.mark.parametrize("content_type", [None, "application/x-www-form-urlencoded", "text/plain", "application/json"])
def test_a_body_is_json_whatever_its_content_type(served, content_type):
    headers = {"content-type": content_type} if content_type else {}
    answer = served.http.post("/orders", content='{"batch_size":3,"note":"a+b&é"}', headers=headers)
    assert answer.json() == {"batch_size": 3, "note": "a+b&é"}


def test_no_body_means_the_defaults(served):
    assert served.http.post("/orders").json()["batch_size"] == 10


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        pytest.param(b'{"batch_size": 26}', "batch_size: Input should be less than or equal to 25", id="range"),
        pytest.param(b'{"size": 1}', "body.size", id="unknown field"),
        pytest.param(b"batch_size=3", "not valid JSON", id="a real form"),
        pytest.param(b'{"batch_size": NaN}', "not valid JSON", id="nan"),
        pytest.param(b'{"note": "\xff"}', "UTF-8", id="not utf-8"),
        pytest.param(rb'{"note": "\ud800"}', "not valid JSON", id="half a character"),
        pytest.param(b"[" * 100 + b"]" * 100, str(MAX_NESTING), id="deep"),
        pytest.param(b"[" * 100_000, "not valid JSON", id="very deep"),
    ],
)
def test_a_bad_body_is_explained(served, body, cause):
    answer = served.http.post("/orders", content=body)
    assert answer.status_code == 400
    assert cause in answer.json()["error"]


def test_a_body_said_to_be_too_large_is_refused_unread(served):
    with contextlib.closing(http.client.HTTPConnection(served.url.removeprefix("http://"), timeout=30)) as connection:
        connection.request("POST", "/orders", headers={"content-length": str(MAX_BODY_BYTES + 1)})
        assert connection.getresponse().status == 413


def test_a_chunked_body_is_refused_at_the_limit_before_it_ends(served):
    with socket.create_connection(("127.0.0.1", served.http.base_url.port), timeout=30) as connection:
        connection.sendall(b"POST /orders HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n")
        connection.sendall(b"%x\r\n" % (MAX_BODY_BYTES + 1) + b" " * (MAX_BODY_BYTES + 1))
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/raise/GbError", 400, "the cause"),
        ("/raise/NotFound", 404, "the cause"),
        ("/raise/Busy", 409, "the cause"),
        ("/raise/Incomplete", 424, "the cause"),
        ("/raise/StorageError", 503, "the cause"),
        ("/raise/KeyError", 500, "serve.log"),
        ("/find/absent", 404, "There is no grading run"),
        ("/nowhere", 404, "GET /nowhere"),
        ("/orders", 405, "GET /orders"),
    ],
)
def test_errors_are_json_or_a_page(served, path, status, cause):
    answer = served.http.get(path, headers={"connection": "close"})
    page = served.http.get(path, headers={"accept": "text/html", "connection": "close"})
    assert answer.status_code == page.status_code == status
    assert cause in answer.json()["error"]
    assert page.text.startswith("<!doctype") and cause in page.text and "<b>" not in page.text


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        pytest.param("POST", {"origin": "http://other.example"}, 403, id="another origin"),
        pytest.param("POST", {"origin": "http://127.0.0.1:1"}, 403, id="another port"),
        pytest.param("POST", {"origin": "null"}, 403, id="a local file"),
        pytest.param("POST", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 403, id="a form"),
        pytest.param("GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"}, 403, id="a script"),
        pytest.param("GET", {"sec-fetch-site": "same-site", "sec-fetch-dest": "iframe"}, 403, id="a frame"),
        pytest.param("GET", {"host": "other.example:7878"}, 403, id="a rebound name"),
        pytest.param("GET", {"host": "localhost.other.example"}, 403, id="a lookalike name"),
        pytest.param("GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 200, id="a link"),
        pytest.param("GET", {"host": "[::1]:7878"}, 200, id="ipv6"),
        pytest.param("POST", {"host": "localhost:7878", "origin": "http://localhost:7878"}, 200, id="own page"),
    ],
)
def test_another_sites_requests_are_refused(served, method, headers, status):
    answer = served.http.request(method, "/orders" if method == "POST" else "/", headers=headers)
    assert answer.status_code == status
    assert answer.headers["content-security-policy"] == "frame-ancestors 'none'"


@pytest.mark.parametrize("path", ["/", "/docs", "/openapi.json", "/v1/gb/runs"])
def test_a_token_guards_every_route(folder, path):
    with serving_pages(folder, token=TOKEN) as served:
        assert served.http.get(path, params={"token": TOKEN}).status_code == 401
        assert served.http.get(path, headers={"authorization": f"Bearer {TOKEN}x"}).status_code == 401
        right = {"authorization": f"Bearer {TOKEN}", "host": "evals.example"}
        assert served.http.get(path, headers=right).status_code == 200


def test_in_a_browser_a_token_becomes_a_cookie_and_only_links_cross_sites(folder, served):
    with serving_pages(folder, token=TOKEN) as guarded, browser_page(expected=["401", "403"]) as page:
        page.goto(guarded.url)
        for token, heading in (("wrong", "Sign in"), (TOKEN, "Evals in")):
            page.get_by_label("Token").fill(token)
            with page.expect_navigation():
                page.get_by_role("button").click()
            assert heading in page.inner_text("h1")
        (cookie,) = page.context.cookies()
        assert cookie["httpOnly"] and TOKEN not in str(cookie)

        page.goto(guarded.url + "/docs")
        page.set_content(f'<form method="post" action="{served.url}/orders"><button>Send</button></form>')
        with page.expect_navigation():
            page.get_by_role("button").click()
        assert "another site" in page.inner_text("main")

        page.set_content(f'<a href="{served.url.replace("127.0.0.1", "localhost")}/docs">Link</a>')
        with page.expect_navigation():
            page.get_by_role("link").click()
        assert "integer from 1 up to 25" in page.inner_text("#Order")
