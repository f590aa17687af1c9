"""Experiments from the command line, in Dagster and on their pages."""

import re
import signal
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest

from gb_orchestration.assets.knowledge import PARTITIONS, knowledge_eval_results
from gb_orchestration.assets.partitions import partition_key
from gb_orchestration.automation.knowledge import definitions, knowledge_experiments
from gb_orchestration.automation.launch import materialize, open_instance
from gb_orchestration.errors import GbError
from gb_orchestration.resources.defaults import RESOURCES
from gb_orchestration.store.runs import list_judgings
from tests.browser import browser_page
from tests.fakes.provider import HANG
from tests.folder import BIN, wait_until
from tests.knowledge.scripted import read, scripted_profiles
from tests.knowledge.variants import outcomes, run, stored, trajectories
from tests.serving import serving_pages

SCRIPT = Path(__file__).parents[2] / "run_evals.sh"


@pytest.fixture(autouse=True)
def profiles(folder, fake):
    folder.profiles(**scripted_profiles(fake, "openai"))


def test_two_models_for_extract_graph_show_the_lost_facts_and_each_stage_s_cost(folder):
    common = ("knowledge", "--eval", "basic", "move_keeps_job", "--experiment", "x", "--profile", "good")
    folder.gb(*common)
    printed = folder.gb(*common, "--models", "extract_graph=forgetful", "--baseline", "good", status=1).out
    assert "Expected Alice → Lyon (live); it was not stored, only Alice works_at Acme" in printed
    assert (
        "Regression against good. These passed there, and now fail: basic/simple_fact, temporal/move_keeps_job"
        in printed
    )

    sound, lossy = stored(folder, "good"), stored(folder, "extract_graph.forgetful")
    assert lossy.stages["extract_graph"].cost_usd < sound.stages["extract_graph"].cost_usd / 9
    assert (lossy.models("extract_graph"), lossy.models("query")) == (["gpt-forgetful"], ["gpt-good"])
    for variant in (sound, lossy):
        totals = [one.final_metrics.total_cost_usd for one in trajectories(folder, variant)]
        assert sum(stage.cost_usd for stage in variant.stages.values()) == pytest.approx(sum(totals))
    assert lossy.judging.summary["counts"]["fail"] == 2 and lossy.judging.summary["cost_usd"] == lossy.cost_usd

    tables = folder.project.home / "tables"
    assert list(pd.read_parquet(tables / "knowledge_experiment/x.parquet").pass_rate) == [1, pytest.approx(1 / 3)]
    assert list(pd.read_parquet(tables / "knowledge_eval_results/x/good.parquet").verdict) == ["pass"] * 3
    key = dg.AssetCheckKey(knowledge_eval_results.key, "no_regression")
    history = open_instance(folder.project).event_log_storage.get_asset_check_execution_history(key, limit=2)
    assert [record.evaluation.passed for record in history] == [False, True]

    with serving_pages(folder) as served, browser_page() as page:
        page.goto(served.url)
        page.click("a[href='/knowledge/x']")
        lost = page.locator("#mistakes tr", has_text="Alice → Lyon").locator("td").all_inner_texts()
        assert lost[1] == "right" and lost[2].startswith("wrong 1 of 1")
        assert "gpt-forgetful" in page.locator("#stages tr", has_text="extract_graph").last.inner_text()
        page.locator("#cases tr", has_text="job_change").locator("a").first.click()
        assert page.locator(".facts .bar").count() == 2 and page.locator(".facts .bar.ended").count() == 1
        page.locator("summary").nth(1).click()
        assert '"contradictions": [{"new": 0, "existing": 1}]' in page.locator("details[open]").inner_text()
        assert served.http.get("/v1/gb/knowledge/experiments/x").json()["choice"]["cheapest"] == "good"
        for path in ("/knowledge/y", "/knowledge/x/nobody/0", "/v1/gb/knowledge/experiments/x/good/0"):
            assert served.http.get(path).status_code == 404


def test_users_text_stays_text(folder, fake):
    hostile = "<img src=x>\x1b[31m[bold]"
    edges = [{"source": hostile, "target": "b"}]
    case = {"name": hostile, "description": hostile, "remember": [{"text": hostile}], "expect_edges": edges}
    folder.write("assets/knowledge/mine.json", {"name": hostile, "cases": [case]})
    printed = folder.gb("knowledge", hostile, "--profile", "good", "-v", status=1).out
    assert "\x1b" not in printed and "[bold]" in printed
    with serving_pages(folder) as served:
        for path in ("", f"/good/{stored(folder, 'good').results[0].case_sha256}"):
            page = served.http.get(f"/knowledge/default{path}").text
            assert "&lt;img" in page and "<img" not in page


def test_the_two_lines_of_run_evals(folder, fake, monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}:/usr/bin:/bin")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", fake.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key-for-the-fake")
    folder.write("resources/project.yaml", {"memory_profile": "claude"})
    assert "stored: Ada " in folder.gb("knowledge", "--eval", "chunking", "-v").out
    fake.requests.clear()
    line = ["-experiment", "extract-models", "-models", "extract_graph=claude-sonnet-4-5"]
    with folder.start(*line, program=SCRIPT) as process:
        out, err = process.communicate()
    assert process.returncode == 0 and "extract-models, variant extract_graph.claude-sonnet-4-5" in out, err
    used = {(read(request)[0] == "extract_graph", request.model) for request in fake.requests}
    assert used == {(True, "claude-sonnet-4-5"), (False, "claude-haiku-5-5")}


def test_with_no_profile_only_a_free_or_a_named_model_is_called(folder, fake, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key-for-the-fake")
    assert "would suit: claude, gpt, good" in folder.gb("knowledge", status=2).err
    assert fake.received == 0 and not list_judgings(folder.database)
    named = folder.gb("knowledge", "simple_fact", "--models", "extract_graph=thrifty", "--json")
    assert named.json["variant"] == "thrifty" and "runs every stage" in named.err
    folder.profiles(mine=fake.profile("vllm", price_input=None, price_output=None))
    assert run(folder, "simple_fact").name == "mine"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--profile jev", "cannot write text"),
        ("--profile claude", "ANTHROPIC_API_KEY"),
        ("--profile good --models extract=good", "no stage 'extract'"),
        ("--profile good --models query=good,query=idle", "names query twice"),
        ("--profile good --reasoning query=max", "not a thinking level"),
        ("--profile good --eval nope", "no eval or case named"),
        ("--profile good --repeats 0", "--repeats"),
        ("--profile good --experiment a|b", "cannot name"),
        ("--profile good --baseline nobody", "no knowledge run"),
        ("--profile good --margin 5", "--margin"),
        ("--memory nowhere:Memory", "No module named 'nowhere'"),
        ("--memory json:JSONDecoder", "no remember or query method"),
        ("--memory a:B --profile good", "calls its own models"),
    ],
)
def test_a_bad_command_stores_and_spends_nothing(folder, fake, words, message):
    assert message in folder.gb("knowledge", *words.split(), status=2).err
    assert fake.received == 0 and not list_judgings(folder.database)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["cancelled", "killed"])
def test_a_stop_keeps_the_finished_cases_and_a_second_command_waits_its_turn(folder, fake, stop):
    words = ("knowledge", "--eval", "basic", "--profile", "good", "--json")
    fake.fault = lambda request: HANG if read(request)[0] == "resolve_edges" else None
    with folder.start(*words) as process:
        try:
            wait_until(lambda: fake.received == 6 and stored(folder, "good").counts["pass"])
            assert "already running" in folder.gb(*words, status=3).err
        finally:
            process.send_signal(stop)
        process.communicate()
    left = stored(folder, "good")
    assert outcomes(left) == {"simple_fact": "pass", "job_change": "cancelled"}
    expected = (130, "cancelled") if stop == signal.SIGINT else (-9, "interrupted")
    assert (process.returncode, left.judging.status) == expected

    fake.fault = lambda request: None
    resumed = folder.gb(*words)
    assert "Resuming variant good" in resumed.err and resumed.json["counts"]["pass"] == 2 and fake.received == 9


def test_judge_keys_sweep_a_stage_and_the_sensor_refreshes_the_experiment(folder, fake):
    def launch(key, **config):
        resources = {"resources": {"knowledge": {"config": config}}}
        PARTITIONS.register(instance, ["sweep"], [key])
        return materialize(folder.project, [knowledge_eval_results], partition_key("sweep", key), resources)

    def tick(cursor=None):
        code = dg.Definitions.merge(definitions(folder.project), dg.Definitions(resources=RESOURCES))
        return knowledge_experiments(dg.build_sensor_context(instance=instance, cursor=cursor, definitions=code))

    instance, config = open_instance(folder.project), {"evals": ["job_change"], "profile": "good", "baseline": "good"}
    checks = [launch(key, **config).get_asset_check_evaluations()[0] for key in ("good", "resolve_edges.blind")]
    assert [check.passed for check in checks] == [True, False] and fake.received == 10

    again = launch("good").asset_materializations_for_node("knowledge_eval_results")[0]
    assert again.metadata["attempts_made_now"].value == 0 and fake.received == 10
    with pytest.raises(GbError, match="would change its repeats"):
        launch("good", repeats=2)
    with pytest.raises(GbError, match="no profile named 'typo'"):
        launch("typo", evals=["basic"])

    first = tick()
    assert [request.partition_key for request in first.run_requests] == ["sweep"]
    assert not tick(first.cursor).run_requests
    assert "extract_graph.thrifty" in instance.get_dynamic_partitions("knowledge_judges")


def test_the_manual_s_commands_and_case_work(folder, fake):
    manual = (SCRIPT.parent / "docs/knowledge.md").read_text()
    folder.write("assets/knowledge/people.json", re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1])
    scripted = scripted_profiles(fake)
    folder.profiles(claude=scripted["good"], gpt=scripted["thrifty"])
    printed = [folder.gb(*line.split(), "people").out for line in re.findall(r"(?m)^gb (knowledge .*)$", manual)]
    assert "new_job" in printed[0] and "No regression against claude" in printed[-1]
