"""`remember`: from a text to dated facts, web searches and series."""

import functools
from collections import Counter

from gb_orchestration.memory.asking import Asker, all_of
from gb_orchestration.memory.chunks import CHUNK_TOKENS, split
from gb_orchestration.memory.dataset import Dataset, Entity, Json, Series
from gb_orchestration.memory.replies import Extraction, parse, prose
from gb_orchestration.memory.requests import Remembered, SeriesInput
from gb_orchestration.memory.resolving import Addition, add, resolve
from gb_orchestration.memory.timeline import spells
from gb_orchestration.memory.times import stamp

SEARCHED_ENTITIES = 3


async def remember(dataset: Dataset, asker: Asker, item: Remembered, now: str, chunk_size: int | None = None) -> Json:
    """Add a text to a dataset, and say what was stored. After a failure the dataset must not be kept."""
    when, size = item.reference_time or now, chunk_size or CHUNK_TOKENS
    superseded = {spell.id for spell in spells(dataset.reports) if spell.expired_at}
    artifact_id = dataset.add_artifact(item.text)
    reply: Json = {"kind": item.kind, "artifact_id": artifact_id, "valid_at": when, "created_at": stamp()}
    if len(split(item.text, size)) == 1:
        additions = [add(dataset, await _extract(asker, artifact_id, item.text, when), artifact_id, when)]
    else:
        additions, reply["chunks"] = await _add_chunks(dataset, asker, item.text, when, size)
    await resolve(dataset, asker, additions)
    if item.web_search:
        reply["web_searches"] = await _search(dataset, asker, additions, artifact_id, now)
    if item.timeseries:
        reply["series"] = [_add_series(dataset, series, artifact_id) for series in item.timeseries.series]
        asker.trajectory.tool("store", "store_timeseries", {}, reply["series"])
    reply |= _stored(dataset, additions)
    reply["invalidated_edges"] = [
        spell.id for spell in spells(dataset.reports) if spell.expired_at and spell.id not in superseded
    ]
    outcome = {name: reply[name] for name in ("edges", "invalidated_edges")}
    asker.trajectory.tool("store", "store_artifact", {"artifact_id": artifact_id}, outcome)
    return reply


async def _extract(asker: Asker, artifact_id: int, text: str, when: str) -> Extraction:
    material = {"reference_time": when, "text": text}
    found, _ = await asker.ask("extract_graph", str(artifact_id), material, functools.partial(parse, Extraction))
    return found


async def _add_chunks(
    dataset: Dataset, asker: Asker, text: str, when: str, size: int
) -> tuple[list[Addition], list[Json]]:
    chunks = split(text, size)
    ids = [dataset.add_artifact(chunk.text) for chunk in chunks]
    places = [{name: value for name, value in vars(chunk).items() if name != "text"} for chunk in chunks]
    asker.trajectory.tool("chunk", "chunk_text", {"chunk_size": size}, places)
    found: dict[int, Extraction] = {}
    summaries: dict[int, str] = {}

    async def extract(index: int) -> None:
        found[index] = await _extract(asker, ids[index], chunks[index].text, when)

    async def summarize(index: int) -> None:
        summaries[index], _ = await asker.ask("summarize_chunk", str(ids[index]), {"text": chunks[index].text}, prose)

    await all_of(work(index) for work in (extract, summarize) for index in range(len(chunks)))
    additions = [add(dataset, found[index], ids[index], when) for index in range(len(chunks))]
    model = asker.models.profiles["summarize_chunk"].model
    return additions, [
        {
            "artifact_id": addition.artifact_id,
            "index": index,
            **places[index],
            "entities": len(addition.entities),
            "edges": len(addition.reports),
            "summary": {
                "artifact_id": dataset.add_artifact(summaries[index]),
                "text": summaries[index],
                "model": model,
            },
        }
        for index, addition in enumerate(additions)
    ]


async def _search(dataset: Dataset, asker: Asker, additions: list[Addition], parent_id: int, now: str) -> list[Json]:
    """Search for news of the entities that have the most facts, and remember it."""
    facts = Counter(one for added in additions for report in added.reports for one in report.fact[::2])
    named = {entity.id: entity for added in additions for entity in added.entities}
    chosen = sorted(named.values(), key=lambda entity: -facts[entity.id])[:SEARCHED_ENTITIES]
    asker.trajectory.tool("web_search", "select_web_search_entities", {}, [entity.name for entity in chosen])

    async def look_up(entity: Entity) -> tuple[Json, str]:
        material = {"today": now[:10], "name": entity.name, "type": entity.type, "description": entity.description}
        news, searches = await asker.ask("web_search", f"entity{entity.id}", material, prose)
        entry = {"entity": entity.name, "entity_type": entity.type, "parent_artifact_id": parent_id}
        return entry | {
            "query": "; ".join(search["query"] for search in searches) or entity.name,
            "searches": len(searches),
            "sources": [source for search in searches for source in search["sources"]],
        }, news

    results = await all_of(map(look_up, chosen))
    # What a model writes without using its search tool is not news, and is not kept.
    kept = [(entry, news, dataset.add_artifact(news)) for entry, news in results if entry["searches"]]
    found = await all_of(_extract(asker, artifact_id, news, now) for _, news, artifact_id in kept)
    added = [add(dataset, one, artifact_id, now) for one, (_, _, artifact_id) in zip(found, kept, strict=True)]
    await resolve(dataset, asker, added)
    for (entry, _, artifact_id), addition in zip(kept, added, strict=True):
        entry.update(artifact_id=artifact_id, **_stored(dataset, [addition]))
    return [entry for entry, _ in results]


def _stored(dataset: Dataset, additions: list[Addition]) -> Json:
    reports = {report.id for addition in additions for report in addition.reports}
    touched = [spell for spell in spells(dataset.reports) if any(one.id in reports for one in spell.reports)]
    entities = {entity.id: vars(entity) for addition in additions for entity in addition.entities}
    return {"entities": list(entities.values()), "edges": [dataset.edge(spell) for spell in touched]}


def _add_series(dataset: Dataset, given: SeriesInput, artifact_id: int) -> Json:
    series = next((one for one in dataset.series if (one.key, one.field) == (given.key, given.field)), None)
    if series is None:
        dataset.series.append(series := Series(len(dataset.series) + 1, given.key, given.field, {}, []))
    series.points = dict(sorted((series.points | dict(given.points)).items()))
    known = len(dataset.entities)
    ids = [dataset.entity(one.name, one.type).id for anchor in given.anchors if (one := anchor.entity)]
    anchors: list[Json] = [{"type": "entity", "id": one, **({"created": True} if one > known else {})} for one in ids]
    if not ids or len(ids) < len(given.anchors):
        anchors.append({"type": "artifact", "id": artifact_id})
    series.anchors += [anchor for anchor in anchors if anchor not in series.anchors]
    named = {"id": series.id, "key": series.key, "field": series.field}
    return named | {"point_count": len(series.points), "stats": series.stats(), "anchors": anchors}
