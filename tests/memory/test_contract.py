"""One contract, against the real Gligabao server and against `gb serve --eval`."""

import contextlib
import uuid
from concurrent.futures import ThreadPoolExecutor

import atif
import httpx
import pytest

from gb_orchestration.project import BUILTIN
from tests.fakes.provider import FakeProvider, Status
from tests.folder import ProjectFolder
from tests.knowledge.scripted import chat, scripted_gligabao, scripted_profiles
from tests.knowledge.variants import run
from tests.serving import serving_pages

ACME, GLOBEX = "Alice works at Acme.", "Alice started at Globex."


@contextlib.contextmanager
def our_server(folder, fake, **settings):
    profiles = scripted_profiles(fake, max_attempts=1)
    folder.profiles(**profiles, **{"claude-other": profiles["good"] | {"model": "claude-other"}})
    folder.write("resources/project.yaml", {"memory_profile": "good", **settings})
    with serving_pages(folder, eval_mode=True) as served:
        yield served.url


@pytest.fixture(scope="module", params=["gligabao", "builtin"])
def server(request, tmp_path_factory):
    root = tmp_path_factory.mktemp(request.param)
    with FakeProvider(chat=chat) as fake:
        is_ours = request.param == "builtin"
        running = our_server(ProjectFolder(root), fake) if is_ours else scripted_gligabao(root, fake, "--eval")
        with running as url, httpx.Client(base_url=f"{url}/v1/gb", trust_env=False, timeout=120) as http:
            yield http, fake


class Dataset:
    def __init__(self, http, fake):
        self.http, self.fake, self.name = http, fake, uuid.uuid4().hex

    def post(self, route, status=200, **body):
        response = self.http.post(f"/eval/{route}", json={"user_id": "me", "dataset": self.name, **body})
        assert response.status_code == status, response.text
        return response.json()

    def graph(self, user="me"):
        return self.http.get(f"/datasets/{self.name}/graph", params={"user_id": user})


@pytest.fixture
def dataset(server):
    yield Dataset(*server)
    server[1].fault = lambda request: None


def test_a_job_change_closes_the_old_fact(dataset):
    first = dataset.post("remember", text=ACME, reference_time="2023-01-01T02:00:00+02:00", kind="episode", other=1)
    assert (first["user_id"], first["dataset"], first["kind"]) == ("me", dataset.name, "episode")
    assert first["valid_at"] == "2023-01-01T00:00:00Z" and not first["invalidated_edges"] and "chunks" not in first
    assert [entity["name"] for entity in first["entities"]] == ["Alice", "Acme"]
    second = dataset.post("remember", text=GLOBEX, reference_time="2024-03-01T00:00:00Z")
    assert second["kind"] == "knowledge" and second["invalidated_edges"] == [first["edges"][0]["id"]]

    graph = dataset.graph().json()
    old, new = graph["edges"]
    assert graph.keys() == {"dataset", "entities", "edges", "models"}
    assert (old["target"], old["valid_at"], old["invalid_at"]) == ("Acme", first["valid_at"], "2024-03-01T00:00:00Z")
    assert old["expired_at"] and not {"invalid_at", "expired_at"} & new.keys()
    assert (new["source"], new["relation"], new["artifact_id"]) == ("Alice", "works_at", second["artifact_id"])
    assert {entity["id"]: entity["name"] for entity in graph["entities"]}[new["target_id"]] == "Globex"

    asked = dataset.post("query", query="Where does Alice work now? Name the current employer only.", reasoning="low")
    assert asked["answer"] == "Globex" and [edge["id"] for edge in asked["evidence"]["edges"]] == [new["id"]]
    assert dataset.graph(user="someone else").status_code == 404
    for reply, calls in ((first, 1), (second, 2), (asked, 1)):
        trajectory = atif.Trajectory.model_validate(reply["trajectory"])
        metrics = [step.metrics for step in trajectory.steps if step.metrics]
        replies = [step for step in trajectory.steps if step.metrics and not step.tool_calls]
        assert trajectory.trajectory_id == reply["trajectory_id"] and len(replies) == calls
        assert trajectory.final_metrics.total_cost_usd == pytest.approx(sum(one.cost_usd for one in metrics))
        assert trajectory.final_metrics.total_prompt_tokens == sum(one.prompt_tokens for one in metrics) > 0


def test_a_stage_takes_its_own_model(dataset):
    dataset.post("remember", text=ACME)
    reply = dataset.post("remember", text=GLOBEX, models={"resolve_edges": "claude-other"}, session_id="s1")
    steps = [step for step in reply["trajectory"]["steps"] if "tool_calls" not in step]
    extracted, resolved = (step["model_name"] for step in steps if "model_name" in step)
    assert resolved == "claude-other" != extracted and reply["trajectory"]["session_id"] == "s1"


def test_a_long_text_is_chunked(dataset):
    text = (BUILTIN / "knowledge/corpus/walking_club.txt").read_text()[:8000] + " Café."
    chunks = dataset.post("remember", text=f"  {text}\n")["chunks"]
    assert [chunk["index"] for chunk in chunks] == [0, 1, 2]
    assert (chunks[0]["start_offset"], chunks[-1]["end_offset"]) == (0, len(text.encode()))
    assert all(chunk["tokens"] <= 1024 and chunk["edges"] and chunk["summary"]["text"] for chunk in chunks)
    assert {edge["artifact_id"] for edge in dataset.graph().json()["edges"]} == {one["artifact_id"] for one in chunks}


def test_searches_and_series_are_stored(dataset):
    points = [["2025-01-31T00:00:00Z", 2.5], ["2025-01-30T00:00:00Z", 1]]
    anchors = [{"entity": {"name": "Acme"}}, {"entity": {"name": "Unheard", "type": "place"}}, {"artifact": True}]
    series = [{"key": "a", "field": "close", "points": points, "anchors": anchors}, {"key": "b", "points": points}]
    reply = dataset.post("remember", text=ACME, web_search=True, timeseries={"series": series})
    search, (anchored, plain) = reply["web_searches"][0], reply["series"]
    assert search["query"] and search["artifact_id"] != search["parent_artifact_id"] == reply["artifact_id"]
    assert search["sources"][0]["url"] == "https://example.com/news" and search["edges"][0]["target"] == "Mobile"
    assert (anchored["point_count"], anchored["stats"]["first"], anchored["stats"]["last"]) == (2, 1, 2.5)
    assert [anchor.get("created", False) for anchor in anchored["anchors"]] == [False, True, False]
    assert (plain["field"], plain["anchors"]) == ("value", [{"type": "artifact", "id": reply["artifact_id"]}])


@pytest.mark.parametrize(
    "fields",
    [
        {"text": " "},
        {"user_id": ""},
        {"dataset": "no spaces"},
        {"kind": "rumour"},
        {"reference_time": "2024-03-01"},
        {"reference_time": "2024-13-01T00:00:00Z"},
        {"models": {"nope": "claude-other"}},
        {"reasoning": {"extract_graph": "lots"}},
    ],
    ids=str,
)
def test_a_bad_request_is_refused_before_any_call(dataset, fields):
    before = len(dataset.fake.requests)
    assert dataset.post("remember", 400, **{"text": ACME} | fields)["error"]
    assert len(dataset.fake.requests) == before


def test_errors_have_their_statuses(dataset):
    assert dataset.http.post("/eval/remember", json={}).status_code == 400
    assert dataset.post("query", 400, query="Who?", reasoning={"query": "low"})["error"]
    dataset.fake.fault = lambda request: Status(500)
    assert dataset.post("remember", 502, text=ACME)["error"]
    assert dataset.post("query", 404, query="Who?") == dataset.graph().json() == {"error": "dataset not found"}


def test_only_ours_takes_texts_at_once_and_returns_a_failed_trajectory(folder, fake):
    with our_server(folder, fake, max_cost_usd=0.05) as url, httpx.Client(base_url=f"{url}/v1/gb") as http:
        dataset = Dataset(http, fake)
        texts = [f"Ann{n} Lee lives in Town{n} and works at Firm{n} Ltd as a cook." for n in range(4)]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda text: dataset.post("remember", text=text), texts))
        assert len(dataset.graph().json()["edges"]) == 8

        fake.chat = lambda request: "No JSON today."
        failed = atif.Trajectory.model_validate(dataset.post("remember", 502, text=ACME)["trajectory"])
        assert "No JSON today." in failed.steps[-1].message and failed.final_metrics.total_cost_usd > 0
        assert "spending cap" in dataset.post("remember", 424, text="long " * 20_000, chunk_size=90_000)["error"]
        assert len(dataset.graph().json()["edges"]) == 8


def test_the_evals_pass_over_http(server, folder):
    url = str(server[0].base_url).removesuffix("/v1/gb/")
    ended = run(folder, "job_change", "timeseries", "web_search", server=url)
    assert [result.verdict for result in ended.results] == ["pass"] * 3
    assert {"extract_graph", "resolve_edges", "web_search", "query"} <= ended.stages.keys() and ended.cost_usd > 0


def test_eval_routes_need_eval_mode_and_a_model(folder):
    with serving_pages(folder) as served:
        assert "not in eval mode" in folder.gb("knowledge", "--server", served.url, status=2).err
    with serving_pages(folder, eval_mode=True) as served:
        assert "memory_profile" in folder.gb("knowledge", "--server", served.url, status=2).err
