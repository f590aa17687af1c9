"""The queue as a table to fill in with a spreadsheet."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gb_orchestration.errors import GbError
from gb_orchestration.files.headers import is_blank
from gb_orchestration.files.tables import read_table
from gb_orchestration.files.values import as_text
from gb_orchestration.files.writing import WRITTEN_SUFFIXES, check_writable, write_table
from gb_orchestration.grading.content import content_of
from gb_orchestration.grading.labels import HumanLabels
from gb_orchestration.grading.queue import task_texts
from gb_orchestration.grading.run import GradingRun
from gb_orchestration.grading.verdict_files import CODE

# Excel spills a cell of over 32,767 UTF-16 units into the rows below it.
_CELL_UNITS = 32_000
CUT = "\n[Cut to fit a spreadsheet's cell. The labelling page shows all of it.]"


def check_replaceable(path: Path, run: GradingRun, labels: HumanLabels) -> None:
    """Refuse to write over preferences that someone has filled in and that are not stored."""
    check_writable(path, WRITTEN_SUFFIXES)
    if not (path.exists() and path.stat().st_size):
        return
    refusal = GbError(f"{path} may hold labels that are not stored. Load it with `gb label`, or choose another name.")
    try:
        table = read_table(path, (CODE, "preference"))
    except GbError:
        raise refusal from None
    code, preference = table.find(CODE), table.find("preference")
    for row in table.rows if preference else ():
        pair = code and content_of(run.snapshot).decode(as_text(row[code]))
        if not is_blank(row[preference or ""]) and not (pair and pair[0] in labels.win):
            raise refusal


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
