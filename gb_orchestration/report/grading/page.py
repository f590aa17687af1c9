"""The report as one HTML page that needs nothing else, and as JSON."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gb_orchestration.grading.verdict.against import Against, compare_runs
from gb_orchestration.grading.verdict.build import Review, review_run
from gb_orchestration.grading.verdict.figures import as_json
from gb_orchestration.grading.verdict.slices import Grouping, Slice, groupings, slices
from gb_orchestration.report.grading import embedding, judge_tables, model_tables
from gb_orchestration.report.grading.task_table import fixed_sides
from gb_orchestration.store.database import Database

WORSE_SHOWN = 50


@dataclass(frozen=True)
class Report:
    """A run's verdict with its slices and, if asked for, the change since an earlier run."""

    review: Review
    groupings: list[Grouping]
    slices: list[Slice]
    against: Against | None

    def as_json(self) -> dict[str, Any]:
        """What `gb report --json` prints."""
        return dict(as_json(self.review.verdict), slices=as_json(self.slices), against=as_json(self.against))


def load_report(database: Database, run: str, against: str | None = None, by: Sequence[str] = ()) -> Report:
    """A run's report, sliced `by` these columns or by those that suit."""
    review = review_run(database, run)
    columns = groupings(review, by)
    change = compare_runs(review, review_run(database, against)) if against else None
    return Report(review, columns, slices(review, columns), change)


def report_html(database: Database, report: Report, ui_url: str | None = None) -> bytes:
    """The page. Under `gb serve`, which has a `ui_url`, it fetches each task's attempts and embeds none."""
    from gb_orchestration.report.charts import calibration_chart
    from gb_orchestration.report.grading import plots
    from gb_orchestration.report.pages import render_utf8

    review, verdict, against = report.review, report.review.verdict, report.against
    cards = [
        (
            judge,
            judge_tables.report_card(judge),
            judge.human and judge_tables.confusion("Against people", "people", judge.name, judge.human.confusion),
            judge.human and calibration_chart(judge.human.calibration),
        )
        for judge in verdict.judges.values()
    ]
    traces = [] if ui_url else list(map(embedding.packed, embedding.traces(database, review)))
    return render_utf8(
        "grading.html",
        ui_url,
        verdict=verdict,
        manifest=review.results.run.manifest,
        now=time.time(),
        main_chart=plots.main_chart(verdict),
        grade_charts=plots.grade_charts(verdict),
        model_tables=model_tables.all_of(verdict),
        against=against,
        against_tables=[model_tables.changes(against), model_tables.worse(against, WORSE_SHOWN)] if against else [],
        cards=cards,
        agreement=judge_tables.agreement(verdict),
        confusions=judge_tables.confusions(verdict),
        slices=model_tables.slices(report.slices),
        sides=fixed_sides(review),
        index=embedding.packed(embedding.index(review, report.groupings, against)),
        chunks=map(embedding.packed, embedding.chunks(review)),
        traces=traces,
        traced_tasks=verdict.tasks if ui_url else min(len(traces) * embedding.CHUNK_TASKS, verdict.tasks),
    )
