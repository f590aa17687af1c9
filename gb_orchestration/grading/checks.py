"""The kinds of check that run in code. To add one, add a class to `AnyCheck`."""

import functools
from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any, Literal

import orjson
import regex
from pydantic import BaseModel, ConfigDict, Field, field_validator

from gb_orchestration.errors import GbError
from gb_orchestration.files.values import as_text, excerpt
from gb_orchestration.grading.patterns import compiled, matches

_NUMBER = regex.compile(
    r"(?:(?<![\w)])[-−][$€£]?)?(?:\d{1,3}(?:,\d{3})++(?!\d)|\d++|(?<![\w.])(?=\.\d))(?:\.\d++)?(?:[eE][-+]?\d{1,3})?"
)
_ABSENT = object()


class Check(BaseModel):
    """A rule about a response's text."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @functools.cached_property
    def written(self) -> dict[str, Any]:
        """The check in one spelling, so that another order of its keys gives the same snapshot."""
        return self.model_dump(by_alias=True, exclude_defaults=True)

    def failure(self, text: str) -> str | None:
        """Why the text fails, or None if it passes."""
        raise NotImplementedError


class _OfJson(Check):
    def failure(self, text: str) -> str | None:
        try:
            value = orjson.loads(text)
        except orjson.JSONDecodeError:
            return "is not valid JSON"
        return self.value_failure(value)

    def value_failure(self, value: Any) -> str | None:
        return None


class Json(_OfJson):
    """The whole response is JSON."""

    type: Literal["json"]


class JsonSchema(_OfJson):
    """The response is JSON that fits a schema."""

    type: Literal["json_schema"]
    definition: dict[str, Any] = Field(alias="schema")

    @functools.cached_property
    def validator(self) -> Any:
        """A validator whose patterns time out and whose references never leave the schema."""
        import jsonschema
        import referencing

        def pattern(validator: Any, written: str, value: Any, _schema: Any) -> Iterator[Exception]:
            if validator.is_type(value, "string") and not matches(written, value):
                yield jsonschema.ValidationError(f"{excerpt(value)} does not match {excerpt(written)}")

        draft = jsonschema.validators.validator_for(self.definition, jsonschema.Draft202012Validator)
        # Left in, `$schema` would bring the stock validator back at each reference to the root.
        definition = {name: value for name, value in self.definition.items() if name != "$schema"}
        if any(word in orjson.dumps(definition) for word in (b'"patternProperties":', b'"$schema":')):
            raise ValueError("patternProperties and a nested $schema cannot be timed out. Use propertyNames")
        try:
            draft.check_schema(definition)
        except jsonschema.SchemaError as error:
            raise ValueError(f"the schema is not valid: {error.message}") from None
        timed = jsonschema.validators.extend(draft, {"pattern": pattern})  # type: ignore[no-untyped-call]
        return timed(definition, registry=referencing.Registry())

    def model_post_init(self, _context: Any) -> None:
        _ = self.validator

    def value_failure(self, value: Any) -> str | None:
        from referencing.exceptions import Unresolvable

        try:
            error = next(self.validator.iter_errors(value), None)
        except (Unresolvable, RecursionError):
            raise GbError("the schema has a $ref that leads outside it or never ends. Inline it.") from None
        return error and f"does not fit the schema at {error.json_path}: {error.message[:200]}"


class JsonFields(_OfJson):
    """The response is JSON with these values. A name such as `items.0.price` goes into objects and lists."""

    type: Literal["json_fields"]
    fields: dict[str, Any] = Field(min_length=1)

    def value_failure(self, value: Any) -> str | None:
        for path, expected in self.fields.items():
            found = _field(value, path)
            if found is _ABSENT:
                return f"has no field {path}"
            if not _same(found, expected):
                return f"has {path} = {orjson.dumps(found).decode()[:80]}, not {orjson.dumps(expected).decode()[:80]}"
        return None


class _OfText(Check):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    value: str = Field(min_length=1)
    ignore_case: bool = False

    def folded(self, text: str) -> str:
        return text.casefold() if self.ignore_case else text


class Equals(_OfText):
    """The response is this text, apart from white space around it."""

    type: Literal["equals"]

    def failure(self, text: str) -> str | None:
        return None if self.folded(text.strip()) == self.folded(self.value.strip()) else f"is not {excerpt(self.value)}"


class Contains(_OfText):
    """The response holds this text."""

    type: Literal["contains"]

    def failure(self, text: str) -> str | None:
        return None if self.folded(self.value) in self.folded(text) else f"does not contain {excerpt(self.value)}"


class Regex(Check):
    """The pattern is found somewhere in the response."""

    type: Literal["regex"]
    pattern: str = Field(min_length=1, max_length=10_000)

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        compiled(pattern)
        return pattern

    def failure(self, text: str) -> str | None:
        return None if matches(self.pattern, text) else f"does not match {excerpt(self.pattern)}"


class Number(Check):
    """The last number in the response is within `tolerance` of the value."""

    type: Literal["number"]
    value: float
    tolerance: float = Field(default=0.0, ge=0)

    def failure(self, text: str) -> str | None:
        numbers = _NUMBER.findall(text)
        if not numbers:
            return "holds no number"
        # Decimals, so that 3.15 is within 0.01 of 3.14.
        found = Decimal(regex.sub("[,$€£]", "", numbers[-1][:400]).replace("−", "-"))
        close = abs(found - Decimal(str(self.value))) <= Decimal(str(self.tolerance))
        return None if close else f"ends on the number {numbers[-1][:40]}, not {self.value:.15g}"


AnyCheck = Annotated[Json | JsonSchema | JsonFields | Equals | Contains | Regex | Number, Field(discriminator="type")]


def _field(value: Any, path: str) -> Any:
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in path.split("."):
        if isinstance(value, list):
            value = {as_text(index): item for index, item in enumerate(value)}
        if not isinstance(value, dict) or step not in value:
            return _ABSENT
        value = value[step]
    return value


def _same(found: Any, expected: Any) -> bool:
    """Equality in which 1 is 1.0 but not true."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return found.keys() == expected.keys() and all(_same(found[name], expected[name]) for name in found)
    if isinstance(found, list) and isinstance(expected, list):
        return len(found) == len(expected) and all(map(_same, found, expected))
    return bool(found == expected) and isinstance(found, bool) == isinstance(expected, bool)
