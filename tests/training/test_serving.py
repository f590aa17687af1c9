"""The API, the pages and the sensors, against one real `gb serve`."""

import json
import subprocess
import sys
import time

import pytest

from gb_orchestration.store.training import read_marks
from tests.browser import browser_page
from tests.fakes.provider import HANG, FakeProvider
from tests.folder import ProjectFolder, wait_until
from tests.serving import serving
from tests.training.lab import FINE_TUNE, Lab

pytestmark = pytest.mark.xdist_group("training-serve")

API = "/v1/gb/training"
CURL = """curl -X POST localhost:7878/v1/gb/training/models/1/evals -d '{"limit":50,"batch_size":10}'"""
CHECKS = """query ($asset: String!, $check: String!) {
  assetCheckExecutions(assetKey: {path: [$asset]}, checkName: $check, limit: 20) {status evaluation {partition}}}"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with FakeProvider() as fake:
        lab = Lab(ProjectFolder(tmp_path_factory.mktemp("served")), fake)
        lab.add("first", count=60)
        lab.add("second", count=12, dataset="second.jsonl")
        with serving(lab.folder) as lab.served:
            wait_until(lambda: len(read_marks(lab.folder.database, "source")) == 2)
            assert not fake.requests
            yield lab


def events(lab, eval_id):
    with lab.served.http.stream("GET", f"{API}/evals/{eval_id}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        for line in stream.iter_lines():
            if line.startswith("event: "):
                name = line.removeprefix("event: ")
            elif line.startswith("data: "):
                yield name, json.loads(line.removeprefix("data: "))


def test_the_curl_line_and_the_stream(lab):
    lab.fake.requests.clear()
    lab.fake.latency = lambda request: 2.5 if "fact 50?" in str(request.body) and not request.schema else 0
    line = CURL.replace("7878", lab.served.url.rpartition(":")[2])
    printed = subprocess.run(
        f"{line} -s --noproxy '*' -w ' %{{http_code}}'", shell=True, capture_output=True, text=True
    )
    body, _, status = printed.stdout.rpartition(" ")
    eval_id = json.loads(body)["id"]
    assert status == "202"
    assert lab.served.http.post(f"{API}/models/1/evals", json={"limit": 50}).status_code == 409

    sent = list(events(lab, eval_id))
    names = [name for name, _ in sent]
    assert (names[0], names[-1], names.count("answer")) == ("snapshot", "end", 50)
    assert sum(len(data["cases"]) for name, data in sent if name == "batch") == 50
    assert "answer" in names[names.index("batch") :]
    assert (sent[-1][1]["status"], sent[-1][1]["mean_score"]) == ("complete", 5)
    assert (len(lab.asked), len(lab.batches)) == (50, 5)
    assert [name for name, _ in events(lab, eval_id)] == ["snapshot", "end"]

    result = lab.served.http.get(f"{API}/evals/{eval_id}").json()
    assert (result["counts"]["correct"], result["cases"][6]["reason"]) == (50, "about What is fact 7?")
    assert [one["id"] for one in lab.served.http.get(f"{API}/models/1/evals").json()["evals"]] == [eval_id]
    assert lab.served.http.post(f"{API}/evals/{eval_id}/cancel").status_code == 409
    query = (
        "query ($id: ID!) {logsForRun(runId: $id) {... on EventConnection {events {... on MessageEvent {message}}}}}"
    )
    assert "Answers and scores of first: " in str(lab.served.graphql(query, {"id": result["dagster_run_id"]}))


def test_bad_requests_are_refused_with_their_cause(lab, tmp_path):
    before = len(lab.fake.requests)
    (outside := tmp_path / "outside.jsonl").write_text('{"question": "1", "answer": "private"}')
    refused = [
        ("models/1/evals", "{", 400, "not valid JSON"),
        ("models/1/evals", '{"batch_size": 26}', 400, "batch_size"),
        ("models/1/evals", '{"limit": true}', 400, "limit"),
        ("models/1/evals", '{"limt": 5}', 400, "limt"),
        ("models/1/evals", '{"judge_model": "nobody"}', 400, "no profile named"),
        ("models/1/evals", '{"judge_model": "claude"}', 400, "ANTHROPIC_API_KEY"),
        ("models/1/evals", json.dumps({"dataset": str(outside)}), 400, "inside the project"),
        ("models/99/evals", "{}", 404, "no model 99"),
        ("evals/99/cancel", "", 404, "no training eval 99"),
    ]
    for path, body, status, cause in refused:
        answer = lab.served.http.post(f"{API}/{path}", content=body)
        assert (answer.status_code, cause in answer.json()["error"]) == (status, True), answer.text
    from_elsewhere = lab.served.http.post(f"{API}/models/1/evals", headers={"origin": "http://127.0.0.1:9"})
    assert from_elsewhere.status_code == 403 and len(lab.fake.requests) == before
    assert [one["judge"] for one in lab.served.http.get(f"{API}/models/1").json()["evals"]] in ([], ["chat"])
    assert f"{API}/evals/{{eval_id}}/events" in lab.served.http.get("/openapi.json").json()["paths"]


def test_the_eval_button_cancelling_there_or_in_dagster_and_resuming(lab):
    lab.fake.requests.clear()
    lab.answer = lambda model, number: "<img src=x onerror=alert(1)>" if number == 1 else f"truth{number}"

    def hang_from(first):
        late = [f"fact {number}?" for number in range(first, 13)]
        lab.fake.fault = lambda one: HANG if not one.schema and any(q in str(one.body) for q in late) else None

    hang_from(7)
    with browser_page() as page:
        page.set_default_timeout(120_000)
        page.goto(f"{lab.served.url}/models")
        page.fill("[name=batch_size]", "4")
        page.click("#model-2 button")
        page.wait_for_selector("text=6 answered and 4 scored, of 12")
        assert "<img src=x" in page.inner_text("#cases") and not page.query_selector("#cases img")
        page.click("#cancel")
        page.wait_for_selector("#status:text('cancelled')")

        hang_from(11)
        page.click("#resume")
        page.wait_for_selector("text=10 answered and 8 scored, of 12")
        run_id = page.get_attribute("#run", "href").rpartition("/")[2]
        lab.served.graphql("mutation ($id: String!) {terminateRun(runId: $id) {__typename}}", {"id": run_id})
        page.wait_for_selector("#status:text('cancelled')")
        assert "7 of 8 scored" in page.inner_text("#headline")

    hang_from(13)
    assert lab.run("second", batch_size=4).scored == 12
    assert sum(request.status == 200 for request in lab.asked) == 12 and len(lab.batches) == 3


def test_a_changed_dataset_turns_the_checks_red_until_it_is_restored(lab):
    def checks():
        own = lab.served.graphql(CHECKS, {"asset": "trained_model", "check": "dataset_unchanged"})
        every = lab.served.graphql(CHECKS, {"asset": "training_datasets", "check": "all_datasets_unchanged"})
        done = [one for one in reversed(own["assetCheckExecutions"]) if one["evaluation"]]
        latest = {one["evaluation"]["partition"]: one["status"] for one in done}
        time.sleep(0.5)
        return latest.get("first"), latest.get("second"), *(one["status"] for one in every["assetCheckExecutions"][:1])

    wait_until(lambda: checks() == ("SUCCEEDED",) * 3)
    path = lab.folder.root / "second.jsonl"
    original = path.read_bytes()
    path.write_bytes(original + b"\n")
    wait_until(lambda: checks() == ("SUCCEEDED", "FAILED", "FAILED"))
    assert lab.served.http.get("/models").text.count("dataset changed") == 1
    path.write_bytes(original)
    wait_until(lambda: checks() == ("SUCCEEDED",) * 3)
    assert "dataset changed" not in lab.served.http.get("/models").text


def test_the_sensor_finds_that_a_real_fine_tune_beats_its_base_model(lab):
    lab.folder.write("resources/project.yaml", {"judge": "local"})
    command = [sys.executable, FINE_TUNE, lab.folder.root / "checkpoints" / "facts", "--steps", "20"]
    subprocess.run(command, check=True, capture_output=True)

    def evals():
        time.sleep(1)
        return lab.served.http.get(f"{API}/models/3/evals").json().get("evals")

    (started,) = wait_until(evals)
    *_, (_, result) = events(lab, started["id"])
    assert (result["status"], result["judge"], result["controls_passed"]) == ("complete", "local", True)
    assert result["correct_rate"] >= 0.75 and result["baseline"]["correct_rate"] <= 0.15
    assert result["baseline"]["gain"]["mean_score_ci"][0] > 1
