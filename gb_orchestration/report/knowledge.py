"""An experiment's findings, as sentences, tables and JSON, for the terminal, the pages and Dagster alike."""

from typing import TYPE_CHECKING, Any

from gb_orchestration.knowledge.comparison import Experiment, Regression, choose, mistakes, regression
from gb_orchestration.knowledge.results import OUTCOMES, Result, VariantResults
from gb_orchestration.models.progress import dollars

if TYPE_CHECKING:
    import pandas as pd


def against_baseline(experiment: Experiment, variant: VariantResults) -> Regression | None:
    """How a variant compares with the experiment's baseline, if there is one and it is another."""
    if experiment.baseline in (None, variant.name):
        return None
    return regression(variant, experiment.variant(str(experiment.baseline)))


def recommendation(experiment: Experiment) -> str | None:
    """Which variant to use, if there are two to choose from."""
    if (choice := choose(experiment)) is None:
        return None
    best, margin = choice.best, f"{100 * experiment.margin:g} points"
    lead = f"No variant beat {best} on the {choice.cases} shared cases."
    if choice.cheapest is None:
        return f"{lead} The cheapest within {margin} of it cannot be named, since a cost is unknown."
    cost = dollars(choice.costs[choice.cheapest])
    if choice.cheapest == best:
        return f"{lead} At {cost} a round, it is also the cheapest that is shown to be within {margin} of the best."
    return (
        f"{lead} {choice.cheapest} is the cheapest that is shown to be within {margin} of it: "
        f"{cost} a round, against {dollars(choice.costs[best])}."
    )


def warnings(variant: VariantResults) -> list[str]:
    """What a reader must know before trusting a variant's figures."""
    found = []
    if left := sum(not result.is_final for result in variant.results):
        found.append(f"{left} of its {len(variant.results)} attempts are unfinished, and are not in its pass rate.")
    if partial := sum(bool(result.verdict and result.unchecked) for result in variant.results):
        reason = next(check.found for one in variant.results for check in one.checks if check.passed is None)
        found.append(f"{partial} of its verdicts leave out some checks: {reason}.")
    if unpriced := [stage for stage, total in variant.stages.items() if total.cost_usd is None]:
        found.append(f"Its cost at {', '.join(unpriced)} is unknown, so the spending cap may not hold.")
    for stage in variant.stages:
        if len(models := variant.models(stage)) > 1:
            found.append(f"More than one model answered at {stage}: {', '.join(models)}.")
    return [f"{variant.name}: {text}" for text in found]


def setup(variant: VariantResults) -> str:
    """The target and the choices that make up a variant."""
    asked = variant.variant
    parts = [variant.judging.manifest["target"] + (f" on {asked.profile}" if asked.profile else "")]
    parts += [f"{stage} on {name}" for stage, name in asked.models.items()]
    parts += [f"{stage} thinking {level}" for stage, level in asked.reasoning.items()]
    return ", ".join(parts + [f"{asked.repeats} repeats"] * (asked.repeats > 1))


def variant_json(experiment: Experiment, variant: VariantResults) -> dict[str, Any]:
    """A variant's figures, and each of its attempts under `cases`."""
    compared = against_baseline(experiment, variant)
    return {
        "experiment": experiment.name,
        "variant": variant.name,
        "setup": {"target": variant.judging.manifest["target"], **vars(variant.variant)},
        "complete": variant.is_complete,
        "counts": variant.counts,
        "pass_rate": variant.pass_rate,
        "flaky": variant.flaky,
        "cost_usd": variant.cost_usd,
        "stages": variant.stages,
        "regression": compared and {"passed": compared.passed, **vars(compared)},
        "warnings": warnings(variant),
        "cases": variant.results,
    }


def experiment_json(experiment: Experiment) -> dict[str, Any]:
    """Every variant, what each got wrong, and the choice among them."""
    return {
        "experiment": experiment.name,
        "baseline": experiment.baseline,
        "margin": experiment.margin,
        "choice": choose(experiment),
        "mistakes": mistakes(experiment.variants),
        "variants": [variant_json(experiment, variant) for variant in experiment.variants],
    }


def results_frame(variant: VariantResults) -> "pd.DataFrame":
    """A row for each case and repeat."""
    import pandas as pd

    def row(result: Result) -> dict[str, Any]:
        plain = ("eval", "name", "repeat", "status", "verdict", "cost_usd", "seconds")
        texts = {"problems": "\n".join(result.problems), "answers": "\n".join(result.answers)}
        return {name: getattr(result, name) for name in plain} | texts | {"checks_skipped": len(result.unchecked)}

    return pd.DataFrame(map(row, variant.results))


def stages_frame(variants: list[VariantResults]) -> "pd.DataFrame":
    """A row for each stage of each variant."""
    import pandas as pd

    return pd.DataFrame(
        {"variant": variant.name, "stage": stage, "models": ", ".join(variant.models(stage)), **vars(total)}
        for variant in variants
        for stage, total in variant.stages.items()
    )


def mistakes_frame(variants: list[VariantResults]) -> "pd.DataFrame":
    """A row for each expectation that a variant failed."""
    import pandas as pd

    return pd.DataFrame(
        {"variant": name, "case": one.case, "expected": one.expected, "failed": f"{failed}/{tried}", "found": found}
        for one in mistakes(variants)
        for name, (failed, tried, found) in one.failures.items()
        if failed
    )


def experiment_frame(experiment: Experiment) -> "pd.DataFrame":
    """A row for each variant."""
    import pandas as pd

    def row(variant: VariantResults) -> dict[str, Any]:
        rate = variant.pass_rate
        return {
            "variant": variant.name,
            "pass_rate": rate and rate.value,
            "low": rate and rate.low,
            "high": rate and rate.high,
            **{outcome: variant.counts.get(outcome, 0) for outcome in OUTCOMES},
            "flaky": len(variant.flaky),
            "cost_usd": variant.cost_usd,
            "round_cost_usd": variant.round_cost_usd,
            "setup": setup(variant),
        }

    return pd.DataFrame(map(row, experiment.variants))
