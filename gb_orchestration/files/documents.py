"""Reading JSON, YAML and plain text, and checking it against a pydantic model."""

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gb_orchestration.errors import GbError
from gb_orchestration.files.json_text import parse_json
from gb_orchestration.files.limits import MAX_DOCUMENT_BYTES
from gb_orchestration.files.text import open_text
from gb_orchestration.files.values import excerpt, flaw

M = TypeVar("M", bound=BaseModel)

DOCUMENT_SUFFIXES = (".json", ".yaml", ".yml")
_PROBLEMS_SHOWN = 5


def read_text(path: Path) -> str:
    """A UTF-8 file's text, with no byte-order mark and with every line ending as LF."""
    with open_text(path, limit=MAX_DOCUMENT_BYTES) as file:
        text = file.read()
    if problem := flaw(text):
        line = text.count("\n", 0, max(text.find("\0"), 0)) + 1
        raise GbError(f"{path}, line {line}: {problem}")
    return text


def read_document(path: Path) -> Any:
    """The JSON values in a JSON or YAML file. An empty YAML file is None."""
    suffix = path.suffix.lower()
    if suffix not in DOCUMENT_SUFFIXES:
        raise GbError(f"{path} must be JSON or YAML. Use a file ending in {', '.join(DOCUMENT_SUFFIXES)}.")
    if suffix == ".json":
        return parse_json(read_text(path), path)
    from gb_orchestration.files.yaml_text import parse_yaml

    return parse_yaml(read_text(path), path)


def read_model(path: Path, model: type[M]) -> M:
    """A JSON or YAML file as `model`. An empty YAML file sets no field."""
    data = read_document(path)
    return validate(model, {} if data is None else data, str(path))


def validate(model: type[M], data: Any, source: str) -> M:
    """`data` as `model`, or one error naming `source` and each field. Values are not echoed: one may be a key."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key comes first, since it explains the missing one.
        details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    problems = list(dict.fromkeys(_describe(model, detail) for detail in details[:_PROBLEMS_SHOWN]))
    if len(details) > _PROBLEMS_SHOWN:
        problems.append(f"There are {len(details) - _PROBLEMS_SHOWN} more problems.")
    raise GbError(f"{source}: {' '.join(problems)}")


def _describe(model: type[BaseModel], detail: ErrorDetails) -> str:
    field = ".".join(str(part) if str(part).isprintable() else excerpt(part) for part in detail["loc"])
    kind = detail["type"]
    if kind == "extra_forbidden":
        known = _keys_beside(model, detail["loc"])
        if nearest := difflib.get_close_matches(str(detail["loc"][-1]).lower(), known, n=1):
            return f"{field} is not a known field. Did you mean {nearest[0]}?"
        return f"{field} is not a known field. Remove it" + (f", or use one of: {', '.join(known)}." if known else ".")
    if kind == "missing":
        return f"{field} is missing. Add it."
    message = detail["msg"].removeprefix("Value error, ")
    if kind in ("model_type", "dict_type", "model_attributes_type"):
        message = "Input should be a mapping of keys to values"
    elif kind == "string_type" and isinstance(detail["input"], int | float):
        message = "Input should be text. Put it in quotes"
    return (f"{field}: " if field else "") + message + ("" if message.endswith((".", "?")) else ".")


def _keys_beside(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    """The valid keys of the model that holds `location`. Steps that name no field are indexes, keys or union tags."""
    holders = list(_models_in(model))
    for step in location[:-1]:
        fields = [keys[step] for holder in holders if step in (keys := _fields(holder))]
        if fields:
            holders = [inner for annotation in fields for inner in _models_in(annotation)]
    holders = [holder for holder in holders if location[-1] not in _fields(holder)]
    return list(dict.fromkeys(str(key) for holder in holders for key in _fields(holder)))


def _fields(model: type[BaseModel]) -> dict[int | str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if annotation.__pydantic_root_model__:
            yield from _models_in(annotation.model_fields["root"].annotation)
        else:
            yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
