from datetime import date

import pytest

from gb_orchestration.errors import GbError
from gb_orchestration.files.values import as_list, as_text, parse_time

LISTS = {
    "list": (["a\nb", 7, None], ["a\nb", "7"]),
    "json in a cell": (' ["a", "b|c"]', ["a", "b|c"]),
    "as pandas writes it": ("['a', \"it's\"]", ["a", "it's"]),
    "as numpy writes it": ("['a' 'b']", ["['a' 'b']"]),
    "one to a line": ("a\r\n\r\n b ", ["a", "b"]),
    "text in brackets": ("[1] is cited", ["[1] is cited"]),
    "empty list": ("[]", []),
    "nothing": (None, []),
}


def test_as_text():
    assert [as_text(value) for value in (None, " a", True, 7, ["é"])] == ["", " a", "true", "7", '["é"]']


@pytest.mark.parametrize(("value", "items"), LISTS.values(), ids=LISTS)
def test_as_list(value, items):
    assert as_list(value) == items


@pytest.mark.parametrize(
    "value",
    [date(2024, 3, 25), "2024-03-25", "2024/3/25", "25.03.2024", "3/25/2024", "March 25th, 2024", "25-Mar-2024"],
)
def test_days(value):
    assert parse_time(value, "here").isoformat() == "2024-03-25T00:00:00+00:00"


@pytest.mark.parametrize(
    "value",
    ["2024-03-25T16:30+02:00", "2024-03-25 14:30:00 UTC", "3/25/2024 2:30 PM", "Mon, 25 Mar 2024 09:30:00 -0500"],
)
def test_times_are_utc(value):
    assert parse_time(value, "here").isoformat() == "2024-03-25T14:30:00+00:00"


def test_an_ambiguous_day_is_not_guessed():
    with pytest.raises(GbError, match=r"here: .* 2024-01-02 or 2024-02-01\. Write the date as YYYY-MM-DD"):
        parse_time("01/02/2024", "here")


@pytest.mark.parametrize(
    "value", [None, "March 2024", "25/03/24", "2024-02-30", 45352, 1701011200000, "25 Mar 2024 EST"]
)
def test_other_values_are_not_dates(value):
    with pytest.raises(GbError, match=r"here: .* is not a date"):
        parse_time(value, "here")
