"""A real browser for tests."""

import contextlib
import shutil
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from gb_orchestration.web.guard import is_loopback

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@contextlib.contextmanager
def browser_page(expected=()):
    """A page. A request that would leave loopback fails the test, as does an error that holds no `expected` text."""
    program = next(filter(None, map(shutil.which, NAMES)), None)
    assert program, "Install chromium, and put it on PATH."
    problems = []

    def leaves_loopback(url):
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and not is_loopback(parts.hostname)

    def block(route):
        problems.append(f"A request would have left loopback: {route.request.url}")
        route.abort()

    def complain(text):
        if not any(part in text for part in expected):
            problems.append(text)

    with (
        sync_playwright() as playwright,
        contextlib.closing(playwright.chromium.launch(executable_path=program, args=FLAGS)) as browser,
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.context.route(leaves_loopback, block)
        page.on("console", lambda message: message.type == "error" and complain(message.text))
        page.on("pageerror", lambda error: complain(str(error)))
        yield page
    assert not problems, problems
