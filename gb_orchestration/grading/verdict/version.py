"""Telling when a run's verdict may have changed."""

from gb_orchestration.files.hashing import sha256_json
from gb_orchestration.grading.labels import labels_version
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import get_run, list_judgings


def inputs_version(database: Database, run: str) -> str | None:
    """A token that changes with a run's snapshot, judges and labels. None while answers are still arriving."""
    judgings = [one for one in list_judgings(database, run=run) if one.kind in ("grading", "generation")]
    if any(one.status == "running" for one in judgings):
        return None
    snapshot = get_run(database, "grading", run).manifest["snapshot"]
    states = [(one.id, one.status, one.updated_at) for one in judgings]
    return sha256_json([snapshot, states, labels_version(database, run)])[:16]
