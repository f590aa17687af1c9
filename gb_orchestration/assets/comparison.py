"""The `comparison` asset: a run's verdict under all of its judges, with the gate as its check."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import dagster as dg
from pydantic import Field

from gb_orchestration.assets.grading_source import GROUP, PARTITIONS, snapshot
from gb_orchestration.assets.steps import step
from gb_orchestration.errors import GbError
from gb_orchestration.grading.verdict.defaults import MARGIN, MIN_COVERAGE
from gb_orchestration.resources.tables import TABLES

if TYPE_CHECKING:
    import pandas as pd

    from gb_orchestration.grading.verdict.figures import Verdict

COMPARISON = dg.AssetKey("comparison")
INPUTS = "inputs_version"
INLINE_CHARS = 999  # Dagster hides longer markdown behind a link
_COLUMNS = ("judge", "model", "rival", "finding", "n", "coverage", "win_rate", "low", "high", "corrected")


class GateConfig(dg.Config):
    """The rule of the `gate` check, as for `gb gate`."""

    candidate: str | None = Field(default=None, description="By default the run's last model.")
    baseline: str | None = Field(default=None, description="By default the run's first model.")
    judge: str | None = Field(default=None, description="By default every judge must pass.")
    margin: float = Field(default=MARGIN, description="How far below 0.5 the win rate may be.")
    min_coverage: float = Field(default=MIN_COVERAGE, description="The share of tasks that must have a verdict.")


def comparison_asset(stages: Sequence[dg.AssetKey] = ()) -> dg.AssetsDefinition:
    """The asset, downstream of these stages. It reads the eval database, so it waits for no judge."""
    gate = dg.AssetCheckSpec(
        "gate",
        asset=COMPARISON,
        partitions_def=PARTITIONS.runs,
        description="The evidence shows that the candidate is no worse than the baseline, within the margin.",
    )

    @dg.asset(
        key=COMPARISON,
        deps=[snapshot.key, *stages],
        partitions_def=PARTITIONS.runs,
        group_name=GROUP,
        io_manager_key=TABLES,
        check_specs=[gate],
    )
    def comparison(context: dg.AssetExecutionContext, config: GateConfig) -> Iterator[Any]:
        """Which model is better, and how far each judge can be trusted. It refreshes as judges and labels arrive."""
        from gb_orchestration.grading.verdict.build import record_headlines, review_run

        with step(context) as (project, database):
            review = review_run(database, context.partition_key)
            record_headlines(database, review)
        metadata = _metadata(review.verdict, project.pages_url) | {INPUTS: review.version or ""}
        yield dg.Output(_frame(review.verdict), metadata=metadata)
        yield _gate_result(review.verdict, config)

    return comparison


def _frame(verdict: "Verdict") -> "pd.DataFrame":
    import pandas as pd

    rows = [
        (name, *one.models, str(one.finding), one.n, one.coverage, rate.value, rate.low, rate.high, corrected)
        for name, judge in verdict.judges.items()
        for one in judge.pairs
        if (rate := one.win_rate)
        for corrected in [one.corrected.win_rate.value if one.corrected else float("nan")]
    ]
    return pd.DataFrame(rows, columns=list(_COLUMNS))


def _metadata(verdict: "Verdict", pages: str) -> dict[str, Any]:
    from gb_orchestration.report.charts import data_uri
    from gb_orchestration.report.grading import model_tables, plots
    from gb_orchestration.report.grading.text import markdown_summary, markdown_verdict

    metadata: dict[str, Any] = {
        "verdict": verdict.sentence,
        "caveats": " ".join(verdict.caveats),
        "report": dg.MetadataValue.url(f"{pages}/runs/{verdict.run}"),
    }
    if chart := plots.main_chart(verdict):
        metadata["at_a_glance"] = dg.MetadataValue.md(chart.text(INLINE_CHARS))
        image = f"{markdown_verdict(chart.title, ())}\n\n![]({data_uri(chart.svg)})"
        metadata["chart"] = dg.MetadataValue.md(f"{image}\n\n{markdown_summary(verdict)}")
    # Dagster's column is narrow, so the win rates show only each cell's figure, and none for equal length.
    rates, grades = model_tables.win_rates(verdict), model_tables.model_grades(verdict)
    tables = {
        "win_rates": [
            {name: cell.partition("\n")[0] for name, cell in row.items() if name != model_tables.EQUAL_LENGTH}
            for row in rates.records
        ],
        "models": [{name: cell.replace("\n", "; ") for name, cell in row.items()} for row in grades.records],
    }
    metadata |= {name: dg.MetadataValue.table([*map(dg.TableRecord, rows)]) for name, rows in tables.items() if rows}
    return {name: value for name, value in metadata.items() if value}


def _gate_result(verdict: "Verdict", config: GateConfig) -> dg.AssetCheckResult:
    from gb_orchestration.grading.verdict.gate import Rule, apply_gate

    # A failure is an error only where somebody has said which model is the candidate.
    severity = dg.AssetCheckSeverity.ERROR if config.candidate or config.baseline else dg.AssetCheckSeverity.WARN
    models = [model for model in verdict.models if model not in (config.candidate, config.baseline)] or verdict.models
    rule = Rule(
        config.candidate or models[-1], config.baseline or models[0], config.judge, config.margin, config.min_coverage
    )
    try:
        if len(verdict.models) < 2:
            raise GbError("The run has one model, so there is nothing to compare.")
        gate = apply_gate(verdict, rule)
    except GbError as error:
        return dg.AssetCheckResult(passed=False, severity=severity, metadata={"outcome": str(error)})
    metadata = {
        "outcome": " ".join([gate.sentence, *gate.reasons]),
        "candidate": rule.candidate,
        "baseline": rule.baseline,
    }
    return dg.AssetCheckResult(passed=gate.passed, severity=severity, metadata=metadata)
