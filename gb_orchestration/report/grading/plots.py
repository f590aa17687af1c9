"""A verdict's charts."""

from dataclasses import dataclass

from markupsafe import Markup

from gb_orchestration.grading.verdict.figures import Matchup, Verdict
from gb_orchestration.report.charts import Interval, interval_chart
from gb_orchestration.report.terminal import plain
from gb_orchestration.stats.intervals import Estimate

MOST_ROWS = 24
TEXT_WIDTH = 41


@dataclass(frozen=True)
class Plot:
    """Estimates and their intervals, on a scale that covers `domain`."""

    title: str
    rows: list[Interval]
    domain: tuple[float, float]
    reference: float | None = None
    percent: bool = True

    @property
    def svg(self) -> Markup:
        """The chart as a drawing."""
        return interval_chart(self.rows[:MOST_ROWS], self.domain, self.reference, self.percent)

    def text(self, most_chars: int) -> str:
        """The chart as a Markdown code block, with the rows that fit."""
        values = [*self.domain, *(value for row in self.rows for value in row[1:])]
        least, most = min(values), max(values)

        def place(value: float) -> int:
            return round((value - least) / (most - least) * (TEXT_WIDTH - 1))

        def figure(value: float) -> str:
            return f"{value:.0%}" if self.percent else f"{value:.4g}"

        lines = [self.title + (f" (| is {figure(self.reference)})" if self.reference is not None else "")]
        for label, value, low, high in self.rows:
            bar = ["=" if place(low) <= at <= place(high) else "." for at in range(TEXT_WIDTH)]
            if self.reference is not None:
                bar[place(self.reference)] = "|"
            bar[place(value)] = "O"
            lines += [f"{label}: {figure(value)}", "".join(bar)]
        lines = [" ".join(plain(line).split())[: 2 * TEXT_WIDTH] for line in lines]
        axis = f"{figure(least):<8}{figure(most):>{TEXT_WIDTH - 8}}"
        while len(block := "\n".join(f"    {line}" for line in [*lines, axis])) > most_chars:
            del lines[-2:]
        return block


def main_chart(verdict: Verdict) -> Plot | None:
    """The chart that answers the run's question: win rates, ratings, or else the models' grades."""
    lead = verdict.judges.get(verdict.lead or "")
    if lead and len(lead.pairs) > 1 and not lead.withheld and any(one.corrected for one in lead.pairs):
        # Ratings are by the judge alone, and could contradict the sentence.
        rows = [row for one in lead.pairs for row in _rates(" vs ".join(one.models), one, "corrected")]
        return Plot(f"Win rates under {lead.name}, alone and corrected by people", rows, (0.3, 0.7), 0.5)
    if lead and lead.ratings and not lead.withheld:
        rows = [(one.model, one.value, one.low, one.high) for one in lead.ratings[0] if one.low and one.high]
        return Plot(f"Ratings under {lead.name}", rows, (950, 1050), 1000, percent=False) if rows else None
    if lead and len(lead.pairs) == 1:
        named = {f"{name}{' (no verdict)' * bool(one.withheld)}": one.pairs[0] for name, one in verdict.judges.items()}
        if rows := [row for name, one in named.items() for row in _rates(name, one, "corrected by people")]:
            return Plot("Win rate of {} against {}".format(*lead.pairs[0].models), rows, (0.3, 0.7), 0.5)
    return next(iter(grade_charts(verdict)), None)


def grade_charts(verdict: Verdict) -> list[Plot]:
    """A chart for each question that gives a response a number."""
    rows: dict[tuple[str, int | None], list[Interval]] = {}
    for judge in verdict.judges.values():
        for model, grades in judge.models.items():
            for question, grade in grades.items():
                if grade.mean:
                    label = f"{model}, by {judge.name}" if len(verdict.judges) > 1 else model
                    rows.setdefault((question, grade.levels), []).append(_row(label, grade.mean))
    return [
        Plot(question, its, (1, levels) if levels else (0, 1), percent=not levels)
        for (question, levels), its in rows.items()
    ]


def _rates(name: str, one: Matchup, corrected: str) -> list[Interval]:
    rates = {name: one.win_rate, f"{name}, {corrected}": one.corrected and one.corrected.win_rate}
    return [_row(label, rate) for label, rate in rates.items() if rate]


def _row(label: str, estimate: Estimate) -> Interval:
    return label, estimate.value, estimate.low, estimate.high
