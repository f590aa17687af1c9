"""Reading tables from JSON and JSON Lines."""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.headers import Records, check_cells, check_names, is_blank, name_key
from gb_orchestration.files.json_text import item_lines, parse_json
from gb_orchestration.files.text import open_text


def read_json_lines(path: Path) -> Records:
    """The records of a file with one object to a line."""
    with open_text(path) as file:
        # Joining files leaves each one's byte-order mark at the start of a line.
        texts = ((line, text.lstrip("\ufeff").rstrip()) for line, text in enumerate(file, 1))
        return _records(path, ((line, parse_json(text, path, line)) for line, text in texts if text))


def read_json(path: Path) -> Records:
    """The records of a list of objects, or of an object that holds one such list."""
    with open_text(path) as file:
        text = file.read()
    items = parse_json(text, path)
    key = None
    if not isinstance(items, list):
        key = _list_key(path, items)
        items = items[key]
    return _records(path, zip(item_lines(text, key), items, strict=True))


def _list_key(path: Path, document: Any) -> str:
    members: dict[str, Any] = document if isinstance(document, dict) else {}
    lists = [key for key, value in members.items() if isinstance(value, list)]
    keys = [key for key in lists if any(isinstance(item, dict) for item in members[key])]
    keys = keys or [key for key in lists if not members[key]]
    if len(keys) != 1:
        found = f"several lists of objects, {keys}" if keys else "no list of objects"
        raise GbError(f'{path} holds {found}. Write the rows as one list: [{{"column": "value"}}, ...].')
    return keys[0]


def _records(path: Path, items: Iterable[tuple[int, Any]]) -> Records:
    records = Records([], [], [])
    shapes: dict[tuple[str, ...], list[str]] = {}  # rows share their keys' strings, which saves much memory
    for line, item in items:
        if not isinstance(item, dict):
            raise GbError(f'{path}, line {line}: a row must be an object. Write it as {{"column": "value"}}.')
        if all(map(is_blank, item.values())):
            continue
        shape = tuple(item)
        if shape not in shapes:
            shapes[shape] = [sys.intern(key.strip()) for key in shape]
            check_names(shapes[shape], f"{path}, line {line}")
        records.rows.append(dict(zip(shapes[shape], item.values(), strict=True)))
        records.lines.append(line)
    spellings = _first_spellings(list(shapes.values()))
    records.columns = list(dict.fromkeys(spellings.values()))
    check_cells(path, len(records.columns) * len(records.rows))
    if len(shapes) > 1:
        empty = dict.fromkeys(records.columns)
        for position, row in enumerate(records.rows):
            records.rows[position] = empty | {spellings[name]: value for name, value in row.items()}
    return records


def _first_spellings(shapes: list[list[str]]) -> dict[str, str]:
    """Each key's column. "Response" in one row and "response" in another are one column, unless a row has both."""
    distinct = {key for names in shapes for key, count in Counter(map(name_key, names)).items() if count > 1}
    first: dict[str, str] = {}
    return {
        name: name if name_key(name) in distinct else first.setdefault(name_key(name), name)
        for names in shapes
        for name in names
    }
