"""Reading the stages' replies. Another spelling of the same meaning is accepted, and a missing meaning is not."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from gb_orchestration.files.values import as_text, flaw
from gb_orchestration.memory.requests import Text
from gb_orchestration.memory.times import period
from gb_orchestration.models.questions import InvalidAnswer

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")

_NO_DATE = re.compile(r"(?i)|null|none|n/a|unknown|unspecified|present|ongoing|current|(0000|9999)\b.*")


def _period(written: Any) -> str | None:
    text = as_text(written).strip()
    if _NO_DATE.fullmatch(text):
        return None
    for spelling in ("%B %Y", "%b %Y"):
        with suppress(ValueError):
            return f"{datetime.strptime(text, spelling):%Y-%m}"
    return period(re.sub(r"(?i)(-(00|xx|\?\?))+$", "", text))


def _joined(written: Any) -> Any:
    return ", ".join(map(as_text, written)) if isinstance(written, list) else written


_Period = Annotated[str | None, BeforeValidator(_period)]
_Words = Annotated[str, BeforeValidator(lambda written: as_text(written).strip())]
_List = Annotated[list[T], BeforeValidator(lambda written: [] if written is None else written)]


class _Reply(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class FoundEntity(_Reply):
    """An entity in a text."""

    name: Text
    type: _Words = ""
    description: _Words = ""

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, written: Any) -> Any:
        return {"name": written} if isinstance(written, str) else written


class FoundEdge(_Reply):
    """A fact in a text. Its dates are as precise as the model wrote them."""

    source: Text
    target: _Words
    relation: Text
    description: _Words = ""
    valid_at: _Period = None
    invalid_at: _Period = None


class Extraction(_Reply):
    """The reply of `extract_graph`."""

    entities: _List[FoundEntity] = []
    edges: _List[FoundEdge]

    @model_validator(mode="after")
    def _join_entities(self) -> Self:
        # A remark about one entity, with no target, is no edge, and must not cost the text its other facts.
        self.edges = [edge for edge in self.edges if edge.target]
        names = {_words(entity.name): entity.name for entity in self.entities}
        people = [entity.name for entity in self.entities if entity.type.casefold() == "person"]
        listed = set(names.values())
        for edge in self.edges:
            if edge.source not in listed:
                bearers = {name for name in people if set() < set(_words(edge.source)) < set(_words(name))}
                edge.source = names.get(_words(edge.source)) or (bearers.pop() if len(bearers) == 1 else edge.source)
            if edge.target not in listed:
                edge.target = names.get(_words(edge.target), edge.target)
        return self


def _words(name: str) -> tuple[str, ...]:
    """The same for `Corvid Labs` and `corvid_labs`."""
    return tuple(name.casefold().replace("_", " ").split())


class Pair(_Reply):
    """A new fact and a stored one."""

    new: int
    existing: int


class Resolution(_Reply):
    """The reply of `resolve_edges`."""

    duplicates: _List[Pair] = []
    contradictions: _List[Pair] = []
    corrections: _List[Pair] = []

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("it has none of duplicates, contradictions and corrections")
        return self


class Answer(_Reply):
    """The reply of `query`. `edges` is only its evidence, so a slip there does not lose the answer."""

    answer: Annotated[Text, BeforeValidator(_joined)]
    edges: Any = None

    def cites(self, edge_id: int) -> bool:
        """Whether the answer rests on this edge."""
        return isinstance(self.edges, list) and str(edge_id) in map(str, self.edges)


def parse(model: type[M], reply: str) -> M:
    """The first JSON object that fits, in a reply that may also have thinking, prose or a code fence."""
    problems = []
    for value in _objects(reply if reply.lstrip().startswith(("{", "`")) else _after_thinking(reply)):
        if problem := flaw(value):
            raise InvalidAnswer(problem)
        try:
            return model.model_validate(value)
        except ValidationError as error:
            first = error.errors()[0]
            problems.append(f"the reply's {'.'.join(map(str, first['loc'])) or 'JSON'} is wrong: {first['msg']}")
    raise InvalidAnswer(problems[0] if problems else "the reply holds no whole JSON object")


def prose(reply: str) -> str:
    """A reply that has some text."""
    if not (text := _after_thinking(reply).strip()):
        raise InvalidAnswer("the reply is empty")
    return text


def _after_thinking(reply: str) -> str:
    """Some chat templates open the tag themselves, so only its end is in the reply."""
    return reply.split("</think>", 1)[-1]


def _objects(text: str) -> Iterator[Any]:
    """The outermost objects. Nothing is taken from within a broken one, where a part could pass for the whole."""
    decoder, end = json.JSONDecoder(strict=False), 0
    for opening in re.finditer(r'\{\s*"', text):
        if opening.start() >= end:
            try:
                value, end = decoder.raw_decode(text, opening.start())
            except (ValueError, RecursionError):
                return
            yield value
