"""Runs to label, and ways to fill in their files."""

import csv

from gb_orchestration.grading.freezing import draft_run, freeze
from gb_orchestration.grading.labels import human_labels
from gb_orchestration.grading.reading import Source
from gb_orchestration.grading.run import load_run


def make_run(folder, name, rows):
    """What `gb snapshot` stores, without the seconds that a Dagster run takes."""
    freeze(
        folder.database, draft_run(folder.project, folder.database, name, Source([folder.write(f"{name}.jsonl", rows)]))
    )


def labels_of(folder, run):
    return human_labels(folder.database, load_run(folder.database, run))


def preferences(verdicts):
    """Rows for the tasks of `paired_tasks`, from their numbers."""
    return [{"task_id": f"t{number}", "preference": verdict} for number, verdict in verdicts.items()]


def label(folder, run, verdicts, *flags, **options):
    return folder.gb("label", run, folder.write("labels.jsonl", preferences(verdicts)), *flags, **options)


def judge(folder, run, name, verdicts):
    folder.gb("import", run, folder.write("verdicts.jsonl", preferences(verdicts)), "--judge", name)


def queued(folder, run, count, *flags):
    """The rows of a new queue file."""
    path = folder.root / "queue.csv"
    path.unlink(missing_ok=True)
    folder.gb("queue", run, "-n", count, "-o", path, *flags)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_csv(folder, name, rows, delimiter=","):
    with (folder.root / name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return name


def return_queue(folder, run, rows, *flags, verdict="A"):
    return folder.gb(
        "label", run, save_csv(folder, "filled.csv", [row | {"preference": verdict} for row in rows]), *flags
    )


def numbers(rows):
    return [int(row["task_id"][1:]) for row in rows]


def exchanged(tasks):
    """The same tasks with their responses on the other sides."""
    return [task | {"response_a": task["response_b"], "response_b": task["response_a"]} for task in tasks]


def three_models(count):
    return [
        {"task_id": f"t{number}", "prompt": f"Question {number}", "model": model, "response": f"{text} to {number}"}
        for number in range(count)
        for model, text in (("x", "First answer"), ("y", "Second answer"), ("z", "Third answer"))
    ]
