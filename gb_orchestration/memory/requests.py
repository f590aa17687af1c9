"""What the memory can be asked to do."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from gb_orchestration.memory.times import first_moment

MAX_TEXT_CHARS = 2**20

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT_CHARS)]
Moment = Annotated[str, BeforeValidator(first_moment)]
ChunkSize = Annotated[Annotated[int, Field(ge=8)] | None, BeforeValidator(lambda size: size or None)]


class Strict(BaseModel):
    """A record that refuses keys which it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, data: Any) -> Any:
        """Gligabao reads null or "" under an optional key as if the key were left out."""
        if not isinstance(data, dict):
            return data
        optional = {name: field.default for name, field in cls.model_fields.items() if not field.is_required()}
        return {
            name: value
            for name, value in data.items()
            if name not in optional or value not in (None, "") or value is optional[name]
        }


class AnchorEntity(Strict):
    """The entity that a series is about."""

    name: Text
    type: Text | None = None


class AnchorEdge(Strict):
    """The fact that a series is about."""

    source: Text
    target: Text
    relation: Text | None = None


class Anchor(Strict):
    """What a series belongs to: an entity, a fact, or the text that it came with."""

    entity: AnchorEntity | None = None
    artifact: bool | None = None
    edge: AnchorEdge | None = None
    entity_id: int | None = None
    edge_id: int | None = None
    artifact_id: int | None = None
    on_unmatched: str | None = None
    role: str | None = None
    window: tuple[Moment, Moment] | None = None

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        named = (self.entity, self.artifact, self.edge, self.entity_id, self.edge_id, self.artifact_id)
        if sum(map(bool, named)) != 1:
            raise ValueError('an anchor needs just one of an entity, an edge, an id and "artifact": true')
        return self


class SeriesInput(Strict):
    """Points to store. With no anchors, they belong to the text."""

    key: Text
    field: Text = "value"
    name: str | None = None
    description: str | None = None
    unit: str | None = None
    frequency: str | None = None
    points: list[tuple[Moment, float]] = Field(min_length=1)
    anchors: list[Anchor] = []


class Timeseries(Strict):
    """The series that come with a text."""

    series: list[SeriesInput] = []
    fetch: dict[str, Any] | None = None
    observations: bool | None = None

    @model_validator(mode="after")
    def _has_series(self) -> Self:
        if not self.series and self.fetch is None:
            raise ValueError("it holds no series. Add one, or leave it out")
        return self


class Remembered(Strict):
    """A text to remember. Its dates are read from `reference_time`, which is by default the present."""

    text: Text
    kind: Literal["knowledge", "episode"] = "knowledge"
    reference_time: Moment | None = None
    web_search: bool = False
    timeseries: Timeseries | None = None

    @property
    def gligabao_only(self) -> str | None:
        """Why the built-in memory cannot take this text, if its series use what only Gligabao has."""
        if (given := self.timeseries) is None:
            return None
        anchors = [anchor for series in given.series for anchor in series.anchors]
        used = {
            "fetch": given.fetch is not None,
            "observations": given.observations,
            "anchors by edge or id": any(not (anchor.entity or anchor.artifact) for anchor in anchors),
            "on_unmatched": any(anchor.on_unmatched for anchor in anchors),
        }
        lacking = " or ".join(name for name, is_used in used.items() if is_used)
        return f"the built-in memory's series have no {lacking}. Use a Gligabao server" if lacking else None
