"""`query`: retrieve the facts that bear on a question, and answer from them."""

import functools
import math
import re
from collections import Counter, defaultdict

from gb_orchestration.memory.asking import Asker
from gb_orchestration.memory.dataset import Dataset, Json
from gb_orchestration.memory.replies import Answer, parse
from gb_orchestration.memory.resolving import as_fact
from gb_orchestration.memory.timeline import spells

MOST_FACTS = 60
NOTHING_KNOWN = "Nothing has been remembered that could answer this."
_SEARCHED = ("source", "relation", "target", "description")
_ENDS = ("source_id", "target_id")


async def query(dataset: Dataset, asker: Asker, question: str, now: str) -> Json:
    """The answer, and the edges and entities that it rests on."""
    standing = spells(report for report in dataset.reports if not report.withdrawn_at)
    edges = retrieve(list(map(dataset.edge, standing)), question)
    asker.trajectory.tool("retrieve", "retrieve_graph", {"query": question}, [edge["id"] for edge in edges])
    answer = Answer(answer=NOTHING_KNOWN)
    if edges or dataset.series:
        material: Json = {"current_time": now, "facts": list(map(as_fact, edges))}
        if dataset.series:
            series = dataset.series[-MOST_FACTS:]
            material["series"] = [{"key": one.key, "field": one.field, **one.stats()} for one in series]
        read = functools.partial(parse, Answer)
        answer, _ = await asker.ask("query", "answer", material | {"question": question}, read)
    used = [edge for edge in edges if answer.cites(edge["id"])]
    ids = sorted({edge[end] for edge in used for end in _ENDS})
    entities = [vars(dataset.entities[one - 1]) for one in ids]
    return {"answer": answer.answer, "evidence": {"entities": entities, "edges": used}}


def retrieve(edges: list[Json], question: str) -> list[Json]:
    """The edges that share the rarest words with the question, and their neighbours, in the order stored."""
    asked = _words(question)
    shared = [asked & _words(" ".join(edge[part] for part in _SEARCHED)) for edge in edges]
    counts = Counter(word for words in shared for word in words)
    scores = [math.fsum(math.log(1 + len(edges) / counts[word]) for word in words) for words in shared]
    best: dict[int, float] = defaultdict(float)
    for edge, score in zip(edges, scores, strict=True):
        for end in _ENDS:
            best[edge[end]] = max(best[edge[end]], score)
    # An edge gains from the best edge at either end, which brings in the next step of a question with two.
    ranked = sorted(zip(edges, scores, strict=True), key=lambda one: -one[1] - max(best[one[0][end]] for end in _ENDS))
    return sorted((edge for edge, _ in ranked[:MOST_FACTS]), key=lambda edge: edge["id"])


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", text.casefold())}
