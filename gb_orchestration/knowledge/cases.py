"""A case: texts to remember, questions to ask, and what must hold."""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from gb_orchestration.files.hashing import sha256_json
from gb_orchestration.memory.requests import ChunkSize, Remembered, Strict, Text
from gb_orchestration.memory.times import period


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


AnyOf = Annotated[list[Text], BeforeValidator(_listed), Field(min_length=1)]
Period = Annotated[str, BeforeValidator(period)]


class ExpectedEdge(Strict):
    """A fact between two entities. Each date is matched as precisely as it is written."""

    source: AnyOf
    target: AnyOf
    relation: AnyOf | None = None
    valid_at: Period | None = None
    invalid_at: Period | None = None
    at: Period | None = None
    ended: bool | None = None
    superseded: bool | None = None

    @model_validator(mode="after")
    def _can_exist(self) -> Self:
        if self.ended is False and (self.invalid_at or self.superseded):
            raise ValueError("a fact that has invalid_at or is superseded has ended. Set ended to true")
        return self


class ExpectedSeries(Strict):
    """A stored series."""

    key: Text
    field: Text = "value"
    points: int = Field(ge=0)
    first: float | None = None
    last: float | None = None
    anchor_entity: AnyOf | None = None
    anchor_artifact: bool = False


class Question(Strict):
    """A question, and what its answer must and must not mention."""

    query: Text
    expect_contains: list[AnyOf] = Field(default_factory=list)
    expect_not_contains: list[Text] = Field(default_factory=list)


class Case(Strict):
    """One ingestion and its checks. Gligabao's cases have the same keys."""

    name: Text
    description: str | None = None
    remember: list[Remembered] = Field(min_length=1)
    chunk_size: ChunkSize = None
    models: dict[str, Text] = Field(default_factory=dict)
    reasoning: dict[str, Text] = Field(default_factory=dict)
    query: Text | None = None
    expect_contains: list[AnyOf] = Field(default_factory=list)
    expect_not_contains: list[Text] = Field(default_factory=list)
    queries: list[Question] = Field(default_factory=list)
    expect_edges: list[ExpectedEdge] = Field(default_factory=list)
    expect_no_edges: list[ExpectedEdge] = Field(default_factory=list)
    expect_min_chunks: int = Field(default=0, ge=0)
    expect_web_searches: int = Field(default=0, ge=0)
    expect_series: list[ExpectedSeries] = Field(default_factory=list)
    expect_geo: list[dict[str, Any]] = Field(default_factory=list)

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if (self.expect_contains or self.expect_not_contains) and not self.query:
            raise ValueError("an answer is checked, but nothing is asked. Add a query")
        for question in self.queries:
            if not (question.expect_contains or question.expect_not_contains):
                raise ValueError("one of the queries checks nothing. Give it expect_contains or expect_not_contains")
        if self.expect_web_searches and not self.searches_the_web:
            raise ValueError('expect_web_searches needs a text with "web_search": true')
        if self.expect_series and not any(item.timeseries for item in self.remember):
            raise ValueError("expect_series needs a text with timeseries")
        if not (self.queries or any(value for name, value in self if name.startswith("expect_"))):
            raise ValueError("the case checks nothing. Add expect_edges, expect_contains or another check")
        return self

    @property
    def questions(self) -> list[Question]:
        """`query` and `queries` together."""
        if not self.query:
            return self.queries
        checks = {"expect_contains": self.expect_contains, "expect_not_contains": self.expect_not_contains}
        return [Question.model_validate({"query": self.query, **checks}), *self.queries]

    @property
    def searches_the_web(self) -> bool:
        """Whether any text asks for a web search."""
        return any(item.web_search for item in self.remember)


class EvalCase(Strict):
    """A case and the eval that it belongs to."""

    eval: str
    case: Case

    @property
    def title(self) -> str:
        """Such as basic/job_change."""
        return f"{self.eval}/{self.case.name}"

    def content(self) -> dict[str, Any]:
        """The JSON that gives this case back."""
        return self.model_dump(mode="json", exclude_unset=True)

    @cached_property
    def sha256(self) -> str:
        """What results are compared by, so that an edited case is another case."""
        return sha256_json(self.content())
