"""How long the verdict and the report take: `python -m benchmarks.report [--tasks N]`.

Answers and their attempts are written straight to the eval database, as the engine would store them, since asking for
900,000 of them would time the grading. The commands that are timed are real processes.
"""

import argparse
import contextlib
import itertools
import random
import sys
import time

import orjson

from benchmarks import inputs
from benchmarks.harness import GB, machine, print_heading, print_row, report_targets, scratch_project, timed
from gb_orchestration.grading.answers import read_answers
from gb_orchestration.grading.freezing import draft_run, freeze
from gb_orchestration.grading.plan import Plan, Scope
from gb_orchestration.grading.reading import Source
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.questions import Answer, checked_answers
from gb_orchestration.project import Project
from gb_orchestration.store.attempts import Attempt, Outcome, record
from gb_orchestration.store.database import open_database
from gb_orchestration.store.runs import add_judging, update_judging
from tests.browser import browser_page

SMALL, LABELS, DISTINCT_ANSWERS = 1200, 200, 1000
OWN_ANSWERS = 0.2
TOPICS = ("billing", "code", "legal", "support", "travel")
GATE = ("gate", "run", "--candidate", "model-b", "--baseline", "model-a")


def fill(folder, tasks, judges):
    """A run named `run` that each judge has answered in full, with random labels."""
    rows = (row | {"topic": TOPICS[number % len(TOPICS)]} for number, row in enumerate(inputs.tasks(tasks)))
    with contextlib.chdir(folder):
        project = Project.current()
    database = open_database(project)
    run = draft_run(project, database, "run", Source([inputs.write_lines(folder / "tasks.jsonl", rows)]))
    freeze(database, run)
    for number in range(judges):
        plan = Plan(run, Scope(), Profile(provider="systemone", model=f"judge-{number}"))
        manifest = {"profile": plan.profile.model_dump(), "parent": None, **plan.scope.entries()}
        judging = add_judging(database, "grading", "run", f"judge-{number}", manifest)
        for stage in run.workflow.evaluated:
            ended = outcomes(plan, stage, number)
            while batch := list(itertools.islice(ended, 20_000)):
                with database.write() as connection:
                    record(connection, judging.id, [one.attempts[0] for one in batch], batch)
        update_judging(database, judging, status="complete")
    # Labels that a judge often matches, since one no better than chance would skip part of the report.
    said = read_answers(database, judging.id, plan, stage)["preference"].verdicts[:LABELS]
    labels = ({"task_id": task.id, "preference": one} for task, one in zip(run.snapshot.tasks, said, strict=False))
    timed([GB, "label", "run", inputs.write_lines(folder / "labels.jsonl", labels), "--random"], folder)


def outcomes(plan, stage, seed):
    """An answered outcome, with its one attempt, for each of a stage's calls. Judges mostly answer alike."""
    rng, own = random.Random(0), random.Random(seed + 1)

    def answer(question):
        weights = [rng.random() ** 3 for _ in question.labels]
        shares = (round(weight / sum(weights), 4) for weight in weights)
        return Answer(dict(zip(question.labels, shares, strict=True)), "native")

    values = [
        checked_answers(stage.questions, {name: answer(one) for name, one in stage.questions.items()})
        for _ in range(DISTINCT_ANSWERS)
    ]
    for call in plan.calls(stage):
        usual = rng.choice(values)
        value = own.choice(values) if own.random() < OWN_ANSWERS else usual
        key, version = f"{plan.profile.model}/{call.item:0>54}", plan.profile.model
        request, reply = call.request.content(), orjson.dumps(value)
        attempt = Attempt(
            stage.id, call.item, key, time.time(), 0.2, request, reply, value, None, version, 500, 0, 1e-5
        )
        yield Outcome(stage.id, call.item, "answered", key, value, None, version, 500, 0, 1e-5, 0.2, [attempt])


def in_browser(path, tasks):
    """Seconds for each thing that a reader does with the page."""
    with browser_page() as page:

        def search():
            page.fill("#search", f"Case {tasks - 1}. ")
            page.get_by_text("1 to 1 of 1 rows").wait_for()

        steps = {
            "open the page": lambda: (page.goto(path.as_uri()), page.locator(".row").first.wait_for()),
            "sort": lambda: page.get_by_role("button", name="A quality").click(),
            "filter": lambda: page.get_by_label("Show").select_option("Judges disagree"),
            "open a task": lambda: (page.locator(".row").first.click(), page.locator(".task pre").first.wait_for()),
            "clear the filter": lambda: page.get_by_label("Show").select_option("All rows"),
            "search every text": search,
        }
        page.set_default_timeout(300_000)
        for name, step in steps.items():
            started = time.perf_counter()
            step()
            yield name, time.perf_counter() - started


def measure(folder, size, *words):
    """Time one command, and print its row."""
    timing = timed([GB, *words], folder, statuses=(0, 1) if words == GATE else (0,))
    figures = f"{timing.seconds:.2f}", f"{timing.cpu_seconds:.2f}", f"{timing.megabytes:.0f}"
    print_row(size, f"`gb {' '.join(words)}`", *figures)
    return timing.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100_000)
    tasks = parser.parse_args().tasks
    print(machine())
    print_heading("Run", "Command", "Seconds", "CPU seconds", "Peak MB")
    with scratch_project() as folder:
        fill(folder, SMALL, judges=1)
        commands = (GATE, ("report", "run"), ("report", "run", "-o", "report.html"))
        small = max(measure(folder, f"{SMALL:,} tasks, 1 judge", *words) for words in commands)
    with scratch_project() as folder:
        fill(folder, tasks, judges=3)
        large = measure(folder, f"{tasks:,} tasks, 3 judges", "report", "run", "-o", "report.html")
        print_heading(f"In Chromium, {(folder / 'report.html').stat().st_size / 1e6:.0f} MB", "Seconds")
        for name, seconds in in_browser(folder / "report.html", tasks):
            print_row(name, f"{seconds:.2f}")
    return report_targets(
        [
            (f"report and gate on {SMALL:,} tasks under 1.5 s: {small:.2f} s", small < 1.5),
            (f"the page for {tasks:,} tasks and three judges under 20 s: {large:.1f} s", large < 20),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
