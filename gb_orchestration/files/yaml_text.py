"""YAML read as JSON values, without YAML 1.1's guesses about what a word means."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from gb_orchestration.errors import GbError
from gb_orchestration.files.limits import MAX_NESTING, MAX_YAML_VALUES
from gb_orchestration.files.values import TOO_DEEP, excerpt, flaw

_TAG = "tag:yaml.org,2002:"
_PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"0|-?[1-9][0-9]{0,17}",
    "float": r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+|(\.[0-9]+)?[eE][-+]?[0-9]{1,2})",
    "merge": r"<<",
}


class _Loader(yaml.CSafeLoader):
    """Types only what JSON would. The rest stays text, which pydantic converts where a field asks for it."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(_TAG + kind, re.compile(rf"(?:{pattern})\Z")) for kind, pattern in _PLAIN_SCALARS.items()]
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Keep keys as they were written, so that `1:` is "1", as in JSON."""
        self.flatten_mapping(node)
        return {key.value: self.construct_object(value, deep) for key, value in node.value}


class _Collection:
    """A list or mapping that is still being read."""

    def __init__(self, event: yaml.CollectionStartEvent, values_before: int) -> None:
        self.anchor = event.anchor
        self.is_mapping = isinstance(event, yaml.MappingStartEvent)
        self.values_before = values_before
        self.children = 0
        self.height = 1
        self.keys: set[str] = set()

    def add(self, event: yaml.Event) -> str | None:
        """Take one more child, and say what is wrong with it as a key."""
        self.children += 1
        if not self.is_mapping or self.children % 2 == 0:
            return None
        if not isinstance(event, yaml.ScalarEvent):
            return "a key must be plain text. Put text that starts with { or [ in quotes."
        if event.value in self.keys:
            return f"the key {excerpt(event.value)} appears twice. Keep one."
        self.keys.add(event.value)
        return None


def parse_yaml(text: str, path: Path) -> Any:
    """The one document in `text`; None if it is empty."""
    try:
        _check_events(text, path)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        # The library's own message quotes the line, which may hold a key.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        raise GbError(
            f"{path}, line {line}: this is not valid YAML ({error.problem}{context}). "
            "Indent with spaces, and put text that holds a colon or starts with a symbol in quotes."
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise GbError(f"{path}, line {line}: YAML allows no control characters. Remove it.") from None


def _check_events(text: str, path: Path) -> None:
    """Check keys and limits before anything is built: deep nesting would overflow the C loader's stack."""
    stack: list[_Collection] = []
    anchors: dict[str | None, tuple[int, int]] = {}  # how many values each stands for, and how deep they go
    values = 0
    for event in yaml.parse(text, _Loader):
        problem, height = None, 0
        if isinstance(event, yaml.NodeEvent) and stack:
            problem = stack[-1].add(event)
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Collection(event, values))
            anchors[event.anchor] = (1, MAX_NESTING + 1)  # an alias inside its own anchor never ends
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            done = stack.pop()
            height = done.height
            anchors[done.anchor] = (values - done.values_before, height)
        elif isinstance(event, yaml.ScalarEvent):
            problem = problem or flaw(event.value)
            anchors[event.anchor] = (1 + len(event.value) // 100, 0)  # long text weighs more
            values += anchors[event.anchor][0]
        elif isinstance(event, yaml.AliasEvent):
            size, height = anchors.get(event.anchor, (1, 0))
            values += size
        if stack:
            stack[-1].height = max(stack[-1].height, height + 1)
        if getattr(event, "tag", None) not in (None, _TAG + "str"):
            problem = "YAML tags are not read. Remove the tag, or put text that starts with ! in quotes."
        if len(stack) + height > MAX_NESTING:
            problem = TOO_DEEP
        if values > MAX_YAML_VALUES:
            problem = f"the file expands to more than {MAX_YAML_VALUES:,} values. Use fewer aliases, or split it."
        if problem:
            raise GbError(f"{path}, line {event.start_mark.line + 1 if event.start_mark else 1}: {problem}")
