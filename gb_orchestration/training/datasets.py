"""Reading a training dataset in any of its four shapes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.hashing import sha256_file
from gb_orchestration.files.headers import is_blank, name_key
from gb_orchestration.files.json_text import parse_json
from gb_orchestration.files.tables import Table, read_table
from gb_orchestration.files.text import check_file
from gb_orchestration.files.values import as_text
from gb_orchestration.store.database import Database
from gb_orchestration.store.training import Example, save_examples

PAIRS = (("instruction", "output"), ("prompt", "completion"), ("question", "answer"))
FIELDS = (*(name for pair in PAIRS for name in pair), "input", "messages", "system")
SHAPES = "instruction and output (and optionally input), prompt and completion, question and answer, or messages"


def keep_dataset(database: Database, path: Path) -> tuple[str, list[Example]]:
    """Read a file and store its examples. Returns its SHA-256 and the examples."""
    check_file(path)
    sha256 = sha256_file(path)
    examples = examples_in(read_table(path, FIELDS))
    if sha256_file(path) != sha256:
        raise GbError(f"{path} changed while it was being read. Try again when it is written.")
    save_examples(database, sha256, examples)
    return sha256, examples


def examples_in(table: Table) -> list[Example]:
    """Each row as a question and its reference. A row that is neither is refused, never skipped."""
    if not table.rows:
        raise GbError(f"{table.path} holds no examples. Write one to a line, with {SHAPES}.")
    columns = {name: column for name in FIELDS if (column := table.find(name))}
    examples = []
    for index, row in enumerate(table.rows):
        try:
            fields = {name: row[column] for name, column in columns.items() if not is_blank(row[column])}
            examples.append(_example(fields, table.path))
        except ValueError as problem:
            raise GbError(f"{table.where(index)}: {problem}") from None
    return examples


def _example(fields: Mapping[str, Any], path: Path) -> Example:
    if "messages" in fields:
        return _single_turn(fields["messages"], path)
    for asked, answered in PAIRS:
        if asked in fields and answered in fields:
            question, reference = fields[asked], fields[answered]
            if isinstance(question, list) and isinstance(reference, list):  # TRL's conversational prompt and completion
                return _single_turn(question + reference, path)
            parts = [question, fields["input"]] if "input" in fields else [question]
            return Example("\n\n".join(map(as_text, parts)), as_text(reference), as_text(fields.get("system")))
    for pair in PAIRS:
        for given, lacking in (pair, pair[::-1]):
            if given in fields:
                raise ValueError(
                    f"the row has {given}, but its {lacking} is missing or empty. Add it, or drop the row."
                )
    raise ValueError(f"the row has no question. Give it {SHAPES}.")


def _single_turn(messages: Any, path: Path) -> Example:
    if isinstance(messages, str):  # a spreadsheet's cell
        try:
            messages = parse_json(messages, path)
        except GbError:
            messages = None
    turn = messages if isinstance(messages, list) and all(isinstance(one, dict) for one in messages) else []
    roles = [name_key(as_text(one.get("role"))) for one in turn]
    if roles[-2:] == ["user", "assistant"] and roles[:-2] in ([], ["system"], ["developer"]):
        *system, question, reference = map(_content, roles, turn)
        return Example(question, reference, "".join(system))
    raise ValueError(
        "messages must be a single turn: an optional system message, a user message and an assistant message, "
        "each with role and content. Split a longer conversation into rows."
    )


def _content(role: str, message: Mapping[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, list):
        texts = [part.get("text") if isinstance(part, dict) else None for part in content]
        content = "".join(map(str, texts)) if all(isinstance(text, str) for text in texts) else None
    if not isinstance(content, str) or (is_blank(content) and role in ("user", "assistant")):
        raise ValueError(f"the {role} message has no text, or more than text. Mend it, or drop the row.")
    return content
