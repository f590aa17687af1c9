"""Printing: results to stdout and notes to stderr, with users' text kept as text."""

import re
import sys
from collections.abc import Iterable, Sequence

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_PIPE_WIDTH = 400


def plain(value: object) -> str:
    """Text whose control characters are spelt out, so that it cannot drive the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], "" if value is None else str(value))


def say(text: str = "") -> None:
    """Print a result."""
    print(plain(text))


def note(text: str) -> None:
    """Print a remark or an error."""
    print(plain(text), file=sys.stderr)


def print_json(value: object) -> None:
    """Print JSON. Dataclasses become objects."""
    import orjson

    print(orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY).decode())


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print a table. None is an empty cell."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        table.add_column(Text(plain(header)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    if title:
        console.print(Text(f"\n{plain(title)}", style="bold"))
    console.print(table)
