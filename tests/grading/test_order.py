import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gb_orchestration.grading.answers import read_answers
from gb_orchestration.grading.plan import Plan, Scope
from gb_orchestration.grading.run import GradingRun, Snapshot
from gb_orchestration.grading.tasks import Response, Task
from gb_orchestration.models.profile import Profile
from gb_orchestration.store.attempts import Outcome, record
from gb_orchestration.store.database import Database
from tests.grading.test_workflow import SPEC

models = st.lists(st.text(min_size=1, max_size=3), min_size=1, max_size=4, unique=True)
tasks = st.dictionaries(st.text(min_size=1, max_size=5), models, min_size=1, max_size=6)


def plan_of(models_by_task, both_orders):
    made = [
        Task(one, one.encode(), responses=[Response(m, m.encode()) for m in names])
        for one, names in models_by_task.items()
    ]
    run = GradingRun("r", {"definition": SPEC}, Snapshot(made))
    return Plan(run, Scope(both_orders=both_orders), Profile(provider="systemone", model="m"))


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(tasks, st.booleans())
def test_a_judge_that_goes_by_content_gives_the_same_answer_in_any_order(models_by_task, both_orders):
    plan = plan_of(models_by_task, both_orders)
    stage, snapshot = plan.run.workflow.stage("prefer"), plan.run.snapshot

    def by_content(first, second):
        return [0.7, 0.2, 0.1] if first < second else [0.2, 0.7, 0.1]

    outcomes = []
    for call in plan.calls(stage):
        answer = {"p": by_content(*(one["text"] for one in call.request.state["responses"])), "method": "native"}
        outcomes.append(Outcome(stage.id, call.item, "answered", value={"preference": answer}))
    with tempfile.TemporaryDirectory() as folder:
        database = Database(f"sqlite:///{folder}/evals.db")
        with database.write() as connection:
            record(connection, 1, [], outcomes)
        answers = read_answers(database, 1, plan, stage)["preference"]
    assert answers.answered.tolist() == snapshot.comparable
    for row in plan.rows(stage):
        expected = by_content(*(snapshot.responses[side].text for side in snapshot.pairs[row]))
        assert answers.p[row].tolist() == pytest.approx(expected)


@settings(derandomize=True, database=None)
@given(tasks)
def test_the_order_shown_does_not_depend_on_the_order_in_the_file(models_by_task):
    def requests(plan):
        return {call.request.content() for call in plan.calls(plan.run.workflow.stage("prefer"))}

    turned = {task: names[::-1] for task, names in reversed(models_by_task.items())}
    assert requests(plan_of(models_by_task, False)) == requests(plan_of(turned, False))
