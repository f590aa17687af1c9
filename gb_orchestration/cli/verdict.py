"""The commands that say what a grading run shows: report and gate."""

from pathlib import Path
from typing import Annotated

import typer

from gb_orchestration.cli.options import AsJson, RunName
from gb_orchestration.errors import GbError
from gb_orchestration.grading.verdict.defaults import MARGIN, MIN_COVERAGE
from gb_orchestration.report.terminal import note, print_json, say

app = typer.Typer()


@app.command()
def report(
    run: RunName,
    against: Annotated[str | None, typer.Option(metavar="RUN", help="Show what changed since an earlier run.")] = None,
    by: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Slice by this carried column.")] = None,
    as_json: AsJson = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a short summary for a pull request.")] = False,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write the .html report or the .md summary.")
    ] = None,
) -> None:
    """Say which model is better, and how far each judge can be trusted."""
    from gb_orchestration.files.writing import check_writable, write_atomically
    from gb_orchestration.project import Project
    from gb_orchestration.report.grading.page import load_report, report_html
    from gb_orchestration.report.grading.text import markdown_summary, print_report, print_sentence
    from gb_orchestration.store.database import open_database

    if as_json and markdown:
        raise GbError("--json and --markdown both print. Choose one, or write the summary with -o FILE.md.")
    if output:
        check_writable(output, (".md",) if markdown else (".html", ".md"))
    database = open_database(Project.current())
    loaded = load_report(database, run, against, by or ())
    verdict = loaded.review.verdict
    if as_json:
        print_json(loaded.as_json())
    elif output:
        print_sentence(verdict.sentence, verdict.caveats)
    elif markdown:
        say(markdown_summary(verdict, loaded.against).rstrip())
    else:
        print_report(loaded.review, loaded.slices, loaded.against)
    if output:
        is_page = output.suffix.lower() == ".html"
        data = report_html(database, loaded) if is_page else markdown_summary(verdict, loaded.against).encode()
        write_atomically(output, data)
        note(f"Wrote {output}")


@app.command()
def gate(
    run: RunName,
    candidate: Annotated[str, typer.Option(metavar="MODEL", help="The model that is to replace the baseline.")],
    baseline: Annotated[str, typer.Option(metavar="MODEL", help="The model to hold it to.")],
    judge: Annotated[str | None, typer.Option(metavar="NAME", help="By default every judge must pass.")] = None,
    margin: Annotated[float, typer.Option(help="How far below 0.5 the win rate may be.")] = MARGIN,
    min_coverage: Annotated[float, typer.Option(help="The share of tasks that must have a verdict.")] = MIN_COVERAGE,
    as_json: AsJson = False,
) -> None:
    """Exit with 0 only on evidence that the candidate is no worse than the baseline, within a margin."""
    from gb_orchestration.grading.verdict.build import review_run
    from gb_orchestration.grading.verdict.figures import as_json as plain_values
    from gb_orchestration.grading.verdict.gate import Rule, apply_gate
    from gb_orchestration.project import Project
    from gb_orchestration.report.grading.text import print_sentence
    from gb_orchestration.store.database import open_database

    verdict = review_run(open_database(Project.current()), run).verdict
    outcome = apply_gate(verdict, Rule(candidate, baseline, judge, margin, min_coverage))
    if as_json:
        print_json(plain_values(outcome))
    else:
        print_sentence(outcome.sentence, outcome.reasons + outcome.caveats)
    raise typer.Exit(0 if outcome.passed else 1)
