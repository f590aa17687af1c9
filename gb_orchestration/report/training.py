"""Training evals as tables, for the terminal, the pages and Dagster."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gb_orchestration.models.progress import dollars
from gb_orchestration.report import wording
from gb_orchestration.report.terminal import print_table, say
from gb_orchestration.training.figures import Figures, Gain
from gb_orchestration.training.overview import EvalSummary, ModelSummary, Trend
from gb_orchestration.training.results import Result

if TYPE_CHECKING:
    import pandas as pd

ROWS_SHOWN, CHARS_SHOWN = 10, 80
FIGURE_HEADERS = ("Model", "Mean score", "Correct", "Correct, partial, incorrect", "Errored", "Scored")
TREND_HEADERS = ("Id", "Model", "Mean score", "Correct", "Scored", "Controls")
DATASET_STATES = {"unchanged": "unchanged", "changed": "CHANGED", "missing": "MISSING", "unknown": "cannot be read"}


def mean_text(figures: Figures | Gain | EvalSummary) -> str:
    """Such as 3.94 (3.80 to 4.08)."""
    return _with_interval(figures.mean_score, figures.mean_score_ci, "+.2f" if isinstance(figures, Gain) else ".2f")


def rate_text(figures: Figures | Gain | EvalSummary) -> str:
    """Such as 61.0% (58.2% to 63.8%)."""
    return _with_interval(figures.correct_rate, figures.correct_rate_ci, "+.1%" if isinstance(figures, Gain) else ".1%")


def figure_rows(result: Result) -> list[list[str]]:
    """A row under `FIGURE_HEADERS` for the model, and for its baseline and the gain."""

    def row(name: str, figures: Figures) -> list[str]:
        counts = figures.counts
        verdicts = f"{counts.correct}, {counts.partial}, {counts.incorrect}"
        scored = f"{figures.scored} of {figures.total}"
        return [name, mean_text(figures), rate_text(figures), verdicts, str(counts.errored), scored]

    rows = [row(result.model, result)]
    if baseline := result.baseline:
        gain = baseline.gain
        changes = f"{len(gain.learned)} learned, {len(gain.forgotten)} forgotten" if gain.n else ""
        rows += [
            row(baseline.name, baseline),
            ["Gain", mean_text(gain), rate_text(gain), changes, "", f"{gain.n} pairs"],
        ]
    return rows


def footnote(result: Result) -> str:
    """What was asked, how the judge did on the controls, and the cost."""
    passed = sum(control.passed is True for control in result.controls)
    cost = f"cost {dollars(result.cost_usd)}"
    if result.spent_usd != result.cost_usd:
        cost += f" ({dollars(result.spent_usd)} spent in this eval)"
    if result.model_cost_usd:
        cost += f". Asking cost {dollars(result.model_cost_usd)}"
    return (
        f"Eval {result.id} asks {result.scope}. Intervals are 95%. "
        f"Judge {result.judge} passed {passed} of {len(result.controls)} controls and {cost}."
    )


def eval_text(one: EvalSummary) -> str:
    """An eval in one cell. One that is not complete shows no mean, which could pass for its result."""
    if one.status != "complete":
        return one.status
    doubt = {True: "", False: ", JUDGE FAILED CONTROLS", None: ", judge unchecked"}[one.controls_passed]
    if one.counts and one.counts.errored:
        doubt = f", {one.counts.errored} more errored{doubt}"
    return f"mean {wording.number(one.mean_score)}, {wording.percent(one.correct_rate)} of {one.scored} correct{doubt}"


def trend_title(trend: Trend) -> str:
    """What a trend's models have in common."""
    return f"Trained on {trend.dataset}: {trend.scope}, judged by {trend.judge}"


def print_result(result: Result) -> None:
    """The headline, the figures, and the questions that most need a look."""
    say(result.headline)
    say()
    print_table(FIGURE_HEADERS, figure_rows(result))
    lists = {
        "Lowest scores": sorted(
            (case for case in result.cases if case.verdict in ("partial", "incorrect")),
            key=lambda case: case.score or 0,
        )
    }
    if result.baseline:
        by_row, gain = {case.row: case for case in result.cases}, result.baseline.gain
        lists |= {
            "Learned": [by_row[row] for row in gain.learned],
            "Forgotten": [by_row[row] for row in gain.forgotten],
        }
    for title, cases in lists.items():
        rows = [
            [case.row, case.score, *map(_short, (case.question, case.reference, case.response or ""))]
            for case in cases[:ROWS_SHOWN]
        ]
        if rows:
            counted = f"{title} ({len(rows)} of {len(cases)})" if len(cases) > len(rows) else title
            print_table(("Row", "Score", "Question", "Reference", "Response"), rows, counted)
    say()
    say(footnote(result))
    for warning in result.warnings:
        say(f"Warning: {warning}")


def print_models(models: Sequence[ModelSummary], trends: Sequence[Trend]) -> None:
    """The models with their datasets' state and latest evals, and then each trend."""
    rows = [
        [
            model.id,
            model.name,
            model.dataset,
            f"{model.dataset_sha256[:12]} at {model.dataset_hashed_at}",
            DATASET_STATES[model.dataset_state],
            next((f"{eval_text(one)} ({one.scope}, {one.judge})" for one in model.evals), "none"),
        ]
        for model in models
    ]
    print_table(("Id", "Model", "Dataset", "SHA-256", "Dataset now", "Latest eval"), rows)
    for trend in trends:
        print_table(TREND_HEADERS, trend_rows(trend), trend_title(trend))


def trend_rows(trend: Trend) -> list[list[str]]:
    """A row under `TREND_HEADERS` for each model."""
    controls = {True: "passed", False: "FAILED", None: "unchecked"}
    return [
        [
            str(model.id),
            model.key,
            mean_text(one),
            rate_text(one),
            f"{one.scored} of {one.total}",
            controls[one.controls_passed],
        ]
        for model, one in trend.points
    ]


def scores_frame(result: Result) -> "pd.DataFrame":
    """A row for each question. A score that is missing is empty."""
    import pandas as pd

    own = {"response": "string", "score": "Int64", "verdict": "string", "reason": "string", "error": "string"}
    kinds = {"row": "Int64", "question": "string", "reference": "string", **own, "truncated": "boolean"}
    kinds |= dict.fromkeys(("method", "judge_version"), "string")
    sides = [("", result.cases, kinds), *([("baseline.", result.baseline.cases, own)] if result.baseline else [])]
    return pd.DataFrame(
        {
            prefix + name: pd.Series([getattr(case, name) for case in cases], dtype=kind)
            for prefix, cases, columns in sides
            for name, kind in columns.items()
        }
    )


def _with_interval(value: float | None, interval: Sequence[float] | None, style: str) -> str:
    if value is None or interval is None:
        return wording.MISSING
    return f"{value:{style}} ({interval[0]:{style}} to {interval[1]:{style}})"


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= CHARS_SHOWN else f"{line[: CHARS_SHOWN - 1]}…"
