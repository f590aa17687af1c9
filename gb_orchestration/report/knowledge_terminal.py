"""A variant's results in the terminal."""

from gb_orchestration.knowledge.comparison import Experiment
from gb_orchestration.knowledge.observations import Edge
from gb_orchestration.knowledge.results import Result, VariantResults
from gb_orchestration.memory.trajectory import StageTotal
from gb_orchestration.models.progress import dollars
from gb_orchestration.report.knowledge import against_baseline, recommendation, setup, warnings
from gb_orchestration.report.terminal import print_table, say
from gb_orchestration.report.wording import percent_interval
from gb_orchestration.store.database import Database
from gb_orchestration.store.knowledge import read_evidence

VARIANTS_SHOWN = 12
PROBLEMS_SHOWN = 5
_MARKS = {True: "ok", False: "failed", None: "skipped"}


def print_variant(database: Database, experiment: Experiment, variant: VariantResults, verbose: bool) -> None:
    """Each case, each stage, and the variant among the others."""
    say(f"Experiment {experiment.name}, variant {variant.name}: {setup(variant)}\n")
    for result in variant.results:
        repeat = f" #{result.repeat}" if variant.variant.repeats > 1 else ""
        say(f"{result.outcome.upper():9} {result.title}{repeat}  {result.seconds:.1f} s  {dollars(result.cost_usd)}")
        more = len(result.problems) - PROBLEMS_SHOWN
        brief = result.problems[:PROBLEMS_SHOWN] + [f"and {more} more, which -v shows"] * (more > 0)
        for line in _details(database, variant, result) if verbose else brief:
            say(f"{'':10}{' '.join(line.split())}")
    stages = [
        (stage, ", ".join(variant.models(stage)), one.calls, one.input_tokens, one.output_tokens, *_spent(one))
        for stage, one in variant.stages.items()
    ]
    if stages:
        print_table(["Stage", "Model", "Calls", "Tokens in", "Tokens out", "Cost", "Time in calls"], stages, "Stages")
    if len(experiment.variants) > 1:
        rows = [
            (one.name, _passed(one), percent_interval(one.pass_rate), len(one.flaky), dollars(one.round_cost_usd))
            for one in experiment.variants[-VARIANTS_SHOWN:]
        ]
        print_table(["Variant", "Passed", "Pass rate", "Flaky cases", "Cost a round"], rows, "Latest variants")
    compared = against_baseline(experiment, variant)
    finding = compared.sentence if compared else None
    flaky = f"Flaky: {', '.join(variant.flaky)}." if variant.flaky else None
    say(f"\n{variant.headline} Cost: {dollars(variant.cost_usd)}.")
    for line in filter(None, [flaky, *warnings(variant), finding, recommendation(experiment)]):
        say(line)


def _spent(total: StageTotal) -> tuple[str, str]:
    return dollars(total.cost_usd), f"{total.seconds:.1f} s"


def _passed(variant: VariantResults) -> str:
    judged = variant.counts["pass"] + variant.counts["fail"]
    unjudged = len(variant.results) - judged
    return f"{variant.counts['pass']}/{judged}" + (f", {unjudged} without a verdict" if unjudged else "")


def _details(database: Database, variant: VariantResults, result: Result) -> list[str]:
    stored = read_evidence(database, variant.judging.id, result.case_sha256)
    edges = {one["repeat"]: evidence["edges"] for one, evidence in stored}.get(result.repeat) or []
    lines = [f"stored: {edge.fact} ({edge.dates})" for edge in map(Edge.model_validate, edges)]
    lines += [f"answered: {answer}" for answer in result.answers]
    lines += [f"{_MARKS[one.passed]}: {one.problem if one.found else one.expected}" for one in result.checks]
    return lines + ([] if result.verdict else result.problems)
