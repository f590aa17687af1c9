"""The knowledge eval's assets. A run is an experiment, and a judge is one of its variants."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from gb_orchestration.assets.metadata import table_metadata, table_value
from gb_orchestration.assets.partitions import EvalPartitions, run_and_judge
from gb_orchestration.assets.steps import step, swept_in_by_backfill
from gb_orchestration.errors import Incomplete
from gb_orchestration.knowledge.comparison import check_terms, read_experiment, set_terms
from gb_orchestration.knowledge.results import VariantResults
from gb_orchestration.knowledge.running import run_variant
from gb_orchestration.knowledge.variants import Variant, variant_for_key
from gb_orchestration.models.progress import dollars
from gb_orchestration.report import knowledge as report
from gb_orchestration.report.wording import markdown_text
from gb_orchestration.resources.knowledge import KnowledgeResource
from gb_orchestration.resources.tables import TABLES
from gb_orchestration.store.runs import list_judgings

PARTITIONS = EvalPartitions("knowledge")
NO_REGRESSION = "no_regression"
MISTAKES_SHOWN = 100


@dg.asset(
    partitions_def=PARTITIONS.both,
    group_name="knowledge",
    io_manager_key=TABLES,
    output_required=False,
    check_specs=[
        dg.AssetCheckSpec(
            NO_REGRESSION,
            asset="knowledge_eval_results",
            partitions_def=PARTITIONS.both,
            description="The variant is no worse than its experiment's baseline.",
        )
    ],
)
def knowledge_eval_results(context: dg.AssetExecutionContext, knowledge: KnowledgeResource) -> Iterator[Any]:
    """One row for each case and repeat. The judge key is `PROFILE`, `STAGE.PROFILE` or `STAGE.LEVEL`."""
    with step(context) as (project, database):
        run, key = run_and_judge(context.partition_key)
        if swept_in_by_backfill(context) and not list_judgings(database, "knowledge", run, key):
            context.log.info(f"Skipped {key}: the backfill reached it only because it is registered.")
            return
        check_terms(database, run, None if knowledge.baseline == key else knowledge.baseline, knowledge.margin)
        cap = project.cap(knowledge.max_cost_usd)
        judging = variant_for_key(project, database, run, key, Variant(**knowledge.variant_fields()))
        set_terms(database, run, knowledge.baseline, knowledge.margin)
        made = run_variant(project, database, judging, cap, knowledge.concurrency, context.run.run_id)
        experiment = read_experiment(database, run)
        variant = experiment.variant(key)
        if not variant.is_complete:
            cause = next((one.problems[0] for one in variant.results if one.status == "errored"), "it was stopped")
            mend = "Run it again to retry those alone."
            raise Incomplete(f"{variant.headline} The first cause: {cause.rstrip('.')}. {mend}")
    if not made:
        context.log.warning(f"{key} had finished, so no model was called. Use a new judge key to measure again.")
    frame = report.results_frame(variant)
    rate = {"pass_rate": variant.pass_rate.value} if variant.pass_rate else {}
    cost = dollars(None) if variant.cost_usd is None else variant.cost_usd
    figures = {"result": variant.headline, "setup": report.setup(variant), **rate, "cost_usd": cost}
    yield dg.Output(
        frame, metadata={**figures, "attempts_made_now": made, **_details([variant]), **table_metadata(frame)}
    )
    compared = report.against_baseline(experiment, variant)
    finding = compared.sentence if compared else "Nothing was compared: no other variant is named as the baseline."
    passed = compared is None or compared.passed
    yield dg.AssetCheckResult(check_name=NO_REGRESSION, passed=passed, description=markdown_text(finding))


@dg.asset(partitions_def=PARTITIONS.runs, deps=[knowledge_eval_results], group_name="knowledge", io_manager_key=TABLES)
def knowledge_experiment(context: dg.AssetExecutionContext) -> dg.Output[Any]:
    """An experiment's variants side by side. `gb serve` shows the full report at `/knowledge/EXPERIMENT`."""
    from gb_orchestration.report.charts import data_uri
    from gb_orchestration.report.knowledge_pages import pass_rate_chart

    with step(context) as (_, database):
        experiment = read_experiment(database, context.partition_key)
    frame = report.experiment_frame(experiment)
    metadata = {
        "recommendation": report.recommendation(experiment) or "It takes two finished variants of the same cases.",
        "pass_rates": dg.MetadataValue.md(f"![Pass rates]({data_uri(pass_rate_chart(experiment.variants))})"),
        "variants": table_value(frame.round(4)),
        **_details(experiment.variants),
        "dagster/row_count": len(frame),
    }
    return dg.Output(frame, metadata=metadata)


def _details(variants: list[VariantResults]) -> dict[str, Any]:
    tables = {"stages": report.stages_frame(variants), "mistakes": report.mistakes_frame(variants).head(MISTAKES_SHOWN)}
    warnings = [text for variant in variants for text in report.warnings(variant)]
    details: dict[str, Any] = {name: table_value(frame.round(6)) for name, frame in tables.items() if len(frame)}
    return details | ({"warnings": dg.MetadataValue.json(warnings)} if warnings else {})
