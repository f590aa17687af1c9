"""A verdict's charts."""

from markupsafe import Markup

from gb_orchestration.grading.verdict.figures import JudgeVerdict, Verdict
from gb_orchestration.report.charts import Interval, interval_chart
from gb_orchestration.stats.intervals import Estimate

MOST_ROWS = 24


def main_chart(verdict: Verdict) -> tuple[str, Markup]:
    """A title and the chart that answers the run's question: win rates, ratings, or else the models' grades."""
    lead = verdict.judges.get(verdict.lead or "")
    if lead and lead.ratings and not lead.withheld:
        rows = [(one.model, one.value, one.low, one.high) for one in lead.ratings[0] if one.low and one.high]
        return f"Ratings under {lead.name}", interval_chart(rows[:MOST_ROWS], (950, 1050), 1000, percent=False)
    if lead and len(lead.pairs) == 1 and (rows := [row for judge in verdict.judges.values() for row in _rates(judge)]):
        return "Win rate of {} against {}".format(*lead.pairs[0].models), interval_chart(rows, (0.3, 0.7), 0.5)
    return next(iter(grade_charts(verdict)), ("", Markup()))


def grade_charts(verdict: Verdict) -> list[tuple[str, Markup]]:
    """A chart for each question that gives a response a number."""
    rows: dict[tuple[str, int | None], list[Interval]] = {}
    for judge in verdict.judges.values():
        for model, grades in judge.models.items():
            for question, grade in grades.items():
                if grade.mean:
                    label = f"{model}, by {judge.name}" if len(verdict.judges) > 1 else model
                    rows.setdefault((question, grade.levels), []).append(_row(label, grade.mean))
    return [
        (question, interval_chart(its[:MOST_ROWS], (1, levels) if levels else (0, 1), percent=not levels))
        for (question, levels), its in rows.items()
    ]


def _rates(judge: JudgeVerdict) -> list[Interval]:
    (one,) = judge.pairs
    rates = {
        f"{judge.name}{' (no verdict)' * bool(judge.withheld)}": one.win_rate,
        f"{judge.name}, corrected by people": one.corrected and one.corrected.win_rate,
    }
    return [_row(label, rate) for label, rate in rates.items() if rate]


def _row(label: str, estimate: Estimate) -> Interval:
    return label, estimate.value, estimate.low, estimate.high
