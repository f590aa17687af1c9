"""The `comparison` asset, its check and its sensor."""

import dagster as dg
import pytest

from gb_orchestration.assets.comparison import COMPARISON
from gb_orchestration.assets.grading_source import PARTITIONS
from gb_orchestration.automation import grading
from gb_orchestration.automation.comparison import MOST_TRIES, refresh_comparison, refresh_comparisons
from gb_orchestration.automation.launch import open_instance
from gb_orchestration.grading.verdict.build import review_run
from gb_orchestration.project import PAGES_FILE
from gb_orchestration.report.grading.embedding import traces
from gb_orchestration.resources.defaults import RESOURCES
from tests.grading.labelling import judge, label
from tests.grading.samples import paired_tasks
from tests.services import postgres
from tests.verdict.runs import judged_run, numbered, report


def definitions(folder):
    return dg.Definitions.merge(grading.definitions(folder.project), dg.Definitions(resources=RESOURCES))


def compare(folder, **config):
    instance = open_instance(folder.project)
    PARTITIONS.register(instance, runs=["r"])
    job = definitions(folder).resolve_job_def("compare")
    return job.execute_in_process({"ops": {"comparison": {"config": config}}}, instance, partition_key="r")


def test_the_asset_shows_the_verdict_and_its_check_is_the_gate(folder):
    judged_run(folder, "A" * 70 + "B" * 30)
    (folder.project.home / PAGES_FILE).write_text("http://127.0.0.1:7001")
    result = compare(folder)
    (made,) = result.asset_materializations_for_node("comparison")
    assert made.metadata["verdict"].value == report(folder)["sentence"]
    assert made.metadata["report"].value == "http://127.0.0.1:7001/runs/r"
    assert made.metadata["at_a_glance"].value.splitlines()[1:3] == [
        "    j: 70%",
        f"    {'.' * 16}|{'.' * 8}{'=' * 8}O{'=' * 7}",
    ]
    assert made.metadata["win_rates"].records[0].data["Win rate"].startswith("70.0%")
    assert "data:image/svg+xml" in made.metadata["chart"].value
    assert result.output_for_node("comparison")["win_rate"].tolist() == [pytest.approx(0.7)]
    (check,) = result.get_asset_check_evaluations()
    assert (check.passed, check.severity, check.metadata["candidate"].value) == (
        False,
        dg.AssetCheckSeverity.WARN,
        "model-b",
    )
    for config, passed in (({"candidate": "model-a"}, True), ({"margin": 0.3}, True), ({"baseline": "nobody"}, False)):
        assert compare(folder, **config).get_asset_check_evaluations()[0].passed is passed


def test_the_sensor_asks_once_for_each_arrival_of_a_judge_or_labels(folder):
    instance, cursor, loaded, launched = open_instance(folder.project), None, definitions(folder), {}

    def tick():
        nonlocal cursor
        context = dg.build_sensor_context(instance_ref=instance.get_ref(), cursor=cursor, definitions=loaded)
        result = refresh_comparisons.evaluate_tick(context)
        cursor = result.cursor
        new = {request.run_key: request for request in result.run_requests if request.run_key not in launched}
        launched.update(new)
        return [request.partition_key for request in new.values()]

    judged_run(folder, "AB" * 30)
    for _ in range(MOST_TRIES):
        assert (tick(), tick()) == (["r"], [])
        tags = [*launched.values()][-1].tags
        instance.add_run(dg.DagsterRun("compare", tags=tags, status=dg.DagsterRunStatus.FAILURE))
    assert tick() == []
    label(folder, "r", numbered("AB" * 30))
    assert tick() == ["r"]
    compare(folder)
    assert "agrees with people on 100.0%" in folder.gb("runs", "--json").json[0]["headline"]
    assert tick() == []

    judge(folder, "r", "second", numbered("AB" * 30))
    refresh_comparison(folder.project, "r")
    assert tick() == []
    assert len(instance.fetch_materializations(COMPARISON, limit=5).records) == 2


def test_headlines_and_cached_traces_on_postgres(folder, fake, monkeypatch):
    folder.profiles(j=fake.profile())
    with postgres() as server:
        monkeypatch.setenv("GB_DATABASE_URL", server.url)
        for run in ("first", "cached"):
            folder.gb("grade", folder.write("in.jsonl", paired_tasks(2)), "--run", run, "--judge", "j")
        assert "on 2 tasks" in folder.gb("runs", "--json").json[0]["headline"]
        (attempts,) = traces(folder.database, review_run(folder.database, "cached"))
    assert {position: len(its) for position, its in attempts.items()} == {0: 3, 1: 3}
    assert len(fake.requests) == 6
