"""Adding extracted facts to a dataset: duplicates are merged, and contradicted facts are closed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gb_orchestration.memory.asking import Asker, all_of
from gb_orchestration.memory.dataset import Dataset, Entity, Json
from gb_orchestration.memory.replies import Extraction, Pair, Resolution, parse
from gb_orchestration.memory.timeline import Report, Spell, contradict, correct, place_vague_dates, spells
from gb_orchestration.memory.times import first_moment, last_moment, stamp
from gb_orchestration.models.questions import InvalidAnswer

MOST_CANDIDATES = 200


@dataclass(frozen=True)
class Addition:
    """What one text brought, and the stored spells that its facts may bear on."""

    artifact_id: int
    entities: list[Entity]
    reports: list[Report]
    candidates: dict[int, Spell]


def add(dataset: Dataset, found: Extraction, artifact_id: int, reported_at: str) -> Addition:
    """Store a text's entities and facts, still unresolved."""
    stored = spells(dataset.reports)
    entities = [dataset.entity(one.name, one.type, one.description) for one in found.entities]
    reports = []
    for edge in found.edges:
        source, target = dataset.entity(edge.source), dataset.entity(edge.target)
        entities += [source, target]
        report = Report(
            len(dataset.reports) + 1,
            source.id,
            re.sub(r"\W+", "_", edge.relation.casefold()),
            target.id,
            edge.description or f"{source.name} {edge.relation} {target.name}.",
            reported_at,
            edge.valid_at and first_moment(edge.valid_at),
            edge.invalid_at and first_moment(edge.invalid_at),
            artifact_id,
            stamp(),
            start_within=_within(edge.valid_at, reported_at),
            end_within=_within(edge.invalid_at, reported_at),
        )
        dataset.reports.append(report)
        reports.append(report)
    return Addition(artifact_id, list({one.id: one for one in entities}.values()), reports, _near(stored, reports))


async def resolve(dataset: Dataset, asker: Asker, additions: Sequence[Addition]) -> None:
    """Compare each addition with what came before it. The comparisons run at once, and take effect in order."""
    doubtful = [addition for addition in additions if addition.candidates]
    resolutions = await all_of(_compare(dataset, asker, addition) for addition in doubtful)
    for addition, resolution in zip(doubtful, resolutions, strict=True):
        endings = [pair for pair in resolution.contradictions if _only_ends(addition, pair)]
        for pair in (*resolution.duplicates, *endings):
            new, same = addition.reports[pair.new], addition.candidates[pair.existing].reports
            new.source_id, new.relation, new.target_id = same[0].fact
            contradict([new], [dataset.reports[rival - 1] for report in same for rival in report.rivals])
        for pair in resolution.contradictions:
            contradict([addition.reports[pair.new]], addition.candidates[pair.existing].reports)
        for pair in resolution.corrections:
            correct(addition.reports[pair.new], addition.candidates[pair.existing].reports)
    place_vague_dates(dataset.reports)


def _within(written: str | None, reported_at: str) -> tuple[str, str] | None:
    """The first and last moments that a date could mean. One in the present day, month or year has come already."""
    if written is None:
        return None
    return first_moment(written), reported_at if reported_at.startswith(written) else last_moment(written)


def _only_ends(addition: Addition, pair: Pair) -> bool:
    """Whether one of the two only tells of the other's end, as "left Acme" does. Models call that a contradiction."""
    new, old = addition.reports[pair.new], addition.candidates[pair.existing].reports[0]
    return (new.source_id, new.target_id) == (old.source_id, old.target_id) and None in (new.start, old.start)


def _near(stored: list[Spell], reports: list[Report]) -> dict[int, Spell]:
    """The spells that share an entity with the reports. Those with the same subject come first, then the newest."""
    subjects = {report.source_id for report in reports}
    touched = subjects | {report.target_id for report in reports}
    near = [
        spell
        for spell in reversed(stored)
        if not (first := spell.reports[0]).withdrawn_at and touched & {first.source_id, first.target_id}
    ]
    near.sort(key=lambda spell: spell.reports[0].source_id not in subjects)
    return {spell.id: spell for spell in sorted(near[:MOST_CANDIDATES], key=lambda spell: spell.id)}


async def _compare(dataset: Dataset, asker: Asker, addition: Addition) -> Resolution:
    def read(reply: str) -> Resolution:
        resolution = parse(Resolution, reply)
        for pair in (*resolution.duplicates, *resolution.contradictions, *resolution.corrections):
            if not 0 <= pair.new < len(addition.reports) or pair.existing not in addition.candidates:
                raise InvalidAnswer(f"the reply pairs {pair.new} with {pair.existing}, which are not the ids given")
        return resolution

    new = [dataset.edge(Spell([report], report.stated_end)) for report in addition.reports]
    material = {
        "new_facts": [as_fact(edge) | {"id": index} for index, edge in enumerate(new)],
        "existing_facts": [as_fact(dataset.edge(spell)) for spell in addition.candidates.values()],
    }
    resolution, _ = await asker.ask("resolve_edges", str(addition.artifact_id), material, read)
    return resolution


def as_fact(edge: Json) -> Json:
    """An edge as a model sees it. It has no wall-clock time, so a resumed run asks the same and reuses the reply."""
    shown = ("id", "source", "relation", "target", "description", "valid_at", "invalid_at")
    return {name: edge[name] for name in shown if name in edge}
