"""The charts that all reports share. Each is inline SVG in which users' text is only text, and empty with no data."""

import base64
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup

from gb_orchestration.report import wording
from gb_orchestration.report.drawing import ACCENT, BAD, CHAR_WIDTH, INK, MUTED, Axis, Canvas, draw, numbers, slots

if TYPE_CHECKING:
    from gb_orchestration.stats.agreement import CalibrationBin

Interval = tuple[str, float, float, float]  # label, value, low, high
Span = tuple[str, float, float] | tuple[str, float, float, bool]  # label, start and end in seconds, whether it failed

WIDTH, ROW_HEIGHT, AXIS_HEIGHT = 840, 30, 56
TREND_LABELS = 8


def interval_chart(
    rows: Sequence[Interval], domain: tuple[float, float], reference: float | None = None, percent: bool = True
) -> Markup:
    """A dot and its interval for each row, with a dashed line at `reference`. The domain grows to hold them."""

    def marks(canvas: Canvas) -> None:
        if reference is not None:
            _dashed(canvas, canvas.x(reference), 0, canvas.x(reference), canvas.height)
        for slot, row in enumerate(rows, 1):
            label, value, low, high = row
            y = canvas.y(slot)
            _whisker(canvas, canvas.x(low), y, canvas.x(high), y)
            _dot(canvas, canvas.x(value), y, f"{label}: {_figures(row, percent)}")

    labels, notes = [row[0] for row in rows], [_figures(row, percent) for row in rows]
    return _row_chart("Estimates and their intervals", labels, notes, _covering(rows, domain, percent), marks)


def bar_chart(rows: Sequence[tuple[str, float]], percent: bool = False) -> Markup:
    """A bar from zero for each (label, value). Shares are drawn out of 100%."""
    values = [value for _, value in rows]

    def marks(canvas: Canvas) -> None:
        for slot, (label, value) in enumerate(rows, 1):
            _bar(canvas, slot, min(0, value), max(0, value), ACCENT, label)

    notes = [wording.percent(value) if percent else _plain_number(value) for value in values]
    axis = numbers(min([0, *values]), max([percent, *values]), _tick(percent))
    return _row_chart("Bar chart", [label for label, _ in rows], notes, axis, marks)


def timeline_chart(spans: Sequence[Span]) -> Markup:
    """A bar for each span, timed from the earliest start. Failed spans are red."""
    origin = min((span[1] for span in spans), default=0)

    def marks(canvas: Canvas) -> None:
        for slot, (label, start, end, *failed) in enumerate(spans, 1):
            _bar(canvas, slot, start - origin, end - origin, BAD if any(failed) else ACCENT, label)

    notes = [f"{end - start:.2f} s{', failed' * any(failed)}" for _, start, end, *failed in spans]
    axis = numbers(0, max((span[2] for span in spans), default=0) - origin, lambda seconds: f"{seconds:g} s")
    return _row_chart("Timeline", [span[0] for span in spans], notes, axis, marks)


def trend_chart(points: Sequence[Interval], domain: tuple[float, float] = (0, 1), percent: bool = True) -> Markup:
    """Values in order from left to right, joined by a line, each with its interval."""
    if not points:
        return Markup()

    def marks(canvas: Canvas) -> None:
        line = " ".join(f"{canvas.x(slot):.1f},{canvas.y(point[1]):.1f}" for slot, point in enumerate(points, 1))
        canvas.add("polyline", points=line, fill="none", stroke=ACCENT, stroke_width=2)
        for slot, point in enumerate(points, 1):
            label, value, low, high = point
            x = canvas.x(slot)
            _whisker(canvas, x, canvas.y(low), x, canvas.y(high))
            _dot(canvas, x, canvas.y(value), f"{label}: {_figures(point, percent)}")

    every = math.ceil(len(points) / TREND_LABELS)
    labels = ["" if index % every else point[0] for index, point in enumerate(points)]
    chars = int(0.85 * WIDTH / CHAR_WIDTH * every / len(points))
    across = slots(labels, range(1, len(points) + 1), chars)
    return draw("Trend, with intervals", across, _covering(points, domain, percent), marks, (WIDTH, 280))


def calibration_chart(bins: Sequence["CalibrationBin"]) -> Markup:
    """How often the event happened against its stated probability. A calibrated judge lies on the diagonal."""
    if not bins:
        return Markup()

    def marks(canvas: Canvas) -> None:
        _dashed(canvas, canvas.x(0), canvas.y(0), canvas.x(1), canvas.y(1))
        for one in bins:
            x, observed = canvas.x(one.predicted), one.observed
            hint = f"Stated {wording.percent(one.predicted)}, observed {wording.percent_interval(observed)}"
            _whisker(canvas, x, canvas.y(observed.low), x, canvas.y(observed.high))
            _dot(canvas, x, canvas.y(observed.value), f"{hint}, n = {observed.n}")

    across, up = numbers(0, 1, _tick(True), "Stated probability"), numbers(0, 1, _tick(True), "Observed share")
    return draw("Calibration", across, up, marks, (420, 380))


def data_uri(chart: str) -> str:
    """A chart as an image's address, for Dagster markdown: `![title](URI)`."""
    return f"data:image/svg+xml;base64,{base64.b64encode(chart.encode()).decode()}"


def _row_chart(
    title: str, labels: Sequence[str], notes: Sequence[str], across: Axis, marks: Callable[[Canvas], None]
) -> Markup:
    if not labels:
        return Markup()

    def marks_and_notes(canvas: Canvas) -> None:
        marks(canvas)
        for slot, note in enumerate(notes, 1):
            canvas.add("text", note, x=canvas.width + 14, y=canvas.y(slot), dy="0.32em", fill=INK)

    down, size = slots(labels, range(len(labels), 0, -1)), (WIDTH, AXIS_HEIGHT + ROW_HEIGHT * len(labels))
    return draw(title, across, down, marks_and_notes, size, max(map(len, notes)))


def _covering(rows: Sequence[Interval], domain: tuple[float, float], percent: bool) -> Axis:
    values = [*domain, *(value for row in rows for value in row[1:])]
    return numbers(min(values), max(values), _tick(percent))


def _tick(percent: bool) -> Callable[[float], str]:
    return (lambda share: f"{share * 100:g}%") if percent else _plain_number


def _plain_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _figures(row: Interval, percent: bool) -> str:
    return "{} ({} to {})".format(*map(wording.percent if percent else wording.number, row[1:]))


def _dot(canvas: Canvas, x: float, y: float, hint: str) -> None:
    canvas.add("circle", hint=hint, cx=x, cy=y, r=5, fill=ACCENT, stroke="#fff", stroke_width=1.5)


def _whisker(canvas: Canvas, x1: float, y1: float, x2: float, y2: float) -> None:
    canvas.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=ACCENT, stroke_width=6, opacity=0.35)


def _dashed(canvas: Canvas, x1: float, y1: float, x2: float, y2: float) -> None:
    canvas.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=MUTED, stroke_width=1.5, stroke_dasharray="4 4")


def _bar(canvas: Canvas, slot: int, start: float, end: float, colour: str, hint: str) -> None:
    x, y = canvas.x(start), canvas.y(slot) - 8
    canvas.add("rect", hint=hint, x=x, y=y, width=max(canvas.x(end) - x, 1), height=16, rx=2, fill=colour)
