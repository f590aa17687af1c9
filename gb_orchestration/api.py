"""The Python API, for notebooks and scripts. The project is the current folder, as it is for `gb`."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from gb_orchestration.errors import GbError, Incomplete, raise_together
from gb_orchestration.files.writing import write_table
from gb_orchestration.grading.frames import export_frame
from gb_orchestration.grading.freezing import draft_run
from gb_orchestration.grading.judges import DEFAULT_JUDGE
from gb_orchestration.grading.reading import Source
from gb_orchestration.grading.results import load_results, mixtures
from gb_orchestration.models.pinning import JudgeChoice
from gb_orchestration.project import Project
from gb_orchestration.report.terminal import note
from gb_orchestration.store.database import open_database

__all__ = ["GbError", "Incomplete", "grade", "load"]

Names = str | Sequence[str]


def grade(
    frame: pd.DataFrame,
    run: str,
    judges: Names = DEFAULT_JUDGE,
    *,
    columns: Mapping[str, Names] | None = None,
    models: Names = (),
    criteria: Names = (),
    rubric: str | None = None,
    workflow: str | None = None,
    only: Names = (),
    both_orders: bool = False,
    limit: int | None = None,
    max_cost: float | None = None,
) -> pd.DataFrame:
    """Do what `gb grade` does, and return the export. `columns` maps a field to its column, or to several.

    Raises `Incomplete` if anything is unanswered: `load` then returns what there is, and the same call resumes.
    """
    from gb_orchestration.automation import grading_runs

    project = Project.current()
    mapping = [(field, column) for field, names in (columns or {}).items() for column in _listed(names)]
    with tempfile.TemporaryDirectory() as folder:
        rows, rubric_file = Path(folder, "DataFrame.jsonl"), Path(folder, "rubric")
        write_table(frame.reset_index() if any(frame.index.names) else frame, rows)
        rubric_file.write_text(rubric or "", encoding="utf-8")
        source = Source(
            [rows], mapping, None, _listed(criteria), _listed(models), workflow, rubric_file if rubric else None
        )
        try:
            draft = draft_run(project, open_database(project), run, source)
        except GbError as error:
            raise GbError(str(error).replace(f"{folder}/", "")) from None
    for sentence in draft.manifest["notes"]:
        note(sentence)
    choices = [JudgeChoice(name) for name in dict.fromkeys(_listed(judges))]
    changes = {"limit": limit, "both_orders": both_orders, "only": _listed(only)}
    raise_together(grading_runs.grade(project, draft, choices, changes, max_cost))
    return load(run)


def load(run: str) -> pd.DataFrame:
    """A run's results, complete or not."""
    results = load_results(open_database(Project.current()), run)
    for name, judge in results.judges.items():
        for sentence in mixtures(judge.answers):
            note(f"{name}: {sentence}")
    return export_frame(results)


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
