import asyncio

import dagster as dg
import pandas as pd
import pytest

from gb_orchestration import api
from tests.fakes.provider import Status
from tests.grading.samples import exported, paired_tasks
from tests.knowledge.scripted import scripted_profiles
from tests.training.lab import Lab


@pytest.fixture
def frame(folder, fake):
    folder.profiles(j=fake.profile())
    return pd.DataFrame(paired_tasks(4)).rename(columns={"prompt": "question"}).set_index("task_id")


def test_a_frame_is_graded_inside_a_running_loop(folder, fake, frame):
    async def notebook_cell():
        return api.grade(frame, "r", "j", columns={"prompt": "question"}, rubric="Be brief.")

    graded = asyncio.run(notebook_cell())
    assert graded["task_id"].tolist() == ["t0", "t1", "t2", "t3"]
    assert graded["j.preference.a"].tolist() == [row["j.preference.a"] for row in exported(folder, "r")]
    assert {request.state["rubric"] for request in fake.requests} == {"Be brief."}
    pd.testing.assert_frame_equal(api.load("r"), graded)
    assert api.report("r") == folder.gb("report", "r", "--json").json


def test_training_and_knowledge_runs_load_too(folder, fake):
    Lab(folder, fake).add("m", count=3)
    folder.gb("training", "m")
    assert api.load("m")[["judge", "score"]].values.tolist() == [["chat", 5]] * 3

    folder.profiles(**scripted_profiles(fake, "openai"))
    folder.gb("knowledge", "job_change", "--experiment", "m", "--profile", "good")
    assert api.load("m", "knowledge")[["judge", "name", "verdict"]].values.tolist() == [["good", "job_change", "pass"]]
    with pytest.raises(api.GbError, match="Say which"):
        api.load("m")


def test_an_incomplete_run_raises_and_can_be_loaded(fake, frame):
    fake.fault = lambda request: Status(400) if request.state["task"]["prompt"] == "Question 1" else None
    with pytest.raises(api.Incomplete, match="3 unanswered"):
        api.grade(frame, "r", "j", columns={"prompt": "question"})
    assert api.load("r")["j.a.correct"].isna().tolist() == [False, True, False, False]


def test_a_missing_column_is_named(frame):
    with pytest.raises(api.GbError, match="prompt=question"):
        api.grade(frame, "r", "j")


def test_another_dagster_project_can_merge_the_definitions(folder):
    from gb_orchestration.definitions import eval_definitions

    @dg.asset(deps=["comparison"])
    def their_dashboard():
        return 1

    theirs = dg.Definitions(
        assets=[their_dashboard], resources={"io_manager": dg.InMemoryIOManager()}, executor=dg.multiprocess_executor
    )
    merged = dg.Definitions.merge(theirs, eval_definitions())
    dg.Definitions.validate_loadable(merged)
    names = {key.to_user_string() for key in merged.resolve_asset_graph().materializable_asset_keys}
    assert names >= {
        *("their_dashboard", "snapshot", "graded_responses", "task_groups", "preferences", "comparison"),
        *("trained_model", "training_eval_scores", "knowledge_eval_results", "knowledge_experiment"),
    }
