"""Keeps a small project in today's format: `python -m tests.stored.keep`. Run it once for each released format."""

import contextlib
import json
import shutil
import sqlite3
import tempfile
from pathlib import Path

from gb_orchestration.store.database import REVISION
from tests.fakes.provider import FakeProvider, Status
from tests.folder import ProjectFolder
from tests.grading.samples import exported, paired_tasks
from tests.knowledge import scripted
from tests.training.lab import Lab

PORT = 27461  # a judge's address is part of what a run pins
GRADE = ("grade", "in.jsonl", "--run", "week1", "--judge", "typed", "--both-orders")
GENERATE = ("grade", "prompts.jsonl", "--run", "written", "--judge", "typed", "--model", "tuned")
TRAINING = ("training", "m", "--batch-size", 2, "--json")


def write_project(folder, fake):
    """Runs of every kind. One comparison and one training question are left unanswered."""
    judge = fake.judge
    lab = Lab(folder, fake)
    lab.set_profiles(good=fake.profile("openai", model="gpt-good"))
    lab.add("m", count=3)
    fake.fault = lambda request: Status(400) if "fact 3" in str(request.body) and request.model == "tuned" else None
    folder.gb(*TRAINING, status=3)

    fake.judge, fake.fault = judge, lambda request: None
    folder.write("prompts.jsonl", [{"prompt": "What is fact 1?", "reference": "truth1"}])
    folder.gb(*GENERATE)

    checked = {"checks": [{"type": "contains", "value": "Beta"}], "topic": "t"}
    folder.write("in.jsonl", [task | checked for task in paired_tasks(4)])
    fake.fault = lambda request: (
        Status(400) if "Question 3" in str(request.state) and "responses" in request.state else None
    )
    folder.gb(*GRADE, status=3)
    folder.write("votes.csv", "task_id,preference\nt0,A\nt1,B\nt2,tie\n")
    folder.gb("import", "week1", "votes.csv", "--judge", "recorded")
    folder.gb("label", "week1", "votes.csv", "--random")

    fake.chat, fake.fault = scripted.chat, lambda request: None
    folder.gb("knowledge", "job_change", "--experiment", "x", "--profile", "good")
    return {"exports": {run: exported(folder, run) for run in ("week1", "written")}}


def main():
    kept = Path(__file__).parent / f"format-{REVISION}"
    with tempfile.TemporaryDirectory() as scratch, FakeProvider(PORT) as fake, contextlib.chdir(scratch):
        folder = ProjectFolder(Path(scratch))
        expected = write_project(folder, fake)
        shutil.copytree(scratch, kept, ignore=shutil.ignore_patterns("dagster_home", "export.jsonl"))
        (kept / "dagster_home").mkdir()
        with contextlib.closing(sqlite3.connect(folder.project.home / "evals.db")) as database:
            database.execute("VACUUM INTO ?", [str(kept / "dagster_home" / "evals.db")])
    (kept / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
