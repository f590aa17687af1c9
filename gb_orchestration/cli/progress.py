"""The progress bar, on stderr."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn

from gb_orchestration.models.progress import Tally, dollars, listening
from gb_orchestration.report.terminal import note, plain

LOG_LINE_SECONDS = 10.0


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show the work inside the block with its rate, cost and time left. A pipe or a CI log gets a line at times."""
    console = Console(stderr=True)
    title, figures = TextColumn("{task.description}", markup=False), TextColumn("{task.fields[figures]}", markup=False)
    bar = Progress(
        title,
        BarColumn(),
        MofNCompleteColumn(),
        figures,
        console=console,
        refresh_per_second=4,
        disable=not console.is_terminal,
        redirect_stdout=False,
    )
    tasks: dict[str, tuple[TaskID, float]] = {}
    logged_at = time.monotonic()

    def show(tally: Tally) -> None:
        nonlocal logged_at
        now = time.monotonic()
        if tally.title not in tasks:
            tasks[tally.title] = bar.add_task(plain(tally.title), figures=""), now
            logged_at = now  # there is no rate to show yet
        task, started = tasks[tally.title]
        text = _figures(tally, now - started)
        bar.update(task, total=tally.total, completed=tally.done, figures=text)
        if not console.is_terminal and now - logged_at > LOG_LINE_SECONDS:
            logged_at = now
            note(f"{tally.title}: {tally.done}/{tally.total}  {text}")

    if not console.is_terminal:
        with listening(show):
            yield
    else:
        with bar, listening(show):
            yield


def _figures(tally: Tally, seconds: float) -> str:
    rate = (tally.done - tally.reused) / seconds if seconds else 0.0
    parts = [f"{rate:.1f}/s", f"spent {dollars(tally.spent_usd)}"]
    if rate and tally.done < tally.total:
        parts.append(f"{timedelta(seconds=round((tally.total - tally.done) / rate))} left")
    parts += [f"{count} {name}" for name, count in (("reused", tally.reused), ("failed", tally.failed)) if count]
    return "  ".join(parts)
