"""Results as pandas frames: the values of the assets, and the export."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gb_orchestration.files.values import as_text
from gb_orchestration.grading.answers import Answers, Status
from gb_orchestration.grading.results import JudgeResults, Results
from gb_orchestration.grading.run import UNPAIRED, Snapshot
from gb_orchestration.grading.tasks import Response, Task
from gb_orchestration.grading.workflow import picks_a_side

Columns = dict[str, Any]

ROWS_PER_PART = 5000


def snapshot_frames(snapshot: Snapshot) -> Iterator[pd.DataFrame]:
    """A row for each response, with its task. It comes in parts, so that a large run's texts are not held twice."""
    keys, problems = _response_keys(snapshot), _problem_column(snapshot.responses)
    carried = _take(_carried(snapshot.tasks), snapshot.response_task) | _carried(snapshot.responses)
    for start in range(0, len(snapshot.responses), ROWS_PER_PART):
        part = slice(start, start + ROWS_PER_PART)
        tasks = _task_columns([snapshot.tasks[position] for position in snapshot.response_task[part]])
        responses = _response_columns(snapshot.responses[part], _cut(problems, part))
        columns = _beside(_cut(keys, part) | tasks | responses, _cut(carried, part))
        # Parquet needs one type in a column.
        mixed = {name: _as_texts(cells) for name, cells in columns.items() if isinstance(cells, np.ndarray)}
        yield pd.DataFrame(columns | mixed, copy=False)


def stage_frame(snapshot: Snapshot, answers: Mapping[str, Answers]) -> pd.DataFrame:
    """An evaluate stage's answers, with a row for each response or each pair."""
    on_pairs = any(one.on_pairs for one in answers.values())
    keys = _pair_keys(snapshot) if on_pairs else _response_keys(snapshot) | _check_columns(snapshot.responses)
    return pd.DataFrame(_beside(_answer_columns(answers), keys, first=True), copy=False)


def group_frame(snapshot: Snapshot, answers: Mapping[str, Answers]) -> pd.DataFrame:
    """A row for each pair, with the grades of its two responses."""
    return pd.DataFrame(_pair_keys(snapshot) | _by_side(snapshot, _answer_columns(answers)), copy=False)


def export_frame(results: Results) -> pd.DataFrame:
    """A row for each pair, with the texts and every judge's own answers."""
    snapshot = results.run.snapshot
    columns = _pair_keys(snapshot) | _task_columns([snapshot.tasks[position] for position in snapshot.pair_task])
    columns |= _by_side(snapshot, _response_columns(snapshot.responses, _problem_column(snapshot.responses)))
    for name, judge in results.judges.items():
        columns |= {f"{name}.{column}": values for column, values in judge_columns(judge).items()}
    carried = _take(_carried(snapshot.tasks), snapshot.pair_task) | _by_side(snapshot, _carried(snapshot.responses))
    return pd.DataFrame(_beside(columns, carried), copy=False)


def judge_columns(judge: JudgeResults) -> Columns:
    """One judge's columns of the export, without its name."""
    graded = _answer_columns({name: one for name, one in judge.answers.items() if not one.on_pairs})
    if judge.passed is not None:
        graded["passed"] = pd.Series(judge.passed).astype("boolean").array
    compared = _answer_columns({name: one for name, one in judge.answers.items() if one.on_pairs})
    if judge.plan.profile is None or judge.plan.by_entailment:
        compared.pop("shown_first", None)
    return _by_side(judge.plan.run.snapshot, graded) | compared


def _answer_columns(answers: Mapping[str, Answers]) -> Columns:
    columns: Columns = {}
    for name, one in answers.items():
        columns[name] = _texts(one.verdicts) if one.question.type == "choice" else one.values
        if one.question.type == "choice":
            side = picks_a_side(one.question)
            for label, column in zip(one.question.labels, one.p.T, strict=True):
                columns[f"{name}.{label.lower() if side and label in ('A', 'B') else label}"] = column
        if one.question.type != "noul":
            columns.setdefault(f"{name}.confidence", one.confidence)
        if one.a_first is not None and picks_a_side(one.question):
            columns |= _order_columns(name, one)
    if answers:
        columns["method"] = _merged([one.method for one in answers.values()])
        columns["model_version"] = _merged([one.model_version for one in answers.values()])
        columns["problem"] = _problems(answers)
    return columns


def _order_columns(name: str, answers: Answers) -> Columns:
    a_first = np.asarray(answers.a_first)
    if answers.orders is None:
        return {"shown_first": _texts(np.where(answers.answered, np.where(a_first, "A", "B"), np.array(None)))}
    asked, swapped = (order.verdicts for order in answers.orders)
    return {
        f"{name}.with_a_first": _texts(np.where(a_first, asked, swapped)),
        f"{name}.with_b_first": _texts(np.where(a_first, swapped, asked)),
    }


def _merged(columns: list[np.ndarray[Any, Any]]) -> Any:
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    texts = {row: " + ".join(dict.fromkeys(filter(None, row))) or None for row in set(rows)}
    return _texts([texts[row] for row in rows])


def _problems(answers: Mapping[str, Answers]) -> Any:
    """Why a row has empty cells. A failure comes before an abstention."""
    problems = np.full(len(next(iter(answers.values())).status), None, dtype=object)
    for status in (Status.ABSTAINED, Status.PENDING, Status.FAILED):
        for one in answers.values():
            for row in np.flatnonzero(one.status == status).tolist():
                problems[row] = f"{status.name.lower()}: {one.reasons.get(row, 'not asked yet')}"
    return _texts(problems)


def _response_keys(snapshot: Snapshot) -> Columns:
    ids = _texts([snapshot.tasks[position].id for position in snapshot.response_task])
    return {"task_id": ids, "model": _texts([response.model for response in snapshot.responses])}


def _pair_keys(snapshot: Snapshot) -> Columns:
    keys = _response_keys(snapshot)
    return _take({"task_id": keys.pop("task_id")}, [a for a, _ in snapshot.pairs]) | _by_side(snapshot, keys)


def _task_columns(tasks: Sequence[Task]) -> Columns:
    return {
        "prompt": _decoded([task.prompt_utf8 for task in tasks]),
        "criteria": _objects([task.criteria or None for task in tasks]),
        "reference": _objects([task.reference for task in tasks]),
    }


def _response_columns(responses: Sequence[Response], problems: Columns) -> Columns:
    columns = {"response": _decoded([None if one.problem else one.utf8 for one in responses])}
    return columns | problems | _check_columns(responses)


def _problem_column(responses: Sequence[Response]) -> Columns:
    problems = [one.problem for one in responses]
    return {"problem": _texts(problems)} if any(problems) else {}


def _check_columns(responses: Sequence[Response]) -> Columns:
    return {
        "checks": pd.array([one.passes_checks for one in responses], dtype="boolean"),
        "check_failures": _texts(["; ".join(one.check_failures or ()) or None for one in responses]),
    }


def _carried(records: Sequence[Task] | Sequence[Response]) -> Columns:
    names = dict.fromkeys(name for record in records for name in record.carried)
    return {name: _objects([record.carried.get(name) for record in records]) for name in names}


def _beside(own: Columns, others: Columns, first: bool = False) -> Columns:
    """Both sets of columns. One of the others whose name is taken is renamed, and never replaces the first."""
    renamed = {f"input.{name}" if name in own else name: values for name, values in others.items()}
    return renamed | own if first else own | renamed


def _by_side(snapshot: Snapshot, columns: Columns) -> Columns:
    sides = np.array(snapshot.pairs).T
    taken = zip("ab", (_take(columns, rows) for rows in sides), strict=True)
    return {f"{side}.{name}": values for side, its in taken for name, values in its.items()}


def _cut(columns: Columns, rows: slice) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def _take(columns: Columns, rows: Any) -> Columns:
    assert UNPAIRED == -1, "pandas fills the rows at -1 with missing values"
    rows = np.asarray(rows, dtype=np.intp)
    return {name: pd.api.extensions.take(values, rows, allow_fill=True) for name, values in columns.items()}


def _as_texts(cells: Iterable[Any]) -> Any:
    return _decoded([None if cell is None else as_text(cell).encode() for cell in cells])


def _texts(values: Any) -> Any:
    return pd.array(values, dtype="str")


def _decoded(values: Sequence[bytes | None]) -> Any:
    """Long texts go straight from UTF-8 into the column, and are never all Python strings at once."""
    return pd.array(pa.array(values, pa.large_string()), dtype=pd.StringDtype("pyarrow", na_value=np.nan))


def _objects(values: list[Any]) -> np.ndarray[Any, Any]:
    return np.fromiter(values, dtype=object, count=len(values))
