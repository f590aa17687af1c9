"""The checks of stored facts."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from gb_orchestration.knowledge.cases import Case, ExpectedEdge
from gb_orchestration.knowledge.observations import Check, Edge, Observed
from gb_orchestration.memory.dataset import name_key
from gb_orchestration.memory.times import first_moment, shown

EDGES_SHOWN = 5
NO_GRAPH = "the memory offers no graph"


def check_edges(case: Case, observed: Observed) -> Iterator[Check]:
    """`expect_edges`: some edge matches. As in Gligabao, it must be live unless the case says when it held."""
    for wanted in case.expect_edges:
        if "ended" not in wanted.model_fields_set and not (wanted.invalid_at or wanted.at or wanted.superseded):
            wanted = wanted.model_copy(update={"ended": False})
        if observed.graph is None:
            yield Check(_described(wanted), None, NO_GRAPH)
        elif any(_matches(wanted, edge) for edge in observed.graph.edges):
            yield Check(_described(wanted), True)
        else:
            yield Check(_described(wanted), False, _nearest(wanted, observed.graph.edges))


def check_no_edges(case: Case, observed: Observed) -> Iterator[Check]:
    """`expect_no_edges`: no edge matches."""
    for unwanted in case.expect_no_edges:
        expected = f"no fact {_described(unwanted)}"
        if observed.graph is None:
            yield Check(expected, None, NO_GRAPH)
        elif found := [edge for edge in observed.graph.edges if _matches(unwanted, edge)]:
            yield Check(expected, False, f"stored {_listed(found)}")
        else:
            yield Check(expected, True)


def comparable(text: str) -> str:
    """Text without the differences of case, spacing and Unicode spelling that a reader would not see."""
    return name_key(unicodedata.normalize("NFKC", text).replace("’", "'"))


def is_named(name: str, aliases: Sequence[str]) -> bool:
    """Whether a name is one of these."""
    return comparable(name) in map(comparable, aliases)


def _matches(wanted: ExpectedEdge, edge: Edge) -> bool:
    return (
        _joins(wanted, edge)
        and (not wanted.relation or any(_words(one) in _words(edge.relation) for one in wanted.relation))
        and (edge.valid_at or "").startswith(wanted.valid_at or "")
        and (edge.invalid_at or "").startswith(wanted.invalid_at or "")
        and (not wanted.at or _holds(edge, first_moment(wanted.at)))
        and wanted.ended in (None, bool(edge.invalid_at))
        and wanted.superseded in (None, bool(edge.invalid_at and edge.expired_at))
    )


def _joins(wanted: ExpectedEdge, edge: Edge) -> bool:
    return is_named(edge.source, wanted.source) and is_named(edge.target, wanted.target)


def _words(relation: str) -> str:
    """With a space before each word, so that `work` is found in `works_at` and not in `network`."""
    return " " + re.sub(r"[\W_]+", " ", comparable(relation)).strip()


def _holds(edge: Edge, moment: str) -> bool:
    return (edge.valid_at or "") <= moment and (not edge.invalid_at or moment < edge.invalid_at)


def _described(wanted: ExpectedEdge) -> str:
    terms = [f"as {' or '.join(wanted.relation)}"] if wanted.relation else []
    dates = (("from", wanted.valid_at), ("ended", wanted.invalid_at), ("true at", wanted.at))
    terms += [f"{word} {shown(date)}" for word, date in dates if date]
    if wanted.ended is not None and not wanted.invalid_at:
        terms.append("ended" if wanted.ended else "live")
    if wanted.superseded is not None:
        terms.append("superseded" if wanted.superseded else "not superseded")
    return f"{wanted.source[0]} → {wanted.target[0]}" + (f" ({', '.join(terms)})" if terms else "")


def _nearest(wanted: ExpectedEdge, edges: list[Edge]) -> str:
    if between := [edge for edge in edges if _joins(wanted, edge)]:
        return f"stored {_listed(between)}"
    for names in (wanted.source, wanted.target):
        if near := [edge for edge in edges if is_named(edge.source, names) or is_named(edge.target, names)]:
            return f"it was not stored, only {_listed(near)}"
    return "nothing was stored about either"


def _listed(edges: list[Edge]) -> str:
    more = f" and {len(edges) - EDGES_SHOWN} more" if len(edges) > EDGES_SHOWN else ""
    return ", ".join(f"{edge.fact} ({edge.dates})" for edge in edges[:EDGES_SHOWN]) + more
