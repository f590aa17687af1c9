"""The frame of a chart. leather lays out the axes, ticks and scales; it has no intervals, so the marks are ours."""

import xml.etree.ElementTree as ET
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import leather
from markupsafe import Markup

INK, MUTED, ACCENT, BAD = "#1c2330", "#5d6778", "#3552c8", "#b3261e"
FONT, FONT_SIZE, CHAR_WIDTH = "system-ui, sans-serif", 13, 7.4
LABEL_CHARS = 36
MARGIN = 16

vars(leather.theme).update(
    background_color="none",
    tick_color="#e1e5ec",
    zero_color="#c3cad6",
    label_color=MUTED,
    axis_title_color=MUTED,
    tick_font_family=FONT,
    axis_title_font_family=FONT,
    tick_font_size=FONT_SIZE,
    axis_title_font_size=FONT_SIZE,
    tick_font_char_width=CHAR_WIDTH,
    axis_title_gap=20,
    margin=0.025,
)


@dataclass(frozen=True)
class Axis:
    """A scale and its labels."""

    scale: Any
    label: Callable[[Any], str]
    name: str | None = None


def numbers(low: float, high: float, label: Callable[[float], str], name: str | None = None) -> Axis:
    """An axis with round ticks that covers `low` to `high`."""
    scale = leather.Linear(Decimal(f"{low:.6g}"), Decimal(f"{high:.6g}"))
    if not scale.contains(Decimal(f"{low:.6g}")):  # leather turns a single value into 0 to 1
        return numbers(low - 1, high + 1, label, name)
    return Axis(scale, lambda tick: label(float(tick)), name)


def slots(labels: Sequence[str], order: range, chars: int = LABEL_CHARS) -> Axis:
    """An axis with a slot for each label. Slots are numbered from 1, since labels may repeat."""
    return Axis(leather.Ordinal(list(order)), lambda slot: _shortened(labels[slot - 1], chars))


@dataclass(frozen=True)
class Canvas:
    """The area inside the axes, in pixels from its top left corner."""

    group: ET.Element
    width: float
    height: float
    x: Callable[[float], float]
    y: Callable[[float], float]

    def add(self, tag: str, text: str | None = None, hint: str | None = None, **attributes: float | str) -> None:
        """Add an SVG element. `hint` shows on hover."""
        written = {name.replace("_", "-"): _written(value) for name, value in attributes.items()}
        element = ET.SubElement(self.group, tag, written)
        element.text = text and _printable(text)
        if hint:
            ET.SubElement(element, "title").text = _printable(hint)


def draw(
    title: str, across: Axis, up: Axis, marks: Callable[[Canvas], None], size: tuple[int, int], note_chars: int = 0
) -> Markup:
    """A chart as one SVG element. `note_chars` leaves room for text to the right of the canvas."""
    width, height = size
    chart = leather.Chart()
    chart.set_x_scale(across.scale)
    chart.set_y_scale(up.scale)
    chart.add_x_axis(tick_formatter=lambda tick, *_: across.label(tick), name=across.name)
    chart.add_y_axis(tick_formatter=lambda tick, *_: up.label(tick), name=up.name)
    inside = [axis.scale.ticks()[len(axis.scale.ticks()) // 2] for axis in (across, up)]
    chart.add_series(leather.Series([inside]), _Marks(marks))
    inner_width = width - note_chars * CHAR_WIDTH - MARGIN
    root = ET.Element("svg", xmlns="http://www.w3.org/2000/svg", role="img", viewBox=f"0 0 {width} {height}")
    root.attrib |= {"width": str(width), "height": str(height), "aria-label": title}
    root.attrib |= {"font-family": FONT, "font-size": str(FONT_SIZE)}
    ET.SubElement(root, "rect", width="100%", height="100%", rx="6", fill="#fff")  # Dagster's page may be dark
    root.append(chart.to_svg_group(inner_width, height))
    return Markup(ET.tostring(root, encoding="unicode"))


@dataclass(frozen=True)
class _Marks:
    """A shape, as leather calls it."""

    marks: Callable[[Canvas], None]

    def validate_series(self, _series: object) -> None:
        """The marks bring their own data."""

    def to_svg(self, width: float, height: float, across: Any, up: Any, *_: object) -> ET.Element:
        canvas = Canvas(
            ET.Element("g"),
            width,
            height,
            x=lambda value: float(across.project(float(value), 0, width)),
            y=lambda value: float(up.project(float(value), height, 0)),
        )
        self.marks(canvas)
        return canvas.group


def _written(value: float | str) -> str:
    return value if isinstance(value, str) else f"{round(value, 2):g}"


def _printable(text: str) -> str:
    # XML has no way to write most control characters.
    return "".join(char if char.isprintable() else " " for char in text)


def _shortened(text: str, chars: int) -> str:
    # The middle goes, since models' and checkpoints' names often differ only at the end.
    kept = (chars - 1) // 2
    return _printable(text if len(text) <= chars else f"{text[:kept]}…{text[len(text) - kept :]}")
