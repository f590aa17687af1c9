"""What the memory can be asked to do."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from gb_orchestration.memory.times import first_moment

MAX_TEXT_CHARS = 2**20

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT_CHARS)]
Moment = Annotated[str, BeforeValidator(first_moment)]
ChunkSize = Annotated[int, Field(ge=32, le=100_000)]


class Strict(BaseModel):
    """A record that refuses keys which it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class AnchorEntity(Strict):
    """The entity that a series is about."""

    name: Text
    type: Text | None = None


class Anchor(Strict):
    """What a series belongs to: an entity, or the text that it came with."""

    entity: AnchorEntity | None = None
    artifact: Literal[True] | None = None
    role: str | None = None
    window: tuple[Moment, Moment] | None = None

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if bool(self.entity) == bool(self.artifact):
            raise ValueError('an anchor needs either an entity or "artifact": true')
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

    series: list[SeriesInput] = Field(min_length=1)


class Remembered(Strict):
    """A text to remember. Its dates are read from `reference_time`, which is by default the present."""

    text: Text
    kind: Literal["knowledge", "episode"] = "knowledge"
    reference_time: Moment | None = None
    web_search: bool = False
    timeseries: Timeseries | None = None
