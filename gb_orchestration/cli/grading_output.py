"""What the grading commands print around their work."""

from collections.abc import Sequence

from gb_orchestration.grading.estimate import Forecast
from gb_orchestration.grading.judges import DEFAULT_JUDGE, changes_from_parent
from gb_orchestration.grading.run import GradingRun
from gb_orchestration.grading.workflow import workflow_is_edited
from gb_orchestration.models.catalogue import usable_with_keys
from gb_orchestration.models.progress import dollars
from gb_orchestration.project import Project
from gb_orchestration.report.terminal import note, print_table, say
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import list_judgings


def note_default_judge(project: Project) -> None:
    """Say which judge is used when none is named, and which stronger ones the keys allow."""
    stronger = ", ".join(f"--judge {name}" for name in usable_with_keys(project))
    offer = f"Your keys allow stronger, paid judges: {stronger}." if stronger else "`gb profiles` lists stronger ones."
    note(f"Using the free {DEFAULT_JUDGE} judge, which checks criteria and references only. {offer}")


def note_edited_workflow(project: Project, run: GradingRun) -> None:
    """Say so if a replay will not use the workflow's file as it is now."""
    if workflow_is_edited(project, run.manifest["workflow"], run.manifest["workflow_file_version"]):
        note(
            f"The workflow {run.manifest['workflow']} has been edited, and run {run.name} keeps the version that it "
            "was made with. To use the new one, run `gb grade` with a new --run name."
        )


def print_forecast(run: str, lines: Sequence[Forecast], cap: float) -> None:
    """Print a dry run's requests and cost."""
    rows = [(one.name, one.role, f"{one.requests:,}", dollars(one.cost_usd)) for one in lines]
    print_table(("Profile", "For", "Requests", "Estimated cost"), rows, f"Dry run of {run}: nothing was sent")
    for one in lines:
        if one.cost_usd is None:
            say(f"{one.name} has no price, so no cap can hold. Give it price_input and price_output.")
        elif one.cost_usd > cap:
            say(f"{one.name} would stop at the cap of {dollars(cap)}. Raise it with --max-cost.")


def print_results(database: Database, run: str) -> None:
    """Print the verdict, if any judge has answered."""
    from gb_orchestration.grading.verdict.build import review_run
    from gb_orchestration.report.grading.text import print_summary

    review = review_run(database, run)
    if any(one.answered.any() for judge in review.results.judges.values() for one in judge.answers.values()):
        print_summary(review)


def print_replays(database: Database, run: str, judges: Sequence[str]) -> None:
    """Print how each judge's manifest differs from its parent's."""
    for judging in list_judgings(database, "grading", run):
        if judging.judge in judges and (parent := judging.manifest["parent"]):
            pair = f"{judging.judge} and its parent {parent['judge']}"
            if rows := [(field, *values) for field, values in changes_from_parent(database, judging).items()]:
                print_table(("Field", parent["judge"], judging.judge), rows, f"What differs between {pair}")
            else:
                say(f"\nNothing that can change an answer differs between {pair}, so they share their answers.")
