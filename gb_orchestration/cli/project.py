"""The commands about the project as a whole: runs, profiles and init."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from gb_orchestration.cli.options import AsJson
from gb_orchestration.errors import GbError
from gb_orchestration.report.terminal import note, print_json, print_table, say

EXAMPLE = "assets/examples/example.jsonl"
# Each file of a new project, and the built-in file that it copies.
STARTER_FILES = {
    "resources/profiles.yaml": "starter/profiles.yaml",
    "resources/project.yaml": "starter/project.yaml",
    EXAMPLE: "example.jsonl",
    "workspace.yaml": "starter/workspace.yaml",
    "dagster_home/dagster.yaml": "dagster.yaml",
    ".gitignore": "starter/gitignore",
}
STARTER_FOLDERS = ("assets/workflows", "assets/knowledge")

app = typer.Typer()


@app.command()
def runs(as_json: AsJson = False) -> None:
    """List every eval with its status, result and cost, the most recently active first."""
    from gb_orchestration.models.progress import dollars
    from gb_orchestration.project import Project
    from gb_orchestration.report.listing import list_entries
    from gb_orchestration.report.wording import moment
    from gb_orchestration.store.database import open_database

    entries = list_entries(open_database(Project.current()))
    if as_json:
        print_json(entries)
    elif not entries:
        note("There are no runs yet. Start one with `gb grade FILE --run NAME`, or get an example with `gb init`.")
    else:
        rows = []
        for one in entries:
            # Cells have several lines so that the table fits 80 columns. The Dagster UI shortens ids alike.
            dagster_run = one.dagster_run_id and f"Dagster run {one.dagster_run_id[:8]}"
            result = "\n".join(filter(None, (one.headline, one.counts_text, one.error, one.report, dagster_run)))
            status = f"{one.status}\n{moment(one.updated_at).split()[0]}"
            rows.append((f"{one.run}\n({one.kind})", one.judge, status, dollars(one.cost_usd), result))
        print_table(("Run", "Judge", "Status", "Cost", "Result"), rows)


@app.command()
def profiles(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these profiles.")] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Make one tiny call through each NAME, or through the project's judge.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the models that can be named, with their prices and whether their keys are set."""
    from gb_orchestration.cli.profile_check import check_profile
    from gb_orchestration.cli.profile_list import describe, print_profiles
    from gb_orchestration.models.catalogue import load_profiles, resolve_profile
    from gb_orchestration.project import Project

    project = Project.current()
    names = names or ([project.settings.judge] if check else [])
    chosen = {name: resolve_profile(project, name) for name in names} or load_profiles(project)
    if not check:
        described = [describe(name, profile) for name, profile in chosen.items()]
        (print_json if as_json else print_profiles)(described)
        return
    results = []
    for name, profile in chosen.items():
        results.append(result := check_profile(name, profile))
        if not as_json:
            say(f"{name} {'works' if result.works else 'failed'}: {result.message}")
    if as_json:
        print_json(results)
    if not all(result.works for result in results):
        raise typer.Exit(GbError.exit_status)


@app.command()
def init() -> None:
    """Set up a project in this folder, with an example. A file that is there already is kept."""
    from gb_orchestration.project import BUILTIN, Project

    root = Project.current().root
    try:
        for folder in STARTER_FOLDERS:
            (root / folder).mkdir(parents=True, exist_ok=True)
        for name, source in STARTER_FILES.items():
            say(f"{'Created' if _create(root / name, BUILTIN / source) else 'Kept   '} {name}")
    except OSError as error:
        raise GbError(f"Cannot create {error.filename}: {error.strerror}. Mend that, or use another folder.") from None
    if "dagster_home" not in (root / ".gitignore").read_text(errors="replace"):
        note("Add /dagster_home/* to your .gitignore: it will hold every prompt and response.")
    say(f"\nNext: gb grade {EXAMPLE} --run example")


def _create(path: Path, source: Path) -> bool:
    content = source.read_bytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), path.open("xb") as file:
        file.write(content)
        return True
    return False
