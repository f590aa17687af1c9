"""Judging a case in code. To add a check, add its key to `Case` and its function to `_CHECKS`."""

import math
from collections.abc import Iterator

from gb_orchestration.knowledge.cases import Case, ExpectedSeries
from gb_orchestration.knowledge.edge_checks import NO_GRAPH, check_edges, check_no_edges, comparable, is_named
from gb_orchestration.knowledge.observations import Check, Graph, Observed, Series, Stored

ANSWER_SHOWN = 300


def run_checks(case: Case, observed: Observed) -> list[Check]:
    """Every expectation of the case, with how it came out."""
    return [check for checks in _CHECKS for check in checks(case, observed)]


def _check_answers(case: Case, observed: Observed) -> Iterator[Check]:
    for question, answer in zip(case.questions, observed.answers, strict=True):
        said = comparable(answer)
        found = f'the answer was "{answer[:ANSWER_SHOWN]}{"…" * (len(answer) > ANSWER_SHOWN)}"'
        wishes = [(choices, True) for choices in question.expect_contains]
        for choices, wanted in wishes + [([text], False) for text in question.expect_not_contains]:
            passed = any(comparable(choice) in said for choice in choices) == wanted
            mention = " or ".join(f'"{choice}"' for choice in choices)
            expected = f'the answer to "{question.query}" {"" if wanted else "not "}to mention {mention}'
            yield Check(expected, passed, "" if passed else found)


def _check_chunks(case: Case, observed: Observed) -> Iterator[Check]:
    if not (least := case.expect_min_chunks):
        return
    expected = f"at least {least} chunks that cover the text"
    if all(stored.chunks is None for stored in observed.stored):
        yield Check(expected, None, "the memory does not report its chunks")
        return
    chunks = [chunk for stored in observed.stored for chunk in stored.chunks or ()]
    faults = [f"there were {len(chunks)}"] if len(chunks) < least else []
    for item, stored in zip(case.remember, observed.stored, strict=True):
        faults += _chunk_faults(item.text.encode(), stored, case.chunk_size or stored.chunk_size)
    yield Check(expected, not faults, ", ".join(faults[:3]))
    enough = math.ceil(least / 2)
    expected = f"facts from at least {enough} chunks, and none from the whole text"
    origins = {edge.artifact_id for edge in observed.graph.edges} if observed.graph else {None}
    if origins == {None}:
        yield Check(expected, None, "the memory's facts have no artifact_id" if observed.graph else NO_GRAPH)
    elif any(stored.chunks and stored.artifact_id in origins - {None} for stored in observed.stored):
        yield Check(expected, False, "a fact is linked to the whole text")
    else:
        count = len({chunk.artifact_id for chunk in chunks} & origins - {None})
        yield Check(expected, count >= enough, "" if count >= enough else f"the facts came from {count}")


def _chunk_faults(text: bytes, stored: Stored, size: int | None) -> Iterator[str]:
    covered = 0
    for place, chunk in enumerate(stored.chunks or ()):
        if chunk.index != place:
            yield f"chunk {place} is numbered {chunk.index}"
        if size and chunk.tokens > size:
            yield f"chunk {place} has {chunk.tokens} tokens where {size} are allowed"
        if text[covered : chunk.start_offset].strip():
            yield f"bytes {covered} to {chunk.start_offset} are in no chunk"
        covered = max(covered, chunk.end_offset)
    if stored.chunks and covered < len(text):
        yield f"bytes {covered} to {len(text)} are in no chunk"


def _check_web_searches(case: Case, observed: Observed) -> Iterator[Check]:
    if not (least := case.expect_web_searches):
        return
    expected = f"{least} or more stored web searches, each with a query, a parent text and entities"
    if all(stored.web_searches is None for stored in observed.stored):
        yield Check(expected, None, "the memory does not report its searches")
        return
    kept = [one for stored in observed.stored for one in stored.web_searches or () if one.artifact_id is not None]
    not_parents = {None, *(one.artifact_id for one in kept)}
    whole = sum(bool(one.query and one.entities and one.parent_artifact_id not in not_parents) for one in kept)
    yield Check(expected, whole >= least, "" if whole >= least else f"{len(kept)} were stored, {whole} of them whole")


def _check_series(case: Case, observed: Observed) -> Iterator[Check]:
    told = [series for stored in observed.stored for series in stored.series or ()]
    for wanted in case.expect_series:
        title = f"series {wanted.key} ({wanted.field})"
        ends = {name: value for name, value in (("first", wanted.first), ("last", wanted.last)) if value is not None}
        expected = f"{title} with {_figures(wanted.points, ends)}"
        versions = [series for series in told if (series.key, series.field) == (wanted.key, wanted.field)]
        if all(stored.series is None for stored in observed.stored):
            yield Check(expected, None, "the memory does not report its series")
        elif not versions:
            others = ", ".join(f"{series.key} ({series.field})" for series in told)
            yield Check(expected, False, f"stored only {others}" if told else "no series was stored")
        else:
            found = versions[-1].point_count, {name: versions[-1].stats.get(name) for name in ends}
            passed = found == (wanted.points, ends)
            yield Check(expected, passed, "" if passed else f"it has {_figures(*found)}")
            yield from _check_anchors(title, wanted, versions, observed.graph)


def _figures(points: int, ends: dict[str, object] | dict[str, float]) -> str:
    return ", ".join([f"{points} points", *(f"{name} {value}" for name, value in ends.items())])


def _check_anchors(title: str, wanted: ExpectedSeries, versions: list[Series], graph: Graph | None) -> Iterator[Check]:
    anchors = [anchor for series in versions for anchor in series.anchors]
    if wanted.anchor_artifact:
        passed = any(anchor.type == "artifact" for anchor in anchors)
        yield Check(f"{title} to belong to its text", passed, "" if passed else "it belongs to no text")
    if not wanted.anchor_entity:
        return
    expected = f"{title} to belong to {wanted.anchor_entity[0]}"
    if graph is None:
        yield Check(expected, None, NO_GRAPH)
        return
    names = {entity.id: entity.name for entity in graph.entities}
    owners = [(names.get(anchor.id, "an unknown entity"), anchor) for anchor in anchors if anchor.type == "entity"]
    right = [anchor for name, anchor in owners if is_named(name, wanted.anchor_entity)]
    if not right:
        yield Check(expected, False, f"it belongs to {', '.join(name for name, _ in owners) or 'no entity'}")
    elif any(anchor.created for anchor in right):
        yield Check(expected, False, "extraction missed that entity, which was only made to hold the series")
    else:
        yield Check(expected, True)


def _check_places(case: Case, observed: Observed) -> Iterator[Check]:
    for place in case.expect_geo:
        yield Check(f"a location for {place.get('entity')}", None, "none of the targets stores locations")


_CHECKS = (
    check_edges,
    check_no_edges,
    _check_answers,
    _check_chunks,
    _check_web_searches,
    _check_series,
    _check_places,
)
