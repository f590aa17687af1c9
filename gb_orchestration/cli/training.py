"""The training commands."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from gb_orchestration.cli.options import AsJson, MaxCost
from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.report.terminal import note, print_json, say

app = typer.Typer()
models_app = typer.Typer()
app.add_typer(models_app, name="models")


@models_app.callback(invoke_without_command=True)
def models(context: typer.Context, as_json: AsJson = False) -> None:
    """List the trained models, flag those whose dataset has changed, and show their trends."""
    if context.invoked_subcommand:
        return
    from gb_orchestration.project import Project
    from gb_orchestration.report.training import print_models
    from gb_orchestration.store.database import open_database
    from gb_orchestration.training.discovery import discover
    from gb_orchestration.training.overview import summarize_models, trends

    project = Project.current()
    database = open_database(project)
    for problem in discover(project, database).problems:
        note(problem)
    every = summarize_models(project, database)
    current = [model for model in every if model.replaced_by is None]
    if as_json:
        print_json(current)
    elif current:
        print_models(current, trends(every))
    else:
        say(f"No models yet. Use `gb models add`, or put a checkpoint in {project.settings.watch_folder}.")


@models_app.command()
def add(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What to call the model.")],
    dataset: Annotated[Path, typer.Option(metavar="FILE", help="What it was trained on.")],
    path: Annotated[Path | None, typer.Option(metavar="DIR", help="Its Hugging Face or PEFT checkpoint.")] = None,
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="The profile that serves it.")] = None,
    dataset_sha256: Annotated[
        str | None, typer.Option(metavar="HASH", help="The dataset's hash at training. By default, its hash now.")
    ] = None,
    base_model: Annotated[str | None, typer.Option(metavar="MODEL", help="What `--baseline base` means.")] = None,
    ask_with: Annotated[
        Literal["vllm", "transformers"] | None, typer.Option(help="What runs --path. By default vLLM, if installed.")
    ] = None,
    max_tokens: Annotated[int | None, typer.Option(metavar="N", help="The longest response.")] = None,
) -> None:
    """Register a trained model. Do it again when a served model gets new weights."""
    from gb_orchestration.files.documents import validate
    from gb_orchestration.project import Project
    from gb_orchestration.store.database import open_database
    from gb_orchestration.training import registry
    from gb_orchestration.training.checkpoints import Card

    given = {"dataset": str(dataset), "dataset_sha256": dataset_sha256, "base_model": base_model, "profile": profile}
    card = validate(Card, given | {"ask_with": ask_with, "max_tokens": max_tokens}, "gb models add")
    project = Project.current()
    model = registry.add(project, open_database(project), name, card, path)

    from gb_orchestration.automation.training_runs import register_keys

    register_keys(project)
    known = model.registration
    say(f"Model {model.id} is {model.name}. Its dataset's SHA-256 at {known.hashed_at} is {known.dataset_sha256}.")


@app.command()
def training(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A name or an id from `gb models`.")],
    judge: Annotated[str | None, typer.Option(metavar="NAME", help="By default, the project's judge.")] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", help="Ask the first N questions.")] = None,
    sample: Annotated[int | None, typer.Option(metavar="N", help="Ask N at random, the same for every model.")] = None,
    batch_size: Annotated[int, typer.Option(metavar="N", help="Answers in one judge request, 1 to 25.")] = 10,
    dataset: Annotated[str | None, typer.Option(metavar="FILE", help="Ask these held-out questions instead.")] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Compare with `base`, a model, a profile or a checkpoint.")
    ] = None,
    max_cost: MaxCost = None,
    output: Annotated[
        Path | None, typer.Option("-o", metavar="FILE", help="Also write every score to a table.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Ask a trained model its dataset's questions, and score the answers. The same command again resumes."""
    from gb_orchestration.cli.progress import progress_bar
    from gb_orchestration.files.documents import validate
    from gb_orchestration.files.writing import WRITTEN_SUFFIXES, check_writable, write_table
    from gb_orchestration.project import Project
    from gb_orchestration.report.training import print_result, scores_frame
    from gb_orchestration.store.database import StorageError, open_database
    from gb_orchestration.store.leases import Busy
    from gb_orchestration.training.discovery import find_or_discover
    from gb_orchestration.training.plans import Options
    from gb_orchestration.training.preparation import prepare
    from gb_orchestration.training.results import read_result

    given = {"limit": limit, "sample": sample, "batch_size": batch_size, "dataset": dataset, "baseline": baseline}
    options = validate(Options, given, "gb training")
    if output:
        check_writable(output, WRITTEN_SUFFIXES)
    project = Project.current()
    project.cap(max_cost)
    database = open_database(project)
    judging, remarks = prepare(project, database, find_or_discover(project, database, model), options, judge)
    for remark in remarks:
        note(remark)

    from gb_orchestration.automation.training_runs import run_here

    stop: GbError | None = None
    try:
        with progress_bar():
            run_here(project, judging, max_cost)
    except (Busy, StorageError):
        raise
    except Incomplete as error:
        stop = error
    result = read_result(database, judging.id)
    print_json(result) if as_json else print_result(result)
    if output:
        write_table(scores_frame(result), output)
    if stop:
        raise stop
