"""The Python API, for notebooks and scripts. The project is the current folder, as it is for `gb`."""

import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from gb_orchestration.errors import GbError, Incomplete, raise_together
from gb_orchestration.files.writing import write_table
from gb_orchestration.grading.frames import export_frame
from gb_orchestration.grading.freezing import draft_run
from gb_orchestration.grading.judges import DEFAULT_JUDGE
from gb_orchestration.grading.reading import Source
from gb_orchestration.grading.results import load_results, mixtures
from gb_orchestration.knowledge.results import read_variant
from gb_orchestration.models.pinning import JudgeChoice
from gb_orchestration.project import Project
from gb_orchestration.report.grading.page import load_report
from gb_orchestration.report.knowledge import results_frame
from gb_orchestration.report.terminal import note
from gb_orchestration.report.training import scores_frame
from gb_orchestration.store.database import open_database
from gb_orchestration.store.runs import Kind, get_run, list_judgings, list_runs
from gb_orchestration.training.results import read_result

__all__ = ["GbError", "Incomplete", "grade", "load", "report"]

Names = str | Sequence[str]
Eval = Literal["grading", "training", "knowledge"]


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
    with warnings.catch_warnings(action="ignore"):  # Dagster's, about its own previews
        raise_together(grading_runs.grade(project, draft, choices, changes, max_cost))
    return load(run, "grading")


def load(run: str, kind: Eval | None = None) -> pd.DataFrame:
    """The results of any run that `gb runs` lists, complete or not. `kind` is needed if two evals share the name."""
    database = open_database(Project.current())
    kinds: Sequence[Kind] = [kind] if kind else [one.kind for one in list_runs(database, name=run)] or ["grading"]
    if len(kinds) > 1:
        raise GbError(f"{run} names a {' and a '.join(kinds)} run. Say which with `kind`.")
    name = get_run(database, kinds[0], run).name
    if kinds[0] == "grading":
        results = load_results(database, name)
        for judge, its in results.judges.items():
            for sentence in mixtures(its.answers):
                note(f"{judge}: {sentence}")
        return export_frame(results)
    frames = {
        one.judge: scores_frame(read_result(database, one.id))
        if one.kind == "training"
        else results_frame(read_variant(database, one))
        for one in list_judgings(database, kinds[0], name)
    }
    if not frames:
        raise GbError(f"Run {run} has not been evaluated yet.")
    return pd.concat(frames, names=["judge"]).reset_index(level="judge").reset_index(drop=True)


def report(run: str, against: str | None = None) -> dict[str, Any]:
    """A grading run's verdict, as `gb report --json` prints it."""
    return load_report(open_database(Project.current()), run, against).as_json()


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
