"""Drives the engine as an eval would. `Judged.start` runs this module as a program."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from gb_orchestration.errors import GbError
from gb_orchestration.models.calls import Call, Judgement
from gb_orchestration.models.engine import open_engine
from gb_orchestration.models.loop import run_async
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.progress import Tally
from gb_orchestration.models.questions import Question
from gb_orchestration.store import attempts
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import add_judging
from tests.fakes.answers import default_judge

QUESTIONS = {"correct": Question(type="noul", instructions="Is it right?")}


def call(number, **fields):
    return Call("grade", str(number), Judgement({"n": f"{number:06}"}, QUESTIONS), **fields)


def calls(count, first=0):
    return [call(number) for number in range(first, first + count)]


def number_of(request):
    return int(request.state["n"])


def values(outcomes):
    return {item: one.value for item, one in outcomes.items()}


def expected(count, method="native"):
    wanted = {n: default_judge({"n": f"{n:06}"}, "correct", QUESTIONS["correct"].wire) for n in range(count)}
    return {str(n): {"correct": {"p": [p["false"], p["true"]], "method": method}} for n, p in wanted.items()}


class Judged:
    """One run under one judge, which can be asked again and again, as by a command that is run again."""

    def __init__(self, url, run="run", judge="judge"):
        self.url, self.database = url, Database(url)
        self.id = add_judging(self.database, "grading", run, judge, {}).id

    def engine(self, max_cost=5.0, caps=()):
        self.tally = Tally("test", 0)
        return open_engine(self.database, self.id, max_cost, self.tally, caps)

    def ask_all(self, fields, asked, max_cost=5.0, caps=(), each=lambda outcome: None):
        async def work():
            async with self.engine(max_cost, caps) as engine:
                await engine.ask_all(Profile(**fields), asked, each)

        run_async(work())
        return self.outcomes

    def start(self, fields, count, first=0, max_cost=5.0):
        """The same in another process."""
        return subprocess.Popen(
            [sys.executable, "-m", __name__, self.url, json.dumps(fields), str(first), str(count), str(max_cost)],
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    @property
    def outcomes(self):
        return {one.item: one for one in attempts.read_outcomes(self.database, self.id, "grade")}

    def items(self, status):
        return sorted(int(item) for item, one in self.outcomes.items() if one.status == status)

    def trace(self, number):
        return attempts.trace(self.database, self.id, "grade", [str(number)])[str(number)]

    @property
    def costs(self):
        return attempts.costs(self.database, self.id)

    @property
    def spent(self):
        return self.costs[1]


if __name__ == "__main__":
    url, fields, first, count, max_cost = sys.argv[1:]
    try:
        Judged(url).ask_all(json.loads(fields), calls(int(count), int(first)), float(max_cost))
    except GbError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        sys.exit(130)
