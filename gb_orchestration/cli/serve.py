"""The serve command."""

import logging
import os
import signal
import sys
from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from gb_orchestration.errors import GbError
from gb_orchestration.report.terminal import note, say

MIN_TOKEN_CHARS = 16

app = typer.Typer()


@app.command()
def serve(
    eval_mode: Annotated[bool, typer.Option("--eval", help="Add the /v1/gb/eval routes of knowledge evals.")] = False,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port of the API and the pages.")] = 7878,
    ui_port: Annotated[int, typer.Option(min=1, max=65535, help="The port of the Dagster UI, on loopback.")] = 3000,
    host: Annotated[str, typer.Option(help="Where the API listens. Beyond loopback it needs GB_TOKEN.")] = "127.0.0.1",
) -> None:
    """Start the Dagster UI and its sensors, the API and the pages."""
    from gb_orchestration.web.server import listen

    token = _token(host)
    if port == ui_port:
        raise GbError(f"--port and --ui-port are both {port}. Give each its own.")
    listen("127.0.0.1", ui_port, "--ui-port").close()
    with suppress(KeyboardInterrupt), listen(host, port) as listener, ExitStack() as stack:
        from gb_orchestration.automation.launch import open_instance
        from gb_orchestration.cli.dagster_services import dagster_services
        from gb_orchestration.definitions import eval_definitions
        from gb_orchestration.models.catalogue import load_profiles
        from gb_orchestration.project import PAGES_FILE, Project
        from gb_orchestration.store.database import open_database
        from gb_orchestration.web.app import create_app
        from gb_orchestration.web.server import running
        from gb_orchestration.web.site import Site

        # A broken file is explained here, where it is one message and not a code server's traceback.
        project = Project.current()
        load_profiles(project)
        eval_definitions()
        site = Site(project, open_database(project), ui_port)
        open_instance(project)
        pages = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        (project.home / PAGES_FILE).write_text(pages.replace("//0.0.0.0:", "//127.0.0.1:"))

        # A script's `&` starts a command with SIGINT ignored, and the children would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        log = sys.stderr if os.environ.get("GB_DEBUG") else stack.enter_context((project.home / "serve.log").open("a"))
        logging.basicConfig(stream=log, format="%(asctime)s %(name)s %(message)s")
        note(f"Starting Dagster. Its log is {log.name}.")
        services = stack.enter_context(dagster_services(project, ui_port, log))
        stack.enter_context(running(create_app(site, eval_mode, token), listener))
        say(f"Pages and API: {pages}")
        say(f"Dagster UI:    {site.ui_url}")
        sys.stdout.flush()
        note("Press Ctrl-C to stop.")
        services.watch()


def _token(host: str) -> str | None:
    from gb_orchestration.web.guard import is_loopback

    token = os.environ.get("GB_TOKEN", "").strip()
    mend = "Set it to a secret, such as the output of `openssl rand -hex 24`."
    if not token and not is_loopback(host):
        raise GbError(f"--host {host} lets other machines in, so it needs a token in GB_TOKEN. {mend}")
    if token and not (len(token) >= MIN_TOKEN_CHARS and token.isascii() and token.isprintable()):
        raise GbError(f"GB_TOKEN must be at least {MIN_TOKEN_CHARS} printable ASCII characters. {mend}")
    return token or None
