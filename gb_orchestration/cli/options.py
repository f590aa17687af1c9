"""Options that several commands share."""

from collections.abc import Iterable
from typing import Annotated

import typer

from gb_orchestration.errors import GbError

RunName = Annotated[str, typer.Argument(metavar="RUN", help="The run's name.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
MaxCost = Annotated[
    float | None,
    typer.Option(metavar="USD", help="The cap for each run and judge, over all resumes. By default $5."),
]
Columns = Annotated[
    list[str] | None, typer.Option("--column", metavar="FIELD=COLUMN", help="Read a field from another column.")
]


def assignments(option: str, written: Iterable[str] | None) -> list[tuple[str, str]]:
    """The two sides of each `NAME=VALUE`."""
    pairs = []
    for text in written or ():
        name, equals, value = text.partition("=")
        if not (equals and name.strip()):
            raise GbError(f"{option} takes NAME=VALUE, but got {text!r}.")
        pairs.append((name.strip(), value.strip()))
    return pairs
