"""The real Gligabao server as the target."""

import json

import pytest
from aiohttp import web

from gb_orchestration.errors import Incomplete
from tests.fakes.provider import FakeProvider, Status
from tests.gligabao import gligabao_server
from tests.knowledge.scripted import chat, read, scripted_gligabao
from tests.knowledge.variants import outcomes, run, stored, trajectories


@pytest.fixture(scope="module")
def gligabao(tmp_path_factory):
    files = tmp_path_factory.mktemp("gligabao")
    with FakeProvider(chat=chat) as model, scripted_gligabao(files, model, "--eval") as url:
        yield url, model, files


@pytest.fixture
def model(gligabao):
    gligabao[1].requests.clear()
    gligabao[1].fault = lambda request: None
    return gligabao[1]


@pytest.fixture
def url(gligabao, model):
    return gligabao[0]


def test_every_kind_of_case_passes_and_each_call_has_its_stage(folder, url, model, gligabao):
    variant = run(folder, "basic", "chunking", "web_search", "timeseries", server=url, reasoning={"query": "low"})
    assert set(outcomes(variant).values()) == {"pass"} and len(variant.results) == 5
    stages = [read(request)[0] for request in model.requests]
    calls = {stage: total.calls for stage, total in variant.stages.items()}
    assert calls.pop("embed") and calls == {stage: stages.count(stage) for stage in stages}
    assert {read(request)[0] for request in model.requests if "thinking" in request.body} == {"query"}
    ids = [one.trajectory_id for one in trajectories(folder, variant)]
    own_copies = [json.loads((gligabao[2] / f"atif/{one}.json").read_text()) for one in ids]
    totals = [one["final_metrics"]["total_cost_usd"] for one in own_copies]
    assert variant.cost_usd == pytest.approx(sum(totals)) and variant.stages["web_search"].cost_usd > 0.03


def test_a_missed_contradiction_names_the_fact_and_an_unpriced_model_is_not_free(folder, url):
    words = ("job_change", "--server", url, "--models", "resolve_edges=claude-blind", "--repeats", 2, "--json")
    printed = folder.gb("knowledge", *words, status=1).json
    for case in printed["cases"]:
        assert case["problems"][0].endswith("stored Alice works_at Acme (from 2023-01-01, live).")
    assert printed["cost_usd"] is None and printed["stages"]["resolve_edges"]["cost_usd"] is None
    assert printed["stages"]["extract_graph"]["cost_usd"] > 0 and "unknown" in printed["warnings"][0]


def test_an_anchor_with_no_type_finds_the_extracted_entity(folder, url):
    series = {"key": "k", "points": [["2025-01-30", 1]], "anchors": [{"entity": {"name": "Acme"}}]}
    case = {"name": "c", "remember": [{"text": "Alice works at Acme.", "timeseries": {"series": [series]}}]}
    case["expect_series"] = [{"key": "k", "points": 1, "anchor_entity": "Acme"}]
    folder.write("assets/knowledge/mine.json", {"cases": [case]})
    assert outcomes(run(folder, "mine", server=url)) == {"c": "pass"}


def test_series_options_that_only_gligabao_has_reach_it_and_are_skipped_elsewhere(folder, url, fake):
    fact = {"edge": {"source": "Alice", "target": "Acme", "relation": "works_at"}}
    series = {"series": [{"key": "k", "points": [["2025-01-30", 1]], "anchors": [fact]}], "observations": False}
    case = {"name": "c", "remember": [{"text": "Alice works at Acme.", "timeseries": series}]}
    folder.write("assets/knowledge/mine.json", {"cases": [case | {"expect_series": [{"key": "k", "points": 1}]}]})
    folder.profiles(mine=fake.profile("vllm"))
    assert outcomes(run(folder, "mine", server=url)) == {"c": "pass"}
    (result,) = run(folder, "mine", profile="mine").results
    assert result.status == "skipped" and "no anchors by edge or id" in result.problems[0]


def test_the_server_s_own_fault_with_a_late_report_is_found(folder, url):
    (result,) = run(folder, "ended_before_first_report", server=url).results
    assert "stored Greta works_at Ostrava Glassworks (from 2024-09-02, live)" in result.problems[0]


@pytest.mark.parametrize(("case", "stage"), [("job_change", "resolve_edges"), ("web_search", "web_search")])
def test_an_outage_is_errored_and_retried_in_a_fresh_dataset(folder, url, model, case, stage):
    model.fault = lambda request: Status(400) if read(request)[0] == stage else None
    broken = run(folder, case, server=url)
    assert outcomes(broken) == {case: "errored"} and trajectories(folder, broken)
    model.fault = lambda request: None
    assert outcomes(run(folder, case, server=url)) == {case: "pass"} and stored(folder, "server").is_complete


@pytest.mark.parametrize(("models", "cap"), [({}, 0.001), ({"extract_graph": "unpriced"}, 0.2)], ids=str)
def test_the_cap_holds_for_what_the_server_reports(folder, url, model, models, cap):
    with pytest.raises(Incomplete, match="spending cap"):
        run(folder, "temporal", server=url, models=models, max_cost=cap)
    assert 2 < len(model.requests) < 15


def test_what_the_server_would_ignore_is_refused_or_skipped(folder, url, model, fake):
    folder.profiles(elsewhere=fake.profile("anthropic"))
    for option, value, message in [
        ("--models", "query=claude-sonnet-4-5", "would ignore a model for query"),
        ("--profile", "claude", "would ignore it for query"),
        ("--models", "extract_graph=gpt", "only Claude models"),
        ("--models", "extract_graph=elsewhere", "would ignore the base_url"),
        ("--reasoning", "web_search=low", "no thinking level"),
    ]:
        assert message in folder.gb("knowledge", "--server", url, option, value, status=2).err
    assert not model.requests

    case = {"remember": [{"text": "Some words. " * 400}], "expect_min_chunks": 2}
    cases = [case | {"name": str(size), "chunk_size": size} for size in (512, 1024)]
    folder.write("assets/knowledge/mine.json", {"cases": [*cases, case | {"name": "q", "models": {"query": "claude"}}]})
    ended = run(folder, "mine", server=url)
    assert [result.status for result in ended.results] == ["skipped", "completed", "skipped"]
    assert "Set chunk_size = 512 in its config" in ended.results[0].problems[0]


def test_a_server_that_cannot_be_tested_says_why(folder, fake):
    def refusal(url):
        return folder.gb("knowledge", "--server", url, status=2).err

    with gligabao_server(folder.root / "plain") as url:
        assert "not in eval mode" in refusal(url)
    assert "did not answer" in refusal(url)
    with gligabao_server(folder.root / "keyless", "--eval") as url:
        assert "ANTHROPIC_API_KEY" in refusal(url)

    async def version(request):
        return web.json_response({"gligabao": {"version": "0.226.0"}})

    fake.routes["/version"] = version
    assert "removed in 0.225.0" in refusal(fake.url)
    assert "secret" not in refusal(fake.url.replace("//", "//me:secret@"))
