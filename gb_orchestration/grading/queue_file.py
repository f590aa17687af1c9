"""The queue as a table to fill in with a spreadsheet."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from gb_orchestration.errors import GbError
from gb_orchestration.files.headers import is_blank
from gb_orchestration.files.tables import read_table
from gb_orchestration.files.writing import WRITTEN_SUFFIXES, check_writable, write_table
from gb_orchestration.grading.content import content_of
from gb_orchestration.grading.labelling import read_label_file
from gb_orchestration.grading.queue import task_texts
from gb_orchestration.grading.run import GradingRun
from gb_orchestration.grading.verdict_files import CODE, VerdictSource
from gb_orchestration.store.database import Database
from gb_orchestration.store.labels import read_labels

# Excel spills a cell of over 32,767 UTF-16 units into the rows below it.
_CELL_UNITS = 32_000
CUT = "\n[Cut to fit a spreadsheet's cell. The labelling page shows all of it.]"


def check_replaceable(database: Database, run: GradingRun, path: Path, labeller: str) -> None:
    """Refuse to write over preferences that someone has filled in and that are not stored under their name."""
    check_writable(path, WRITTEN_SUFFIXES)
    if not (path.exists() and path.stat().st_size):
        return
    with suppress(GbError):
        table = read_table(path, (CODE, "preference"))
        column = table.find("preference")
        if not column or all(is_blank(row[column]) for row in table.rows):
            return
        filled = read_label_file(database, run, VerdictSource(path), None if table.find("labeller") else labeller)
        stored = read_labels(database)
        if all(values.items() <= stored.get(name, {}).items() for name, values in filled.values.items()):
            return
    raise GbError(f"{path} may hold labels that are not stored. Load it with `gb label`, or choose another name.")


def write_queue(path: Path, run: GradingRun, rows: Sequence[int], labeller: str | None) -> None:
    """Write the pairs with no model or verdict.

    The sides are the run's own. If they were shuffled, a copy with only `task_id` and `preference` would be misread.
    """
    snapshot, content = run.snapshot, content_of(run.snapshot)
    fit = _fitted if path.suffix.lower() in (".csv", ".tsv") else str
    records = []
    for row in rows:
        task = snapshot.tasks[snapshot.pair_task[row]]
        a, b = (snapshot.responses[one].text for one in snapshot.pairs[row])
        texts = task_texts(task) | {"a.response": a, "b.response": b}
        record = {"task_id": task.id, **{name: fit(text) for name, text in texts.items()}, "preference": ""}
        records.append(record | {CODE: content.code(row)} | ({"labeller": labeller} if labeller else {}))
    frame = pd.DataFrame(records)
    write_table(frame.drop(columns=[name for name in ("criteria", "reference") if not any(frame[name])]), path)


def _fitted(text: str) -> str:
    units = text.encode("utf-16-le")
    return text if len(units) <= 2 * _CELL_UNITS else units[: 2 * _CELL_UNITS].decode("utf-16-le", "ignore") + CUT
