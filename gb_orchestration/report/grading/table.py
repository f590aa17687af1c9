"""A table that the terminal, Markdown and the page all show. A cell's second line is its detail."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gb_orchestration.report.wording import MISSING


@dataclass(frozen=True)
class Table:
    """Rows of text under headers, with a note on how to read them."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    @property
    def records(self) -> list[dict[str, str]]:
        """The rows by header."""
        return [dict(zip(self.headers, row, strict=True)) for row in self.rows]

    def stacked(self, *headers: str) -> "Table":
        """The table with these columns one above the other, in the place of the first, to fit a terminal."""
        groups = [
            headers if header == headers[0] else (header,) for header in self.headers if header not in headers[1:]
        ]
        rows = [["\n".join(record[header] for header in group) for group in groups] for record in self.records]
        return Table(self.title, ["\n".join(group) for group in groups], rows, self.note)


def table(title: str, rows: Iterable[dict[str, str]], note: str = "") -> Table:
    """A table from rows by header. A column with no figure in it is left out."""
    rows = list(rows)
    headers = list(dict.fromkeys(header for row in rows for header in row))
    headers = [header for header in headers if any(row.get(header, MISSING) != MISSING for row in rows)]
    cells = [[row.get(header, MISSING) for header in headers] for row in rows]
    return Table(title, [header.strip() for header in headers], cells, note)
