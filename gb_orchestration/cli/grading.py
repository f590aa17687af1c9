"""The commands that grade: grade, snapshot and replay."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gb_orchestration.cli.options import Columns, MaxCost, assignments
from gb_orchestration.errors import GbError, raise_together
from gb_orchestration.report.terminal import note, say

if TYPE_CHECKING:
    from gb_orchestration.grading.reading import Source
    from gb_orchestration.grading.run import GradingRun
    from gb_orchestration.project import Project

app = typer.Typer()

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="JSONL, JSON, CSV, TSV, Parquet or xlsx.")]
NewRun = Annotated[str, typer.Option("--run", metavar="NAME", help="A name for the run.")]
WorkflowName = Annotated[str | None, typer.Option(metavar="NAME", help="A file's name in assets/workflows/.")]
TasksFile = Annotated[Path | None, typer.Option(metavar="FILE", help="The prompts, joined to the responses by id.")]
RubricFile = Annotated[Path | None, typer.Option(metavar="FILE", help="A text file with the rubric.")]
Criteria = Annotated[list[str] | None, typer.Option(metavar="TEXT", help="A criterion for every task.")]
BothOrders = Annotated[bool, typer.Option("--both-orders", help="Ask each pair in both orders, and average.")]
Limit = Annotated[int | None, typer.Option(metavar="N", min=1, help="Only the first N tasks.")]
Only = Annotated[list[str] | None, typer.Option(metavar="QUESTION", help="Ask only this question.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the requests and their cost, and call no model.")]


@app.command()
def grade(
    files: Files,
    run: NewRun,
    judge: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A profile or model. By default local.")
    ] = None,
    workflow: WorkflowName = None,
    column: Columns = None,
    both_orders: BothOrders = False,
    limit: Limit = None,
    max_cost: MaxCost = None,
    dry_run: DryRun = False,
    tasks: TasksFile = None,
    model: Annotated[list[str] | None, typer.Option(metavar="PROFILE", help="Have it write responses.")] = None,
    rubric: RubricFile = None,
    criteria: Criteria = None,
    only: Only = None,
) -> None:
    """Grade responses and compare the models. The same command again resumes."""
    from gb_orchestration.cli import grading_output as output
    from gb_orchestration.grading.estimate import forecast
    from gb_orchestration.grading.judges import DEFAULT_JUDGE
    from gb_orchestration.grading.reading import Source
    from gb_orchestration.models.pinning import JudgeChoice
    from gb_orchestration.project import Project
    from gb_orchestration.store.database import open_database

    project = Project.current()
    source = Source(files, assignments("--column", column), tasks, criteria or (), model or (), workflow, rubric)
    draft = _draft(project, run, source)
    if not judge:
        output.note_default_judge(project)
    choices = [JudgeChoice(name) for name in dict.fromkeys(judge or [DEFAULT_JUDGE])]
    changes = {"limit": limit, "both_orders": both_orders, "only": only or []}
    if dry_run:
        output.print_forecast(run, forecast(project, draft, choices, changes, generating=True), project.cap(max_cost))
        return
    from gb_orchestration.automation import grading_runs
    from gb_orchestration.cli.progress import progress_bar

    with progress_bar():
        stops = grading_runs.grade(project, draft, choices, changes, max_cost)
    output.print_results(open_database(project), run)
    raise_together(stops)


@app.command()
def snapshot(
    files: Files,
    run: NewRun,
    workflow: WorkflowName = None,
    column: Columns = None,
    tasks: TasksFile = None,
    rubric: RubricFile = None,
    criteria: Criteria = None,
) -> None:
    """Freeze the input as a run, and call no model."""
    from gb_orchestration.grading.reading import Source
    from gb_orchestration.project import Project

    project = Project.current()
    draft = _draft(
        project, run, Source(files, assignments("--column", column), tasks, criteria or (), (), workflow, rubric)
    )
    from gb_orchestration.automation.grading_runs import take_snapshot

    take_snapshot(project, draft)
    manifest = draft.manifest
    counts = f"{manifest['tasks']:,} tasks and {manifest['responses']:,} responses"
    say(f"Run {run}: {counts}, snapshot {manifest['snapshot']}")


@app.command()
def replay(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="The runs' names.")],
    judge: Annotated[list[str], typer.Option(metavar="NAME", help="A profile, or a new name with --from.")],
    profile: Annotated[str | None, typer.Option("--from", metavar="PROFILE", help="The profile to start from.")] = None,
    settings: Annotated[list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="Change a field.")] = None,
    both_orders: BothOrders = False,
    limit: Limit = None,
    only: Only = None,
    max_cost: MaxCost = None,
    dry_run: DryRun = False,
) -> None:
    """Judge the same snapshot and definition with another judge. It is asked as much as the first judge was."""
    from gb_orchestration.cli import grading_output as output
    from gb_orchestration.grading.estimate import forecast
    from gb_orchestration.grading.judges import check_ready
    from gb_orchestration.grading.run import load_run
    from gb_orchestration.models.catalogue import typed_overrides
    from gb_orchestration.models.pinning import JudgeChoice
    from gb_orchestration.project import Project
    from gb_orchestration.store.database import open_database

    project = Project.current()
    database = open_database(project)
    cap = project.cap(max_cost)
    overrides = typed_overrides(dict(assignments("--set", settings)))
    choices = [JudgeChoice(name, profile, overrides) for name in dict.fromkeys(judge)]
    changes = {name: value for name, value in (("limit", limit), ("both_orders", both_orders), ("only", only)) if value}
    for name in runs:
        run = load_run(database, name)
        check_ready(project, database, run, choices, changes)
        output.note_edited_workflow(project, run)
        if dry_run:
            output.print_forecast(name, forecast(project, run, choices, changes, generating=False), cap)
    if dry_run:
        return
    from gb_orchestration.automation import grading_runs
    from gb_orchestration.cli.progress import progress_bar

    stops: list[GbError] = []
    for name in dict.fromkeys(runs):
        with progress_bar():
            stops += grading_runs.replay(project, name, choices, changes, max_cost)
        output.print_results(database, name)
        output.print_replays(database, name, judge)
    raise_together(stops)


def _draft(project: "Project", name: str, source: "Source") -> "GradingRun":
    from gb_orchestration.grading.freezing import draft_run
    from gb_orchestration.store.database import open_database

    draft = draft_run(project, open_database(project), name, source)
    for sentence in draft.manifest["notes"]:
        note(sentence)
    return draft
