"""The commands that read a grading run's answers: export and trace."""

from pathlib import Path
from typing import Annotated

import typer

from gb_orchestration.cli.options import AsJson, RunName
from gb_orchestration.report.terminal import note, print_json, say

app = typer.Typer()


@app.command()
def export(
    run: RunName,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="A .csv, .jsonl or .parquet file.")],
) -> None:
    """Write a row for each pair, with every judge's answers."""
    from gb_orchestration.files.writing import WRITTEN_SUFFIXES, check_writable, write_table
    from gb_orchestration.grading.frames import export_frame
    from gb_orchestration.grading.results import load_results, mixtures
    from gb_orchestration.project import Project
    from gb_orchestration.store.database import open_database

    check_writable(output, WRITTEN_SUFFIXES)
    results = load_results(open_database(Project.current()), run)
    frame = export_frame(results)
    write_table(frame, output)
    for name, judge in results.judges.items():
        if not judge.complete:
            note(f"{name} is incomplete: its unanswered cells are empty, with the cause in its `problem` columns.")
        for sentence in mixtures(judge.answers):
            note(f"{name}: {sentence}")
    say(f"Wrote {len(frame):,} rows to {output}")


@app.command()
def trace(run: RunName, task_id: Annotated[str, typer.Argument(metavar="TASK_ID")], as_json: AsJson = False) -> None:
    """Show every judge's attempts for one task, with the raw requests and replies."""
    import orjson

    from gb_orchestration.grading.run import load_run
    from gb_orchestration.grading.trace import trace_task
    from gb_orchestration.models.progress import dollars
    from gb_orchestration.project import Project
    from gb_orchestration.report.wording import moment
    from gb_orchestration.store.database import open_database

    database = open_database(Project.current())
    items = trace_task(database, load_run(database, run), task_id)
    if as_json:
        print_json([item.as_json() for item in items])
        return
    if not items:
        say(f"Nothing has been asked about task {task_id} yet.")
    for item in items:
        say(f"{item.judge}, stage {item.stage}: {item.subject}")
        for number, attempt in enumerate(item.attempts, 1):
            ending = f"failed: {attempt.error}" if attempt.error else "succeeded"
            say(f"  attempt {number} {ending}")
            version = attempt.model_version or "version unknown"
            say(f"    {moment(attempt.created_at)}, {version}, {attempt.seconds:.2f} s, {dollars(attempt.cost_usd)}")
            say(f"    request:  {attempt.request.decode(errors='replace')}")
            say(f"    response: {attempt.response.decode(errors='replace')}")
        say(f"  answer: {orjson.dumps(item.answer).decode() if item.answer else 'none'}\n")
