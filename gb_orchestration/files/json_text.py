"""Strict JSON parsing that can name the line of any value."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.limits import MAX_NESTING
from gb_orchestration.files.values import TOO_DEEP, excerpt, flaw

_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|[\[\]{}]|[^\s,\[\]{}"]+')
_GAP = re.compile(r"[\s,:]*")


class _RepeatedKey(Exception):
    pass


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise _RepeatedKey
    return mapping


def _integer(digits: str) -> int | str:
    """Databases and Parquet stop at 64 bits, so a longer number is kept as its digits."""
    return number if len(digits) <= 20 and -(2**63) <= (number := int(digits)) < 2**63 else digits


# orjson would drop a repeated key and round a long integer, both silently.
_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_int=_integer)


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    """The value in `text`, which starts at `first_line` of the file."""
    try:
        value = _DECODER.decode(text)
        if not flaw(value):
            return value
    except json.JSONDecodeError as error:
        raise GbError(
            f"{path}, line {first_line + error.lineno - 1}: this is not valid JSON "
            f"({error.msg.removesuffix(' at')} at column {error.colno}). {_mend(error, path)}"
        ) from None
    except (_RepeatedKey, RecursionError):
        pass
    position, problem = _first_problem(text)
    line = first_line + text.count("\n", 0, position)
    raise GbError(f"{path}, line {line}: {problem}")


def _mend(error: json.JSONDecodeError, path: Path) -> str:
    if not error.doc.strip():
        return "The file is empty; save or export it again."
    if path.suffix.lower() != ".json":
        return "Each line must be one whole JSON object; name the file .json if it is a single list."
    if error.msg == "Extra data":
        return "If the file has one object to a line, name it .jsonl."
    return "Check the quotes, commas and brackets there; JSON allows no comments and no trailing commas."


def _first_problem(text: str) -> tuple[int, str]:
    """Find what the parser refused without saying where."""
    open_keys: list[set[str]] = []
    for token in _TOKEN.finditer(text):
        problem = None
        if token[0] in ("[", "{"):
            open_keys.append(set())
            problem = TOO_DEEP if len(open_keys) > MAX_NESTING else None
        elif token[0] in ("]", "}"):
            open_keys.pop()
        else:
            value = _DECODER.decode(token[1] or token[0])
            problem = flaw(value)
            if token[2]:
                if value in open_keys[-1]:
                    problem = f"the key {excerpt(value)} appears twice. Keep one."
                open_keys[-1].add(value)
        if problem:
            return token.start(), problem
    return 0, TOO_DEEP


def item_lines(text: str, key: str | None) -> Iterator[int]:
    """The line of each item in valid JSON's top-level list, or in the list under its top-level `key`."""
    start = len(text) - len(text.lstrip())
    if key is not None:
        members = _members(text, start)
        start = next(at for (_, name), (at, _) in zip(members, members, strict=True) if name == key)
    line, counted = 1, 0
    for position, _ in _members(text, start):
        line += text.count("\n", counted, position)
        counted = position
        yield line


def _members(text: str, start: int) -> Iterator[tuple[int, Any]]:
    """Each key and value directly inside the bracket at `start`, with its position."""
    position = start + 1
    while (gap := _GAP.match(text, position)) and text[gap.end()] not in "]}":
        value, position = _DECODER.raw_decode(text, gap.end())
        yield gap.end(), value
