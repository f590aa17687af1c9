import pytest

from gb_orchestration.knowledge.comparison import Experiment, choose, regression
from gb_orchestration.knowledge.results import Result, VariantResults
from gb_orchestration.memory.trajectory import StageTotal
from gb_orchestration.store.runs import Judging

MARKS = {"+": ("completed", "pass"), "-": ("completed", "fail"), "e": ("errored", None), "s": ("skipped", None)}


def variant(name, cases, cost=1.0):
    """`cases` has a word for each case, with a mark for each repeat."""
    results = [
        Result("e", str(case), str(case), repeat, *MARKS[mark], cost_usd=cost, stages={"s": StageTotal(cost_usd=cost)})
        for case, marks in enumerate(cases.split())
        for repeat, mark in enumerate(marks, 1)
    ]
    return VariantResults(Judging(0, "knowledge", "x", name, {}, "complete", {}, None, 0, 0), results)


def test_repeats_are_one_draw_and_only_verdicts_count():
    once, often = variant("a", "+ - " * 10 + "e s"), variant("b", "+++++ ----- " * 10)
    assert (once.pass_rate.value, once.pass_rate.n) == (0.5, 20)
    assert often.pass_rate.low == pytest.approx(once.pass_rate.low, abs=0.02)
    assert variant("c", "++ +- -- +e").flaky == ["e/1"]


@pytest.mark.parametrize(
    ("other", "cheapest"),
    [
        pytest.param(variant("cheap", "+ " * 100, 0.1), "cheap", id="as good"),
        pytest.param(variant("cheap", "+ " * 98 + "- -", 0.1), "cheap", id="within the margin"),
        pytest.param(variant("cheap", "+ " * 92 + "- " * 8, 0.1), "dear", id="within it, but not shown to be"),
        pytest.param(variant("cheap", "++++++++++++ " * 100, 0.1), "cheap", id="repeats do not make it dearer"),
        pytest.param(variant("cheap", "+ " * 100, None), None, id="an unknown cost is not free"),
    ],
)
def test_the_cheapest_must_be_shown_to_be_within_the_margin(other, cheapest):
    assert choose(Experiment("x", [variant("dear", "+ " * 100), other], None, 0.1)).cheapest == cheapest


@pytest.mark.parametrize("cases", ["+ + e", "+ +"], ids=["unfinished", "other cases"])
def test_a_variant_that_is_not_comparable_is_never_chosen(cases):
    assert choose(Experiment("x", [variant("dear", "+ + -"), variant("cheap", cases, 0.1)], None, 1)) is None


@pytest.mark.parametrize(
    ("before", "after", "passed"),
    [
        pytest.param("+ + -", "+ + +", True, id="better"),
        pytest.param("+ + -", "+ - +", False, id="one lost and one gained"),
        pytest.param("++ ++ +-", "++ +- --", True, id="flaky"),
        pytest.param("++ " * 30, "+- " * 30, False, id="worse all over"),
        pytest.param("+ +", "+ s", False, id="now skipped"),
        pytest.param("s s", "+ +", False, id="nothing shared"),
    ],
)
def test_regression(before, after, passed):
    assert regression(variant("new", after), variant("old", before)).passed is passed
