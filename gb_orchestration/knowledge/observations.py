"""What a memory shows of itself, as the checks read it. Any other field is ignored."""

from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator

from gb_orchestration.errors import GbError
from gb_orchestration.files.documents import validate
from gb_orchestration.memory.asking import CallFailed
from gb_orchestration.memory.times import first_moment, shown

M = TypeVar("M", bound=BaseModel)
Id = int | str
_Time = Annotated[str | None, BeforeValidator(lambda written: first_moment(written) if written else None)]


class Edge(BaseModel):
    """A stored fact. It has ended if it has `invalid_at`, and was superseded if it also has `expired_at`."""

    source: str
    target: str
    relation: Annotated[str, BeforeValidator(lambda written: written or "")] = ""
    valid_at: _Time = None
    invalid_at: _Time = None
    expired_at: _Time = None
    artifact_id: Id | None = None

    @property
    def fact(self) -> str:
        """Such as Alice works_at Acme."""
        return f"{self.source} {self.relation or '→'} {self.target}"

    @property
    def dates(self) -> str:
        """Such as from 2023-01-01, live."""
        end = f"ended {shown(self.invalid_at)}" if self.invalid_at else "live"
        return f"from {shown(self.valid_at)}, {end}{', superseded' if self.expired_at else ''}"


class Entity(BaseModel):
    """A stored entity."""

    id: Id | None = None
    name: str


class Graph(BaseModel):
    """All that is stored."""

    entities: list[Entity] = []
    edges: list[Edge]


class Chunk(BaseModel):
    """A part of a text that was split."""

    artifact_id: Id | None = None
    index: int
    tokens: int = 0
    start_offset: int
    end_offset: int


class WebSearch(BaseModel):
    """A search, which was stored if it has `artifact_id`."""

    query: str = ""
    artifact_id: Id | None = None
    parent_artifact_id: Id | None = None
    entities: list[Any] | None = None
    error: str | None = None


class Anchor(BaseModel):
    """What a series belongs to. `created` marks an entity that no text had named."""

    type: str
    id: Id | None = None
    created: bool = False


class Series(BaseModel):
    """A series as it stands after a text."""

    key: str
    field: str = "value"
    point_count: int
    stats: dict[str, Any] = {}
    anchors: list[Anchor] = []


class Stored(BaseModel):
    """The reply to `remember`. A list is None if the memory does not report on such things."""

    artifact_id: Id | None = None
    chunk_size: int | None = None
    chunks: list[Chunk] | None = None
    web_searches: list[WebSearch] | None = None
    series: list[Series] | None = None


@dataclass
class Observed:
    """A reply for each text, an answer for each question, and the graph if the memory offers one."""

    stored: list[Stored] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    graph: Graph | None = None


@dataclass(frozen=True)
class Check:
    """One expectation. `passed` is None if it could not be checked. `found` says what there was instead, or why not."""

    expected: str
    passed: bool | None
    found: str = ""

    @property
    def problem(self) -> str:
        """What was expected and what was stored, in one line."""
        return f"Expected {self.expected}; {self.found}."


def read_reply(model: type[M], reply: object, source: str) -> M:
    """A memory's reply as `model`. One that cannot be read is no result."""
    try:
        return validate(model, reply, source)
    except GbError as error:
        raise CallFailed(str(error)) from None
