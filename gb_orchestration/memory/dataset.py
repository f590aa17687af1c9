"""One dataset of the memory: its entities, its reports of facts and its series, and their form on the wire."""

from dataclasses import dataclass, field
from typing import Any

from gb_orchestration.memory.timeline import Report, Spell, spells

Json = dict[str, Any]


@dataclass
class Entity:
    """A person, place or thing. One name is one entity, whatever its case."""

    id: int
    name: str
    type: str
    description: str = ""


@dataclass
class Series:
    """Values by time, and the entities or texts that they belong to."""

    id: int
    key: str
    field: str
    points: dict[str, float]
    anchors: list[Json]

    def stats(self) -> Json:
        """The series in a few figures."""
        times, values = list(self.points), list(self.points.values())
        ends = {"first_ts": times[0], "last_ts": times[-1], "first": values[0], "last": values[-1]}
        return {"count": len(values), **ends, "min": min(values), "max": max(values)}


@dataclass
class Dataset:
    """Everything remembered under one name. Ids count from 1, in the order of each list."""

    entities: list[Entity] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)
    artifacts: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._by_name = {name_key(entity.name): entity for entity in self.entities}

    def entity(self, name: str, kind: str | None = None, description: str = "") -> Entity:
        """The entity of this name, added if it is new."""
        if name_key(name) not in self._by_name:
            self.entities.append(Entity(len(self.entities) + 1, name, kind or "thing", description))
            self._by_name[name_key(name)] = self.entities[-1]
        return self._by_name[name_key(name)]

    def add_artifact(self, text: str) -> int:
        """Keep a text, and return its id."""
        self.artifacts.append(text)
        return len(self.artifacts)

    def edge(self, spell: Spell) -> Json:
        """A spell as an edge of the graph. Times that are not set are left out."""
        first = self.reports[spell.id - 1]
        times = {"valid_at": spell.valid_at, "invalid_at": spell.invalid_at, "expired_at": spell.expired_at}
        return {
            "id": spell.id,
            "source_id": first.source_id,
            "target_id": first.target_id,
            "source": self.entities[first.source_id - 1].name,
            "target": self.entities[first.target_id - 1].name,
            "relation": first.relation,
            "description": " ".join(list(dict.fromkeys(report.description for report in spell.reports))[-5:]),
            "artifact_id": first.artifact_id,
            "created_at": first.created_at,
            **{name: moment for name, moment in times.items() if moment},
        }

    def edges(self) -> list[Json]:
        """Every edge, the closed ones too."""
        return [self.edge(spell) for spell in spells(self.reports)]

    def graph(self) -> Json:
        """The entities and edges."""
        return {"entities": [vars(entity) for entity in self.entities], "edges": self.edges()}


def name_key(name: str) -> str:
    """A name without its case and spacing."""
    return " ".join(name.casefold().split())
