import base64
import xml.etree.ElementTree as ET

import pytest

from gb_orchestration.report import charts
from gb_orchestration.stats.agreement import CalibrationBin
from gb_orchestration.stats.intervals import Estimate

HOSTILE = '<script>"&\x00\ud800</script>'


def elements(chart, tag):
    return ET.fromstring(chart).findall(f".//{{*}}{tag}")


def reader(chart, axis, first, last):
    """Turns a coordinate into a share of the way from one tick's label to another's, as a person reads it."""
    (group,) = (one for one in elements(chart, "g") if one.get("class") == f"axis {axis}")
    places = {one.text: float(one.get("x" if axis == "bottom" else "y")) for one in group.findall(".//{*}text")}
    return lambda place: pytest.approx((float(place) - places[first]) / (places[last] - places[first]), abs=0.001)


def test_an_interval_is_drawn_where_the_axis_says():
    chart = charts.interval_chart([("same", 0.61, 0.55, 0.7), ("same", 0.2, 0.1, 0.3)], (0, 1), reference=0.5)
    read = reader(chart, "bottom", "0%", "100%")
    first, second = elements(chart, "circle")
    reference, whisker, _ = (line for line in elements(chart, "line") if line.get("stroke-width") != "1")
    assert [read(first.get("cx")), read(second.get("cx")), read(reference.get("x1"))] == [0.61, 0.2, 0.5]
    assert [read(whisker.get("x1")), read(whisker.get("x2"))] == [0.55, 0.7]
    assert float(first.get("cy")) < float(second.get("cy"))
    assert "61.0% (55.0% to 70.0%)" in [text.text for text in elements(chart, "text")]


def test_the_domain_grows_to_hold_an_interval():
    chart = charts.interval_chart([("gain", 0, -0.5, 0.5)], (0, 0.1))
    assert reader(chart, "bottom", "-50%", "50%")(elements(chart, "circle")[0].get("cx")) == 0.5


def test_calibration_puts_the_stated_across_and_the_observed_up():
    chart = charts.calibration_chart([CalibrationBin(0.8, 1, 0.9, Estimate(0.6, 0.5, 0.7, 0.05, 90, 90))])
    (dot,) = elements(chart, "circle")
    assert reader(chart, "bottom", "0%", "100%")(dot.get("cx")) == 0.9
    assert reader(chart, "left", "0%", "100%")(dot.get("cy")) == 0.6


def test_a_trend_keeps_its_order():
    chart = charts.trend_chart([(f"step-{n}", n / 40, 0, 1) for n in range(40)])
    dots = sorted(elements(chart, "circle"), key=lambda dot: float(dot.get("cx")))
    read = reader(chart, "left", "0%", "100%")
    assert [read(dot.get("cy")) for dot in dots] == [n / 40 for n in range(40)]


def test_a_timeline_starts_at_its_first_span():
    chart = charts.timeline_chart([("extract", 1.8e9, 1.8e9 + 1), ("store", 1.8e9 + 1, 1.8e9 + 4, True)])
    read = reader(chart, "bottom", "0 s", "4 s")
    assert [read(bar.get("x")) for bar in elements(chart, "rect")[-2:]] == [0, 0.25]
    assert "3.00 s, failed" in chart


@pytest.mark.parametrize("value", [0, 1e-7, 3, -2, 12_345_678])
def test_bars_of_any_size_are_drawn(value):
    assert len(elements(charts.bar_chart([("a", value), ("b", value)]), "title")) == 2


@pytest.mark.parametrize(
    "draw",
    [
        pytest.param(lambda labels: charts.interval_chart([(one, 0.5, 0, 1) for one in labels], (0, 1)), id="interval"),
        pytest.param(lambda labels: charts.trend_chart([(one, 0.5, 0, 1) for one in labels]), id="trend"),
        pytest.param(lambda labels: charts.timeline_chart([(one, 5, 5) for one in labels]), id="timeline"),
        pytest.param(lambda labels: charts.bar_chart([(one, 1) for one in labels]), id="bar"),
    ],
)
def test_labels_stay_text_and_no_data_draws_nothing(draw):
    image = base64.b64decode(charts.data_uri(draw([HOSTILE])).removeprefix("data:image/svg+xml;base64,"))
    assert not elements(image, "script")
    assert '<script>"&  </script>' in [text.text for text in elements(image, "text")]
    assert draw([]) == ""
