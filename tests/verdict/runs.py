"""Runs whose verdicts are known."""

from tests.fakes.provider import labels_of
from tests.grading.labelling import judge, make_run
from tests.grading.samples import paired_tasks


def judged_run(folder, verdicts, name="r", tasks=None, **others):
    """A run with a task for each verdict, such as "AABt", imported as the judge `j`. A dash is left unanswered."""
    make_run(folder, name, tasks or paired_tasks(len(verdicts)))
    for key, its in {"j": verdicts, **others}.items():
        judge(folder, name, key, numbered(its))


def numbered(verdicts):
    return {number: {"t": "tie"}.get(one, one) for number, one in enumerate(verdicts) if one != "-"}


def imported(folder, rows, name="j", run="r"):
    folder.gb("import", run, folder.write("verdicts.jsonl", rows), "--judge", name)


def report(folder, run="r", *flags):
    return folder.gb("report", run, "--json", *flags).json


def gate(folder, *flags, status, candidate="model-b", baseline="model-a", run="r"):
    return folder.gb("gate", run, "--candidate", candidate, "--baseline", baseline, *flags, status=status)


def certain(question, label):
    return {one: float(one == label) for one in labels_of(question)}


def knowing(state, name, question):
    """A judge for the fake provider that likes a response unless it says "bad"."""
    if "responses" in state:
        good = ["bad" not in response["text"] for response in state["responses"]]
        return certain(question, "tie" if good[0] == good[1] else "AB"[good[1]])
    good = "bad" not in state["response"]["text"]
    answers = {"noul": ("false", "true"), "score": ("0", "3"), "choice": ("wrong_answer", "none")}
    return certain(question, answers[question["type"]][good])


def spoiled(tasks, side, numbers):
    """The tasks with some responses of one side made bad."""
    column = f"response_{side}"
    return [task | {column: f"{task[column]} bad"} if at in numbers else task for at, task in enumerate(tasks)]
