"""The entry point: gathers the commands, and turns every stop into one message and an exit status."""

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from gb_orchestration.cli import grading, knowledge, labels, project, results, serve, training, verdict, worker
from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.report.terminal import note

INTERRUPTED = 130
LARGE_IMPORT = 200  # modules

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for commands in (grading, results, verdict, labels, training, knowledge, serve, worker, project):
    app.add_typer(commands.app)


@app.callback()
def options(debug: Annotated[bool, typer.Option("--debug", help="Show Dagster's logs and warnings.")] = False) -> None:
    """Judge language models: grade and compare responses, check a fine-tuned model, and test a memory."""
    if debug:
        os.environ["GB_DEBUG"] = "1"
    if not os.environ.get("GB_DEBUG"):
        warnings.simplefilter("ignore")
        os.environ["PYTHONWARNINGS"] = "ignore"


def run_command(words: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    try:
        app(words, prog_name="gb")
    except SystemExit as leaving:
        if leaving.code == INTERRUPTED:
            note("Interrupted. What was done is kept; run the same command to finish.")
        return int(leaving.code or 0)
    except (GbError, OSError) as error:
        if os.environ.get("GB_DEBUG"):
            raise
        if isinstance(error, OSError):
            error = Incomplete(f"{error}. What was done is kept. Mend that, and run the same command again.")
        note(f"{'Incomplete' if isinstance(error, Incomplete) else 'Error'}: {error}")
        return error.exit_status
    return 0


def _collect_less_garbage() -> None:
    """Imports and answers make many objects and little garbage, so frequent collections only cost time."""
    modules = len(sys.modules)

    def spare_imports(phase: str, _: object) -> None:
        nonlocal modules
        if phase == "start" and len(sys.modules) > modules + LARGE_IMPORT:
            modules = len(sys.modules)
            gc.freeze()  # what an import makes is there for good

    gc.set_threshold(200_000, 20, 100)
    gc.callbacks.append(spare_imports)


def main() -> None:
    """Run `gb`."""
    _collect_less_garbage()
    # Arrow's own allocator shares no freed memory with Python, which adds up in a large run.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # whatever the locale, as JSON must be
    status = run_command(sys.argv[1:])
    gc.freeze()  # skips the collection at exit
    sys.exit(status)
