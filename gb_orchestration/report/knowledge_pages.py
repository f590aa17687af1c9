"""What the pages of an experiment and of a case show."""

from collections import Counter
from datetime import datetime
from typing import Any

from markupsafe import Markup

from gb_orchestration.knowledge.cases import EvalCase
from gb_orchestration.knowledge.comparison import Experiment, choose, mistakes
from gb_orchestration.knowledge.observations import Edge
from gb_orchestration.knowledge.results import Result, VariantResults
from gb_orchestration.report.charts import interval_chart, timeline_chart
from gb_orchestration.report.knowledge import against_baseline, recommendation, setup, warnings
from gb_orchestration.store.database import Database
from gb_orchestration.store.knowledge import read_cases, read_evidence

COLUMNS = 8
_TONES = {"pass": "good", "fail": "bad", "errored": "warn"}


def pass_rate_chart(variants: list[VariantResults]) -> Markup:
    """Each variant's pass rate and its interval."""
    rows = [(one.name, rate.value, rate.low, rate.high) for one in variants if (rate := one.pass_rate)]
    return interval_chart(rows, (0, 1))


def experiment_values(experiment: Experiment) -> dict[str, Any]:
    """The values of `knowledge.html`. The tables with a column for each variant hold the baseline and the latest."""
    latest = {variant.name for variant in experiment.variants[-COLUMNS:]} | {experiment.baseline}
    shown = [variant for variant in experiment.variants if variant.name in latest]
    notes = [text for variant in shown for text in warnings(variant)]
    if len({frozenset(variant.by_case) for variant in experiment.variants}) > 1:
        notes.append("Not every variant ran the same cases, so their pass rates and costs may not be comparable.")
    return {
        "experiment": experiment,
        "shown": shown,
        "recommendation": recommendation(experiment),
        "choice": choose(experiment),
        "regressions": [(one.name, found) for one in shown if (found := against_baseline(experiment, one))],
        "warnings": notes,
        "chart": pass_rate_chart(experiment.variants),
        "stages": list(dict.fromkeys(stage for variant in shown for stage in variant.stages)),
        "mistakes": mistakes(shown),
        "cases": {sha256: some[0].title for variant in shown for sha256, some in variant.by_case.items()},
        "setup": setup,
        "tags": _tags,
    }


def case_values(database: Database, experiment: Experiment, name: str, case_sha256: str) -> dict[str, Any]:
    """The values of `knowledge_case.html`."""
    variant = experiment.variant(name)
    results = variant.attempts_at(case_sha256)
    evidence = {one["repeat"]: found for one, found in read_evidence(database, variant.judging.id, case_sha256)}
    attempts = []
    for result in results:
        found = evidence.get(result.repeat, {"edges": None, "trajectories": []})
        edges = [Edge.model_validate(edge) for edge in found["edges"] or ()]
        attempts.append(
            {
                "result": result,
                "has_graph": found["edges"] is not None,
                "facts": _fact_bars(edges),
                "trajectories": found["trajectories"],
                "calls": _calls_chart([step for one in found["trajectories"] for step in one["steps"]]),
            }
        )
    return {
        "experiment": experiment,
        "variant": variant,
        "case": EvalCase.model_validate(read_cases(database, [case_sha256])[case_sha256]),
        "attempts": attempts,
        "setup": setup,
        "tags": _tags,
    }


def _tags(results: list[Result]) -> list[tuple[str, str]]:
    """The outcomes of a case's repeats, each with its colour."""
    counts = Counter(result.outcome for result in results)
    return [(f"{count} {one}" if len(results) > 1 else one, _TONES.get(one, "")) for one, count in counts.items()]


def _fact_bars(edges: list[Edge]) -> list[tuple[Edge, float, float]]:
    """Each fact with its start and length, as percentages of the time shown. An open end runs to the edge."""

    def seconds(moment: str) -> float:
        return datetime.fromisoformat(moment).timestamp()

    known = [seconds(moment) for edge in edges for moment in (edge.valid_at, edge.invalid_at) if moment]
    first, last = min(known, default=0), max(known, default=0)

    def place(moment: str | None, otherwise: float) -> float:
        return 10 + 70 * (seconds(moment) - first) / ((last - first) or 1) if moment else otherwise

    ordered = sorted(edges, key=lambda edge: (edge.source, edge.valid_at or ""))
    return [(edge, start := place(edge.valid_at, 0), max(0, place(edge.invalid_at, 100) - start)) for edge in ordered]


def _calls_chart(steps: list[dict[str, Any]]) -> Markup:
    spans = []
    for step in steps:
        if "seconds" in (extra := step["extra"]) and "timestamp" in step:
            at = datetime.fromisoformat(step["timestamp"]).timestamp()
            start = at if "started_at" in extra else at - extra["seconds"]  # Gligabao stamps such steps at their start
            spans.append((extra["stage"], start, start + extra["seconds"], "error" in extra))
    return timeline_chart(sorted(spans, key=lambda span: span[1]))
