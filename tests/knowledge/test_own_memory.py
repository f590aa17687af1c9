import pytest

from gb_orchestration.errors import Incomplete
from gb_orchestration.knowledge.comparison import regression
from gb_orchestration.report.knowledge import warnings
from tests.knowledge.variants import outcomes, run, trajectories

MODULE = "tests.knowledge.memories"


@pytest.mark.parametrize("memory", ["Empty", "EmptyWithGraph", "Echo", "EchoOfTheLast"])
def test_no_built_in_case_passes_on_a_memory_that_is_empty_or_repeats_its_input(folder, memory):
    ended = outcomes(run(folder, memory=f"{MODULE}:{memory}"))
    assert ended.pop("timeseries") == ("fail" if memory == "EmptyWithGraph" else "skipped")
    assert set(ended.values()) == {"fail"}, ended


def test_checks_that_need_a_graph_run_only_if_there_is_one(folder):
    chosen = ("job_change", "out_of_order", "web_search")
    full, partial = (run(folder, *chosen, memory=f"{MODULE}:{name}") for name in ("LatestWithGraph", "Latest"))
    assert outcomes(full) == outcomes(partial) == dict(zip(chosen, ("pass", "fail", "skipped"), strict=True))
    assert (len(full.results[0].unchecked), len(partial.results[0].unchecked)) == (0, 3)
    assert not warnings(full) and "offers no graph" in warnings(partial)[0]
    assert regression(partial, full).unverified == ["basic/job_change"]
    assert [one.final_metrics.total_cost_usd for one in trajectories(folder, full)] == [0.01] * 8


def test_the_cap_holds_for_the_cost_that_a_memory_reports(folder):
    with pytest.raises(Incomplete, match="spending cap"):
        run(folder, "job_change", memory=f"{MODULE}:Latest", max_cost=0.025)


def test_an_exception_is_errored_and_names_its_place(folder):
    variant = run(folder, "simple_fact", memory=f"{MODULE}:Crashing")
    (result,) = variant.results
    assert (result.status, result.verdict, result.cost_usd) == ("errored", None, None)
    assert "ConnectionError: the index is down" in result.problems[0] and "memories.py, line" in result.problems[0]
    assert "the index is down" in trajectories(folder, variant)[-1].notes


def test_a_class_in_the_project_runs_from_the_command_and_its_prints_stay_out_of_the_json(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder.root / "restored")
    folder.write("my_echo.py", f"from {MODULE} import Echo")
    result = folder.gb("knowledge", "job_change", "--memory", "my_echo:Echo", "--json", status=1)
    (case,) = result.json["cases"]
    assert (case["eval"], case["name"], case["status"], case["verdict"]) == ("basic", "job_change", "completed", "fail")
    assert 'not to mention "Acme"' in case["problems"][0] and "remembering" in result.err
    assert "nothing was tested" in folder.gb("knowledge", "timeseries", "--memory", "my_echo:Echo", status=2).err
