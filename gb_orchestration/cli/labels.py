"""The commands for labels and verdicts from people and from elsewhere."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gb_orchestration.cli.options import Columns, RunName, assignments
from gb_orchestration.report.terminal import note, print_table, say

if TYPE_CHECKING:
    from gb_orchestration.grading.run import GradingRun
    from gb_orchestration.grading.verdict_files import VerdictSource
    from gb_orchestration.store.database import Database

app = typer.Typer()

File = Annotated[Path, typer.Argument(metavar="FILE", help="A table with task_id and preference.")]
Values = Annotated[
    list[str] | None, typer.Option("--values", metavar="1=A,2=B,0=tie", help="What the file's own values mean.")
]
Labeller = Annotated[str | None, typer.Option(metavar="NAME", help="Whose labels. By default, anonymous.")]


@app.command("import")
def import_(
    run: RunName,
    file: File,
    judge: Annotated[str, typer.Option(metavar="NAME", help="A name for the new judge.")],
    column: Columns = None,
    values: Values = None,
) -> None:
    """Add verdicts recorded elsewhere, as one more judge."""
    from gb_orchestration.grading.importing import import_verdicts
    from gb_orchestration.grading.verdict.build import refresh_headlines

    database, loaded = _open(run)
    imported = import_verdicts(database, loaded, judge, _source(file, column, values))
    counts = ", ".join(f"{count:,} {question}" for question, count in imported.verdicts.items())
    say(f"Run {run} has these verdicts from {judge}: {counts}.")
    for sentence in imported.notes:
        note(sentence)
    refresh_headlines(database)


@app.command()
def label(
    run: RunName,
    file: File,
    random: Annotated[bool, typer.Option("--random", help="The rows were drawn at random from the whole run.")] = False,
    labeller: Labeller = None,
    column: Columns = None,
    values: Values = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take back the file's labels, loaded by mistake.")] = False,
) -> None:
    """Store people's labels, from a queue file or any other."""
    from gb_orchestration.grading.labelling import read_label_file, store_label_file, withdraw
    from gb_orchestration.grading.labels import human_labels
    from gb_orchestration.grading.queue import progress
    from gb_orchestration.grading.verdict.build import refresh_headlines

    database, loaded = _open(run)
    labels = read_label_file(database, loaded, _source(file, column, values), labeller)
    if remove:
        removed = withdraw(database, loaded, labels.values)
        say(f"Labels removed: {removed:,}.")
    else:
        notes = store_label_file(database, loaded, labels, random)
        say(f"Labels stored: {', '.join(f'{len(its):,} from {name}' for name, its in labels.values.items())}.")
        for sentence in notes:
            note(sentence)
    if (reached := progress(loaded, human_labels(database, loaded))).pairs:
        say(reached.sentence)
    refresh_headlines(database)


@app.command()
def queue(
    run: RunName,
    count: Annotated[int, typer.Option("-n", metavar="N", min=1, help="How many pairs. Half are random.")] = 100,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="A .csv file to fill in, for `gb label`.")
    ] = None,
    labeller: Labeller = None,
) -> None:
    """List the pairs to label next: those that the judges dispute, mixed with a random slice."""
    from shlex import join

    from gb_orchestration.files.values import excerpt
    from gb_orchestration.grading.labelling import labeller_name
    from gb_orchestration.grading.labels import human_labels
    from gb_orchestration.grading.queue import next_pairs, progress

    database, loaded = _open(run)
    name, labels = labeller_name(database, labeller), human_labels(database, loaded)
    rows = next_pairs(database, loaded, labels, count, labels.by_labeller.get(name, {}))
    if not rows:
        say(f"Every pair of run {run} has a label from {name}.")
    elif output:
        from gb_orchestration.grading.queue_file import check_replaceable, write_queue

        check_replaceable(database, loaded, output, name)
        write_queue(output, loaded, rows, labeller and name)
        say(f"Wrote {len(rows):,} pairs to {output}. Fill in preference with A, B or tie, from the top, skipping none.")
        say(f"Then run: {join(['gb', 'label', run, str(output)])}")
    else:
        tasks = (loaded.snapshot.tasks[loaded.snapshot.pair_task[row]] for row in rows)
        print_table(("task_id", "prompt"), ((task.id, excerpt(task.prompt)) for task in tasks))
        note(f"Add -o queue.csv to label these in a spreadsheet, or open /runs/{run}/label under `gb serve`.")
    note(progress(loaded, labels).sentence)


def _open(name: str) -> tuple["Database", "GradingRun"]:
    from gb_orchestration.grading.run import load_run
    from gb_orchestration.project import Project
    from gb_orchestration.store.database import open_database

    database = open_database(Project.current())
    return database, load_run(database, name)


def _source(file: Path, columns: list[str] | None, values: list[str] | None) -> "VerdictSource":
    from gb_orchestration.grading.verdict_files import VerdictSource

    entries = [entry for text in values or () for entry in text.split(",") if entry.strip()]
    return VerdictSource(file, assignments("--column", columns), assignments("--values", entries))
