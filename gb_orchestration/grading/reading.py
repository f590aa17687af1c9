"""Joining the user's files into tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gb_orchestration.errors import GbError
from gb_orchestration.files.tables import Table, read_table
from gb_orchestration.files.values import excerpt
from gb_orchestration.grading.columns import Mapping, check_mapping, suggested_flags
from gb_orchestration.grading.rows import FIELDS, JOINED_FIELDS, Rows
from gb_orchestration.grading.tasks import Response, Task

NOT_GENERATED = "not generated yet"
IDS_NAMED = 10
MAX_RESPONSES = 50


@dataclass(frozen=True)
class Source:
    """Where a run's input comes from. `models` are the profiles that write responses."""

    files: Sequence[Path]
    columns: Mapping = ()
    tasks: Path | None = None
    criteria: Sequence[str] = ()
    models: Sequence[str] = ()
    workflow: str | None = None
    rubric: Path | None = None


@dataclass
class _Gathered:
    task: Task
    rows: Rows
    index: int
    places: list[tuple[str, Rows, int]] = field(default_factory=list)  # each response's label and row


def read_tasks(source: Source) -> tuple[list[Task], list[str]]:
    """The tasks, and notes on what did not join up."""
    paths = [*([source.tasks] if source.tasks else []), *source.files]
    if not paths:
        raise GbError("Name at least one file to grade.")
    tables = [read_table(path, [*FIELDS, *(column for _, column in source.columns)]) for path in paths]
    check_mapping(source.columns, FIELDS, tables, JOINED_FIELDS)
    gathered: dict[str, _Gathered] = {}
    notes: list[str] = []
    if source.tasks:
        _gather_prompts(Rows(tables.pop(0), source.columns, prompts_only=True), gathered)
    for table, model in zip(tables, _default_models(tables), strict=True):
        rows = Rows(table, source.columns, model, prompts_only=bool(source.models))
        rows.require(prompts=not source.tasks, responses=not source.models)
        notes += _gather_responses(rows, gathered, closed=bool(source.tasks))
    tasks = _finish(list(gathered.values()), source, notes)
    if tables and not any(task.has_standard for task in tasks):
        flags = suggested_flags(tables[0], ["criteria", "reference"], Rows(tables[0], source.columns).columns)
        notes.append(
            f"No task has criteria or a reference, so `correct` is not asked. Add {' '.join(flags) or '--criteria'}."
        )
    return tasks, notes


def _default_models(tables: Sequence[Table]) -> list[str]:
    stems = [table.path.stem for table in tables]
    return (
        stems
        if len({*stems}) == len(stems)
        else [f"{one.path.resolve().parent.name}/{one.path.stem}" for one in tables]
    )


def _gather_prompts(rows: Rows, gathered: dict[str, _Gathered]) -> None:
    rows.require(prompts=True, responses=False)
    for index, task in enumerate(rows.tasks()):
        task.responses = []
        if (first := gathered.setdefault(task.id, _Gathered(task, rows, index))).task is not task:
            raise _twice(f"Task {excerpt(task.id)} appears", first.rows, first.index, rows, index)


def _gather_responses(rows: Rows, gathered: dict[str, _Gathered], closed: bool) -> list[str]:
    """Add a file's rows. With `closed`, the tasks are those of the tasks file, whose prompts count."""
    if gathered:
        _refuse_blind_join(rows, gathered)
    unknown, reworded = [], []
    for index, task in enumerate(rows.tasks()):
        responses, task.responses = task.responses, []
        if closed and task.id not in gathered:
            unknown.append(task.id)
            continue
        entry = gathered.setdefault(task.id, _Gathered(task, rows, index))
        if entry.task is not task:
            if not responses or (rows.in_pairs and entry.task.responses):
                raise _twice(f"Task {excerpt(task.id)} appears", entry.rows, entry.index, rows, index)
            if (
                closed
                and rows.has_ids
                and entry.rows.has_ids
                and task.prompt
                and _differ(task.prompt, entry.task.prompt)
            ):
                reworded.append(task.id)
                task.prompt = ""
            _merge(entry, task, rows, index)
        if responses and not rows.in_pairs:
            responses[0].carried, task.carried = task.carried, {}
            for other, (_, other_rows, other_index) in zip(entry.task.responses, entry.places, strict=True):
                if other.model == responses[0].model:
                    what = f"Task {excerpt(task.id)} has a response from {excerpt(other.model)}"
                    raise _twice(what, other_rows, other_index, rows, index)
        elif entry.task is not task:
            entry.task.carried |= task.carried
        entry.task.responses += responses
        entry.places += [
            (label, rows, index) for label in ("AB" if rows.in_pairs else [rows.label(index)] * len(responses))
        ]
        if len(entry.places) > MAX_RESPONSES:
            raise GbError(
                f"{rows.table.where(index)}: a task can have at most {MAX_RESPONSES} responses. Check the ids."
            )
    path = rows.table.path
    return _named(unknown, f"in {path} are not in the tasks file, and were left out") + _named(
        reworded, f"in {path} have another prompt than in the tasks file, whose prompt the judge sees"
    )


def _refuse_blind_join(rows: Rows, gathered: dict[str, _Gathered]) -> None:
    """A file without ids is joined by its rows' numbers, so there must be a reason to think that they line up."""
    first = next(iter(gathered.values())).rows
    for lacking, other in ((rows, first), (first, rows)):
        if lacking.has_ids:
            continue
        flags = suggested_flags(lacking.table, ["task_id"], lacking.columns)
        if other.has_ids:
            lined_up = other.ids_are_row_numbers()
        else:  # prompts, where both files have them, are compared row by row
            lined_up = rows.has_prompts or (not flags and len(rows.table.rows) == len(gathered))
        if not lined_up:
            mend = flags[0] if flags else "--column task_id=COLUMN"
            raise GbError(f"{lacking.table.path} has no task_id to join it to {other.table.path} by. Try: {mend}")


def _merge(entry: _Gathered, task: Task, rows: Rows, index: int) -> None:
    for name in ("prompt", "criteria", "reference", "checks"):
        known, given = getattr(entry.task, name), getattr(task, name)
        if known and given and _differ(known, given):
            raise GbError(
                f"Task {excerpt(task.id)} has one {name} value in {entry.rows.table.where(entry.index)} and another in "
                f"{rows.table.where(index)}. Check the ids, make the two agree, or give the tasks once with --tasks."
            )
        setattr(entry.task, name, known or given)


def _differ(known: object, given: object) -> bool:
    """Spacing alone does not make two copies of a prompt differ."""
    both_text = isinstance(known, str) and isinstance(given, str)
    return known != given and not (both_text and str(known).split() == str(given).split())


def _twice(what: str, first: Rows, first_index: int, second: Rows, second_index: int) -> GbError:
    places = f"{first.table.where(first_index)} and {second.table.where(second_index)}"
    return GbError(f"{what} twice: {places}. Remove one, or give it its own task_id.")


def _finish(entries: list[_Gathered], source: Source, notes: list[str]) -> list[Task]:
    models = list(dict.fromkeys(response.model for entry in entries for response in entry.task.responses))
    if taken := [name for name in source.models if name in models]:
        raise GbError(f"The file already has responses from {taken[0]}. Leave out --model {taken[0]}.")
    rank = {model: place for place, model in enumerate(models)}
    for entry in entries:
        task = entry.task
        if not task.prompt.strip():
            raise GbError(f"{entry.rows.table.where(entry.index)}: the prompt is empty. Fill it in, or remove the row.")
        placed = zip(entry.places, task.responses, strict=True)
        task.responses = [one for _, one in sorted(placed, key=lambda pair: (pair[0][0] or "~", rank[pair[1].model]))]
        task.criteria += [text for text in source.criteria if text.strip() and text not in task.criteria]
    tasks = [entry.task for entry in entries]
    _lift_shared_columns(tasks)
    for task in tasks:
        task.responses += [Response(model, b"", problem=NOT_GENERATED) for model in dict.fromkeys(source.models)]
    notes += _named([task.id for task in tasks if not task.responses], "have no response, and were left out")
    tasks = [task for task in tasks if task.responses]
    if not tasks:
        raise GbError(f"No response has the id of a task. {' '.join(notes)}")
    if not any(entry.rows.in_pairs for entry in entries):
        for model in models:
            lacking = [task.id for task in tasks if all(one.model != model for one in task.responses)]
            notes += _named(lacking, f"have no response from {model}")
    if len(models) > 1 and all(len(task.responses) == 1 for task in tasks):
        notes.append(
            "No two responses share a task_id, so none are compared. To pair by prompt: --column task_id=prompt"
        )
    return tasks


def _lift_shared_columns(tasks: list[Task]) -> None:
    """A column that never differs between a task's responses belongs to the task."""
    differing = set()
    for task in tasks:
        seen = dict(task.carried)
        for response in task.responses:
            differing |= {name for name, value in response.carried.items() if seen.setdefault(name, value) != value}
    for task in tasks:
        for response in task.responses:
            task.carried |= {name: value for name, value in response.carried.items() if name not in differing}
            response.carried = {name: value for name, value in response.carried.items() if name in differing}


def _named(ids: Sequence[str], what: str) -> list[str]:
    if not ids:
        return []
    more = f" and {len(ids) - IDS_NAMED:,} more" if len(ids) > IDS_NAMED else ""
    return [f"{len(ids):,} of the ids {what}: {', '.join(map(excerpt, ids[:IDS_NAMED]))}{more}."]
