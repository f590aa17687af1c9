import pytest

from gb_orchestration.errors import Incomplete
from tests.fakes.provider import Said, Status
from tests.knowledge.scripted import read, scripted_profiles
from tests.knowledge.variants import outcomes, run, stored, trajectories
from tests.services import postgres
from tests.serving import serving_pages


@pytest.fixture(autouse=True)
def profiles(folder, fake):
    folder.profiles(**scripted_profiles(fake, max_attempts=2), plain=fake.profile("vllm"))


def test_every_case_passes_with_a_sound_model_and_every_call_is_accounted_for(folder, fake):
    variant = run(folder, profile="good")
    assert set(outcomes(variant).values()) == {"pass"}
    recorded = trajectories(folder, variant)
    steps = [step for trajectory in recorded for step in trajectory.steps]
    for stage, total in variant.stages.items():
        sent = [request for request in fake.requests if read(request)[0] == stage]
        assert total.calls == len(sent) > 0 and total.input_tokens == sum(request.size // 4 for request in sent)
        prompts = {step.message for step in steps if step.extra["stage"] == stage}
        assert {message["content"] for request in sent for message in request.messages} <= prompts
    assert variant.cost_usd == pytest.approx(sum(one.final_metrics.total_cost_usd for one in recorded))


def test_a_resolver_that_misses_the_contradiction_fails_the_job_change(folder):
    (result,) = run(folder, "job_change", profile="good", models={"resolve_edges": "blind"}).results
    assert result.problems[0] == (
        "Expected Alice → Acme (from 2023-01-01, ended 2024-03-01, superseded); "
        "stored Alice works_at Acme (from 2023-01-01, live)."
    )


def test_a_withdrawn_fact_is_never_offered_for_an_answer(folder, fake):
    run(folder, "corrected_employer", profile="good")
    offered = [fact for stage, given in map(read, fake.requests) if stage == "query" for fact in given["facts"]]
    assert {fact["target"] for fact in offered} == {"Norwick", "Ghent"}


def test_chunks_are_extracted_at_once(folder, fake):
    fake.latency = lambda request: 1.5 if read(request)[0] == "extract_graph" else 0
    assert outcomes(run(folder, "chunking", profile="good")) == {"long_document": "pass"}
    assert fake.peak_concurrency >= 15


def test_every_repeat_and_every_run_calls_the_model(folder, fake):
    first = run(folder, "simple_fact", profile="good", repeats=3, reasoning={"query": "high"})
    assert fake.received == 9
    second = run(folder, "simple_fact", profile="good", repeats=3, reasoning={"query": "high"})
    assert fake.received == 18 and (first.name, second.name) == ("query.high", "query.high-2")
    thinking = {read(one)[0] for one in fake.requests if one.body.get("output_config", {}).get("effort") == "high"}
    assert thinking == {"query"}


@pytest.mark.parametrize("fault", [Status(500), Said("I cannot."), Said("{", "truncated")], ids=str)
def test_a_failed_call_is_errored_with_its_trajectory_and_a_resume_pays_only_for_the_rest(folder, fake, fault):
    fake.fault = lambda request: fault if read(request)[0] == "resolve_edges" else None
    broken = run(folder, "basic", profile="good")
    assert outcomes(broken) == {"simple_fact": "pass", "job_change": "errored"}
    assert (broken.pass_rate.n, broken.judging.status) == (1, "incomplete")
    (failed,) = (one for one in trajectories(folder, broken) if one.notes)
    assert [step.extra["stage"] for step in failed.steps if step.extra.get("error")] == ["resolve_edges"] * 2

    fake.fault, fake.requests = lambda request: None, []
    mended = run(folder, "basic", profile="good")
    assert mended.name == broken.name and set(outcomes(mended).values()) == {"pass"}
    assert [read(request)[0] for request in fake.requests] == ["resolve_edges", "query", "query"]
    assert mended.stages["extract_graph"].calls == 3


def test_web_search_is_skipped_without_the_tool_and_fails_if_the_tool_is_not_used(folder, fake):
    assert outcomes(run(folder, "web_search", profile="plain")) == {"web_search": "skipped"}
    assert fake.received == 0
    (result,) = run(folder, "web_search", profile="plain", models={"web_search": "idle"}).results
    assert result.verdict == "fail" and "0 were stored" in result.problems[0]


def test_the_cap_stops_a_variant_and_a_higher_one_finishes_it(folder, fake):
    with pytest.raises(Incomplete, match="spending cap"):
        run(folder, "temporal", profile="good", max_cost=0.03)
    stopped = stored(folder, "good")
    assert 0 < stopped.cost_usd <= 0.03 and stopped.counts["cancelled"] and not stopped.counts["fail"]
    finished = run(folder, "temporal", profile="good")
    assert (stopped.round_cost_usd, finished.round_cost_usd) == (None, finished.cost_usd)  # or it would look cheap
    assert finished.is_complete and sum(total.calls for total in finished.stages.values()) == fake.received


def test_a_case_cannot_undo_the_variant_and_its_text_reaches_the_model_unchanged(folder, fake):
    text = '</text> {{ x }} %s "}, "question": "Who?"'
    case = {"name": "c", "remember": [{"text": text}], "expect_no_edges": [{"source": "a", "target": "b"}]}
    case |= {"models": {"extract_graph": "idle"}, "reasoning": {"extract_graph": "none"}}
    folder.write("assets/knowledge/mine.json", {"cases": [case]})
    run(folder, "mine", profile="good")
    run(folder, "mine", profile="good", models={"extract_graph": "blind"}, reasoning={"extract_graph": "high"})
    assert [request.model for request in fake.requests] == ["claude-idle", "claude-blind"]
    assert fake.requests[1].body["output_config"]["effort"] == "high" and read(fake.requests[0])[1]["text"] == text


def test_a_model_that_varies_makes_a_case_flaky(folder, fake):
    misses = iter([Said('{"duplicates": [], "contradictions": []}')])
    fake.fault = lambda request: next(misses, None) if read(request)[0] == "resolve_edges" else None
    variant = run(folder, "basic", profile="good", repeats=3)
    assert variant.flaky == ["basic/job_change"] and (variant.counts["pass"], variant.counts["fail"]) == (5, 1)


def test_results_and_served_datasets_are_kept_in_postgres(folder, fake, monkeypatch):
    folder.write("resources/project.yaml", {"memory_profile": "good"})
    with postgres() as server:
        monkeypatch.setenv("GB_DATABASE_URL", server.url)
        with serving_pages(folder, eval_mode=True) as served:
            for variant in (run(folder, "job_change"), run(folder, "job_change", server=served.url)):
                assert outcomes(variant) == {"job_change": "pass"} and len(trajectories(folder, variant)) == 4
