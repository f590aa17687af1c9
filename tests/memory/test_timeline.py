import asyncio
import itertools
import json
import random
from datetime import date, timedelta

import pytest

from gb_orchestration.memory.dataset import Dataset
from gb_orchestration.memory.replies import Extraction
from gb_orchestration.memory.resolving import add, resolve

MORNING, EVENING, JANUARY_S_END = "2020-01-01T09:00:00Z", "2020-01-01T18:00:00Z", "2020-01-31T23:59:59Z"


def day(number):
    return f"{date(2020, 1, 1) + timedelta(number)}T00:00:00Z" if isinstance(number, int) else number


class Resolver:
    """Stands in for the model. `judge(new, existing)` names the list that a pair belongs in."""

    def __init__(self, judge):
        self.judge = judge

    async def ask(self, stage, part, material, read):
        pairs = {"duplicates": [], "contradictions": [], "corrections": []}
        for new, old in itertools.product(material["new_facts"], material["existing_facts"]):
            if kind := self.judge(new, old):
                pairs[kind].append({"new": new["id"], "existing": old["id"]})
        return read(json.dumps(pairs)), []


def one_job_at_a_time(new, old):
    if "wrong" in new["description"] + old["description"]:
        return "corrections"
    return "duplicates" if new["target"] == old["target"] else "contradictions"


def stored(reports, judge=one_job_at_a_time):
    """The spells after reports of (day told, employer, start, end, perhaps a remark) arrive in this order."""

    async def remember_all():
        for told, employer, start, end, *remark in reports:
            relation = "worked_at" if "past" in remark else "works_at"
            edge = {"source": "Ann", "relation": relation, "target": employer, "description": "".join(remark)}
            found = Extraction(entities=[], edges=[edge | {"valid_at": day(start), "invalid_at": day(end)}])
            await resolve(dataset, Resolver(judge), [add(dataset, found, dataset.add_artifact(""), day(told))])

    dataset = Dataset()
    asyncio.run(remember_all())
    return sorted(((edge["target"], edge.get("valid_at"), edge.get("invalid_at")) for edge in dataset.edges()), key=str)


def spells(*written):
    return sorted(((employer, day(start), day(end)) for employer, start, end in written), key=str)


def career(rng):
    """A true history, and true reports of it: every start, every end that no new job implies, and stray mentions."""
    truth, reports, start, employer = [], [], 0, None
    for left in range(rng.randint(1, 6), 0, -1):
        employer = rng.choice([one for one in "ABC" if one != employer])
        end, gap = start + rng.randint(2, 400), rng.choice([0, 0, rng.randint(1, 90)])
        still_there = left == 1 and rng.random() < 0.5
        truth.append((employer, start, None if still_there else end))
        reports.append((start + rng.choice([0, -20, rng.randint(1, 2000)]), employer, start, None))
        reports += [(rng.randrange(start, end), employer, None, None) for _ in range(rng.randint(0, 2))]
        if not still_there and (gap or left == 1 or rng.random() < 0.5):
            reports.append((end + rng.choice([0, rng.randint(1, 2000)]), employer, rng.choice([None, start]), end))
        start, employer = end + gap, None if gap else employer
    return truth, reports


def test_true_reports_give_the_true_history_in_any_order():
    for seed in range(300):
        rng = random.Random(seed)
        truth, reports = career(rng)
        for _ in range(2):
            rng.shuffle(reports)
            assert stored(reports) == spells(*truth), f"seed {seed}: {reports}"


def test_no_reports_and_no_resolver_can_make_a_fact_end_before_it_starts():
    for seed in range(400):
        rng = random.Random(seed)
        times = [None, None, "2020", "2020-01", "2020-01-03", *range(6)]
        reports = [(rng.randrange(6), rng.choice("AB"), rng.choice(times), rng.choice(times)) for _ in range(6)]
        kinds = [None, "duplicates", "contradictions", "corrections"]
        found = stored(reports, lambda new, old, rng=rng, kinds=kinds: rng.choice(kinds))
        assert found
        assert all(start <= end for _, start, end in found if start and end), f"seed {seed}: {reports}"


@pytest.mark.parametrize(
    ("reports", "expected"),
    [
        pytest.param([(90, "A", None, 30)], [("A", None, 30)], id="ended before it was reported"),
        pytest.param([(90, "A", 90, 30)], [("A", None, 30)], id="start guessed from the reference time"),
        pytest.param([(0, "A", 0, 50), (40, "A", None, 99)], [("A", 0, 99)], id="planned end moved"),
        pytest.param([(0, "A", 0, 50), (40, "A", None, 20)], [("A", 0, 20)], id="left before the planned end"),
        pytest.param([(0, "A", 0, 50), (9, "B", 9, None)], [("A", 0, 9), ("B", 9, None)], id="new job beats a plan"),
        pytest.param(
            [(0, "A", 0, None), (9, "B", 9, None), (30, "A", None, 20)],
            [("A", 0, 20), ("B", 9, None)],
            id="a stated end beats an inferred one",
        ),
        pytest.param(
            [(0, "A", None, None), (5, "B", None, None, "A was wrong")],
            [("A", 0, 0), ("B", 0, None)],
            id="corrected employer",
        ),
        pytest.param([(50, "A", 10, None), (60, "A", 30, None, "10 was wrong")], [("A", 30, None)], id="later start"),
        pytest.param([(50, "A", 10, 20), (60, "A", None, 30, "20 was wrong")], [("A", 10, 30)], id="corrected end"),
        pytest.param([(9, "A", 9, None), (50, "A", None, "2020-01")], [("A", 9, JANUARY_S_END)], id="left that month"),
        pytest.param([(50, "A", 9, "2020-01")], [("A", 9, JANUARY_S_END)], id="joined and left in one text"),
        pytest.param([(9, "A", None, None), (50, "A", None, "2020")], [("A", 9, 50)], id="left this year"),
        pytest.param([(20, "A", 20, "2020-01")], [("A", None, 0)], id="a guessed start moves no end"),
        pytest.param(
            [(-9, "A", -9, None), (20, "A", 20, None), (50, "A", None, "2020-01")],
            [("A", -9, 0), ("A", 20, None)],
            id="left and came back that month",
        ),
        pytest.param(
            [(9, "A", None, None), (20, "B", "2020-01", None)], [("A", 9, 20), ("B", 20, None)], id="joined this month"
        ),
        pytest.param(
            [(MORNING, "A", None, None), (EVENING, "B", "2020-01-01", None)],
            [("A", MORNING, EVENING), ("B", EVENING, None)],
            id="joined later today",
        ),
    ],
)
def test_spells_are_the_same_in_every_order(reports, expected):
    for order in itertools.permutations(reports):
        assert stored(order) == spells(*expected), order


def test_of_two_texts_with_the_same_time_the_later_to_arrive_wins():
    assert stored([(0, "A", None, None), (0, "B", None, None)]) == spells(("A", 0, 0), ("B", 0, None))
    first, today = (EVENING, "A", None, None), EVENING[:10]
    assert stored([first, (EVENING, "B", today, None)]) == spells(("A", EVENING, EVENING), ("B", EVENING, None))
    assert stored([first, (EVENING, "A", None, today)]) == spells(("A", EVENING, EVENING))


def test_a_departure_in_other_words_ends_the_fact_even_if_it_is_called_a_contradiction():
    for order in itertools.permutations([(0, "A", 0, None), (90, "A", None, 30, "past")]):
        assert stored(order, lambda new, old: "contradictions") == spells(("A", 0, 30))


def test_withdrawing_a_fact_reopens_the_one_that_it_closed():
    def judge(new, old):
        return "corrections" if (new["target"], old["target"]) == ("A", "B") else one_job_at_a_time(new, old)

    reports = [(0, "A", 0, None), (10, "B", 10, None), (20, "A", None, None)]
    assert stored(reports, judge) == spells(("A", 0, None), ("B", 10, 10))
