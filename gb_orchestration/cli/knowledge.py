"""The knowledge commands."""

import contextlib
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from gb_orchestration.cli.options import AsJson, MaxCost, assignments
from gb_orchestration.errors import GbError, Incomplete
from gb_orchestration.report.terminal import note, print_json, print_table

if TYPE_CHECKING:
    from gb_orchestration.knowledge.variants import Plan, Variant
    from gb_orchestration.project import Project
    from gb_orchestration.store.database import Database
    from gb_orchestration.store.runs import Judging

app = typer.Typer()

Names = list[str] | None


@app.command()
def knowledge(
    cases: Annotated[Names, typer.Argument(metavar="[CASE]...", help="Cases or evals to run. By default, all.")] = None,
    evals: Annotated[Names, typer.Option("--eval", "-e", metavar="NAME", help="An eval to run.")] = None,
    experiment: Annotated[str, typer.Option(metavar="NAME", help="Where variants are compared.")] = "default",
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="The model of every stage.")] = None,
    models: Annotated[Names, typer.Option(metavar="STAGE=PROFILE", help="The model of one stage.")] = None,
    reasoning: Annotated[Names, typer.Option(metavar="STAGE=LEVEL", help="none, low, medium or high.")] = None,
    repeats: Annotated[int, typer.Option(metavar="N", help="How many times each case runs.")] = 1,
    server: Annotated[str | None, typer.Option(metavar="URL", help="Test a Gligabao server in eval mode.")] = None,
    memory: Annotated[str | None, typer.Option(metavar="MODULE:CLASS", help="Test your own memory.")] = None,
    name: Annotated[str | None, typer.Option("--variant", metavar="NAME", help="A name for this variant.")] = None,
    baseline: Annotated[str | None, typer.Option(metavar="VARIANT", help="Fail on a regression from it.")] = None,
    margin: Annotated[float | None, typer.Option(help="How far behind the best the cheapest may be.")] = None,
    concurrency: Annotated[int | None, typer.Option(metavar="N", min=1, help="How many cases run at once.")] = None,
    max_cost: MaxCost = None,
    list_only: Annotated[bool, typer.Option("--list", help="List the cases, and run nothing.")] = False,
    as_json: AsJson = False,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show every fact, answer and check.")] = False,
) -> None:
    """Test a memory: does it store and return the right facts, and which model should run each stage?"""
    from gb_orchestration.knowledge.comparison import check_terms
    from gb_orchestration.knowledge.variants import Variant, unfinished_or_new
    from gb_orchestration.project import Project
    from gb_orchestration.store.database import open_database

    project, wanted = Project.current(), [*(evals or ()), *(cases or ())]
    if list_only:
        return _list_cases(project, wanted, as_json)
    stages = _by_stage("--models", models), _by_stage("--reasoning", reasoning)
    config = {"max_cost_usd": project.cap(max_cost), "concurrency": concurrency, "baseline": baseline, "margin": margin}
    stop = None
    with contextlib.redirect_stdout(sys.stderr):  # the user's own memory may print
        plan = _plan(project, Variant(wanted, profile, *stages, repeats, server, memory))
        database = open_database(project)
        check_terms(database, experiment, baseline, margin)
        judging = unfinished_or_new(database, experiment, name or plan.variant.name, plan)
        if judging.status not in ("pending", "running"):
            note(f"Resuming variant {judging.judge}, which was left unfinished. Its finished cases are kept.")
        try:
            _run(project, judging, config)
        except (Incomplete, KeyboardInterrupt) as error:
            stop = error
    return _conclude(database, judging, stop, as_json, verbose)


def _by_stage(option: str, written: Names) -> dict[str, str]:
    chosen: dict[str, str] = {}
    for stage, value in assignments(option, (part for text in written or () for part in text.split(","))):
        if chosen.setdefault(stage, value) != value:
            raise GbError(f"{option} names {stage} twice. Run the command once for each, in one --experiment.")
    return chosen


def _list_cases(project: "Project", wanted: list[str], as_json: bool) -> None:
    from gb_orchestration.knowledge.case_files import load_cases

    cases = load_cases(project, wanted)
    if as_json:
        print_json({"cases": [{"eval": one.eval, **one.case.model_dump(exclude_unset=True)} for one in cases]})
    else:
        print_table(["Eval", "Case", "About"], [(one.eval, one.case.name, one.case.description) for one in cases])


def _plan(project: "Project", variant: "Variant") -> "Plan":
    from gb_orchestration.knowledge.variants import make_plan
    from gb_orchestration.memory.stages import default_profile

    named = set(variant.models.values())
    if variant.is_builtin and len(named) == 1 and not (variant.profile or default_profile(project)):
        # It is the only model that was asked for. The variant is named for what it then is.
        variant = replace(variant, profile=named.pop(), models={})
        note(f"No other model is set, so {variant.profile} runs every stage. To change one alone, add --profile.")
    return make_plan(project, variant)


def _run(project: "Project", judging: "Judging", config: Mapping[str, object]) -> None:
    from gb_orchestration.automation.knowledge import run_knowledge
    from gb_orchestration.cli.progress import progress_bar

    with progress_bar():
        run_knowledge(project, judging, config)


def _conclude(
    database: "Database", judging: "Judging", stop: BaseException | None, as_json: bool, verbose: bool
) -> None:
    from gb_orchestration.knowledge.comparison import read_experiment
    from gb_orchestration.report.knowledge import against_baseline, variant_json
    from gb_orchestration.report.knowledge_terminal import print_variant
    from gb_orchestration.store.leases import Busy

    if isinstance(stop, Busy):
        raise stop
    experiment = read_experiment(database, judging.run)
    variant = experiment.variant(judging.judge)
    if as_json:
        print_json(variant_json(experiment, variant))
    else:
        print_variant(database, experiment, variant, verbose)
        note(f"For timelines and trajectories, run gb serve and open /knowledge/{experiment.name}")
    if stop:
        raise stop
    if variant.pass_rate is None:
        raise GbError(f"Every case was skipped, so nothing was tested: {variant.results[0].problems[0]}.")
    compared = against_baseline(experiment, variant)
    if variant.counts["fail"] or (compared and not compared.passed):
        raise typer.Exit(1)
