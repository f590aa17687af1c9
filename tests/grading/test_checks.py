import pytest

from gb_orchestration.errors import GbError
from gb_orchestration.grading.checking import read_checks, run_checks
from gb_orchestration.grading.tasks import Response, Task

SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "string", "pattern": "^a+$"}}}
SLOW = "^(a|aa)+$"


def passes(check, text):
    task = Task("t", b"p", checks=read_checks(check, "here"), responses=[Response("m", text.encode())])
    run_checks(task)
    return task.responses[0].passes_checks


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        ({"type": "json"}, [' {"a": 1}\n', "null"], ["", "NaN", '```json\n{"a": 1}\n```']),
        ({"type": "json_schema", "schema": SCHEMA}, ['{"n": "aa"}'], ['{"n": "b"}', "{}", "n"]),
        ({"type": "json_fields", "fields": {"a.0.b": 1}}, ['{"a": [{"b": 1.0}]}'], ['{"a": [{"b": true}]}', "[]"]),
        ({"type": "equals", "value": "Yes"}, [" Yes\n"], ["yes", "Yes."]),
        ({"type": "equals", "value": 42}, ["42"], ["42.0"]),
        ({"type": "contains", "value": "paris", "ignore_case": True}, ["In PARIS."], ["Lyon"]),
        ({"type": "regex", "pattern": r"\b(\d{4})-(\d{2})\b"}, ["on 2026-10"], ["26-10"]),
        ({"type": "number", "value": 3.14, "tolerance": 0.01}, ["2 ways give 3.15."], ["3.14 or 3.2", "pi", "-3.14"]),
        ({"type": "number", "value": 1284.5}, ["Total: $1,284.50"], ["-$1,284.50", "284.5"]),
        ({"type": "number", "value": 0.5}, ["It is .5", "5e-1", "from 0-0.5"], ["5", "x = −0.5"]),
    ],
    ids=lambda value: value["type"] if isinstance(value, dict) else "",
)
def test_each_check_passes_and_fails(check, good, bad):
    assert [passes(check, text) for text in good + bad] == [True] * len(good) + [False] * len(bad)


@pytest.mark.parametrize(
    ("check", "message"),
    [
        pytest.param({"type": "regex", "pattern": SLOW}, "took over", id="slow-regex"),
        pytest.param({"type": "json_schema", "schema": {"pattern": SLOW}}, "took over", id="slow-schema"),
        pytest.param({"type": "regex", "pattern": "((a{1000}){1000}){1000}"}, "repeats too often", id="huge-regex"),
        pytest.param({"type": "regex", "pattern": "("}, "not a regular expression", id="broken-regex"),
        pytest.param({"type": "json_schema", "schema": {"type": "strnig"}}, "not valid", id="broken-schema"),
        pytest.param({"type": "json_schema", "schema": {"$ref": "#"}}, "never ends", id="endless-schema"),
        pytest.param({"type": "contains", "vaule": "x"}, "Did you mean value", id="misspelt"),
        pytest.param("contains Paris", "must be JSON", id="prose"),
    ],
)
def test_a_check_that_cannot_run_is_an_error_and_not_a_failure(check, message):
    with pytest.raises(GbError, match=message):
        passes(check, '"' + "a" * 60 + '!"' if "schema" in check else "a" * 60 + "!")


def test_a_schema_fetches_nothing(fake):
    fetched = []
    fake.routes["/schema"] = fetched.append
    with pytest.raises(GbError, match="leads outside"):
        passes({"type": "json_schema", "schema": {"$ref": f"{fake.url}/schema"}}, "{}")
    assert not fetched
