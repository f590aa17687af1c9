"""Freezing the user's input as a run."""

from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.documents import read_text
from gb_orchestration.files.hashing import sha256_file
from gb_orchestration.grading.checking import run_checks
from gb_orchestration.grading.reading import Source, read_tasks
from gb_orchestration.grading.run import GradingRun, draft_snapshot
from gb_orchestration.grading.tasks import Task
from gb_orchestration.grading.workflow import DEFAULT_WORKFLOW, Workflow, load_workflow
from gb_orchestration.project import Project, checked_name
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import add_run, list_runs
from gb_orchestration.store.snapshots import save_snapshot


def draft_run(project: Project, database: Database, name: str, source: Source) -> GradingRun:
    """Read and check the input, and store nothing. Input that differs from an existing run's is refused."""
    existing = next(iter(list_runs(database, "grading", checked_name(name, "run"))), None)
    workflow_name = source.workflow or (existing.manifest["workflow"] if existing else DEFAULT_WORKFLOW)
    workflow_name, workflow = load_workflow(project, workflow_name)
    file_version = workflow.version
    if source.rubric:
        if not (rubric := read_text(source.rubric).strip()):
            raise GbError(f"{source.rubric} is empty. Write the rubric in it.")
        workflow = Workflow(**workflow.model_dump() | {"rubric": rubric})
    tasks, notes = read_tasks(source)
    _check_task_fields(workflow, tasks)
    for task in tasks:
        run_checks(task)
    snapshot, sha256 = draft_snapshot(tasks)
    paths = [*([source.tasks] if source.tasks else []), *source.files]
    manifest = {
        "input": sha256,
        "snapshot": sha256,
        "workflow": workflow_name,
        "workflow_version": workflow.version,
        "workflow_file_version": file_version,
        "definition": workflow.model_dump(mode="json"),
        "files": [{"name": path.name, "sha256": sha256_file(path)} for path in paths],
        "tasks": len(tasks),
        "responses": len(snapshot.responses),
        "models": snapshot.models,
        "generated_models": list(dict.fromkeys(source.models)),
        "notes": notes,
    }
    if existing:
        _refuse_change(name, existing.manifest, manifest)
    return GradingRun(name, manifest, snapshot)


def freeze(database: Database, draft: GradingRun) -> None:
    """Store a draft, unless the run exists already."""
    save_snapshot(database, draft.manifest["snapshot"], (task.record() for task in draft.snapshot.tasks))
    _refuse_change(draft.name, add_run(database, "grading", draft.name, draft.manifest).manifest, draft.manifest)


def _refuse_change(name: str, frozen: dict[str, Any], new: dict[str, Any]) -> None:
    mend = "Give a new name with --run: it pays only for what is new, and this run is kept."
    if frozen["input"] != new["input"]:
        raise GbError(
            f"Run {name} already holds a different snapshot ({frozen['input'][:12]}, {frozen['tasks']:,} tasks from "
            f"{', '.join(file['name'] for file in frozen['files'])}). {mend}"
        )
    if frozen["workflow_version"] != new["workflow_version"]:
        changed = "rubric" if frozen["definition"]["rubric"] != new["definition"]["rubric"] else "workflow"
        raise GbError(
            f"Run {name} was made with another {changed} ({frozen['workflow']}, version "
            f"{frozen['workflow_version'][:12]}). {mend} To go on with it as it was made, use `gb replay`."
        )


def _check_task_fields(workflow: Workflow, tasks: list[Task]) -> None:
    for stage in workflow.evaluated:
        for name in stage.task_fields:
            if name != "id" and not any(name in task.carried for task in tasks):
                raise GbError(f"Stage {stage.id} asks about `task.{name}`, but the tasks have no column {name}.")
