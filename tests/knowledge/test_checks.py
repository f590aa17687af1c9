"""Every check passes on a sound memory, and fails on one that is broken in its way."""

import copy

import pytest

from gb_orchestration.knowledge.cases import Case
from gb_orchestration.knowledge.checks import run_checks
from gb_orchestration.knowledge.observations import Graph, Observed, Stored

CASE = {
    "name": "everything",
    "remember": [
        {"text": "a" * 30, "web_search": True, "timeseries": {"series": [{"key": "k", "points": [["2024", 1]]}]}}
    ],
    "query": "Where?",
    "expect_contains": [["Acme Inc", "ACME"]],
    "expect_not_contains": ["Globex"],
    "expect_edges": [
        {"source": "ann", "target": ["Acme", "Acme Inc"], "relation": "work", "valid_at": "2024-03"},
        {"source": "Ann", "target": "Acme Inc", "invalid_at": "5 June 2021", "superseded": True},
    ],
    "expect_no_edges": [{"source": "Ann", "target": "Acme Inc", "at": "2022"}],
    "expect_min_chunks": 3,
    "expect_web_searches": 1,
    "expect_series": [
        {"key": "k", "points": 2, "first": 1, "last": 2, "anchor_entity": "Ann", "anchor_artifact": True}
    ],
}
JOB = {"source": "Ann", "target": "Acme Inc", "relation": "works_at"}
SOUND = {
    "answer": "At acme.",
    "edges": [
        JOB | {"valid_at": "2020-01-01", "invalid_at": "2021-06-05T09:00:00Z", "expired_at": "2025", "artifact_id": 2},
        JOB | {"valid_at": "2024-03-31T23:59:59Z", "artifact_id": 3},
    ],
    "chunks": [
        {"artifact_id": n + 2, "index": n, "tokens": 9, "start_offset": 10 * n, "end_offset": 10 * n + 10}
        for n in range(3)
    ],
    "web_searches": [{"query": "Ann", "artifact_id": 9, "parent_artifact_id": 1, "entities": ["Ann"]}],
    "series": [
        {
            "key": "k",
            "point_count": 2,
            "stats": {"first": 1.0, "last": 2.0},
            "anchors": [{"type": "entity", "id": 1}, {"type": "artifact", "id": 1}],
        }
    ],
}


def problems(path=None, value=None):
    memory = holder = copy.deepcopy(SOUND)
    if path:
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        for step in steps:
            holder = holder[step]
        holder[last] = value
    graph = Graph(entities=[{"id": 1, "name": "Ann"}, {"id": 2, "name": "Bo"}], edges=memory["edges"])
    observed = Observed([Stored(artifact_id=1, chunk_size=10, **memory)], [memory["answer"]], graph)
    return " ".join(check.problem for check in run_checks(Case(**CASE), observed) if not check.passed)


def test_a_sound_memory_passes():
    assert problems() == ""


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("answer", "No idea.", 'to mention "Acme Inc" or "ACME"; the answer was "No idea."'),
        ("answer", "Acme and GLOBEX", 'not to mention "Globex"; the answer was "Acme and GLOBEX"'),
        ("edges", [], "Expected ann → Acme (as work, from 2024-03, live); nothing was stored about either"),
        ("edges.1.target", "Acme Incubator", "(as work, from 2024-03, live); stored Ann works_at Acme Inc (from 2020"),
        ("edges.1.relation", "networks_with", "Ann networks_with Acme Inc"),
        ("edges.1.relation", None, "Ann → Acme Inc (from 2024-03-31"),
        ("edges.1.valid_at", "2024-04-01", "Acme Inc (from 2024-04-01, live)"),
        ("edges.1.invalid_at", "2024-05-01", "ended 2024-05-01"),
        ("edges.0.invalid_at", "2021-06-06", "Expected Ann → Acme Inc (ended 2021-06-05, superseded)"),
        ("edges.0.expired_at", None, "Expected Ann → Acme Inc (ended 2021-06-05, superseded)"),
        ("edges.0.invalid_at", None, "no fact Ann → Acme Inc (true at 2022); stored Ann works_at Acme Inc (from 2020"),
        ("chunks", [], "at least 3 chunks that cover the text; there were 0"),
        ("chunks.1.start_offset", 12, "bytes 10 to 12 are in no chunk"),
        ("chunks.2.end_offset", 29, "bytes 29 to 30 are in no chunk"),
        ("chunks.1.tokens", 11, "chunk 1 has 11 tokens where 10 are allowed"),
        ("chunks.0.index", 1, "chunk 0 is numbered 1"),
        ("edges.1.artifact_id", 1, "a fact is linked to the whole text"),
        ("edges.1.artifact_id", 2, "the facts came from 1"),
        ("web_searches.0.artifact_id", None, "0 were stored"),
        ("web_searches.0.query", "", "1 were stored, 0 of them whole"),
        ("web_searches.0.entities", [], "1 were stored, 0 of them whole"),
        ("web_searches.0.parent_artifact_id", 9, "1 were stored, 0 of them whole"),
        ("series", [], "no series was stored"),
        ("series.0.field", "close", "stored only k (close)"),
        ("series.0.point_count", 1, "it has 1 points, first 1.0, last 2.0"),
        ("series.0.stats.last", 2.01, "last 2.01"),
        ("series.0.anchors.0.id", 2, "to belong to Ann; it belongs to Bo"),
        ("series.0.anchors.0.created", True, "extraction missed that entity"),
        ("series.0.anchors.1.type", "edge", "it belongs to no text"),
    ],
)
def test_a_broken_memory_fails_with_what_was_expected_and_found(path, value, message):
    assert message in problems(path, value)
