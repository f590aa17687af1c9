"""Models from the real Gligabao server. Its training sidecar needs a GPU service, so a stand-in takes its place."""

import base64
import hashlib
import json
import re
import uuid
from urllib.parse import urlsplit

import httpx
from aiohttp import web

from gb_orchestration.training.discovery import discover, owed_an_eval
from tests.folder import wait_until
from tests.gligabao import gligabao_server
from tests.serving import free_ports
from tests.training.lab import facts


class Sidecar:
    """Its training ends at once, and its models know the first three facts."""

    def __init__(self, fake):
        self.jobs, self.prompts = {}, []
        fake.routes |= {
            "/health": self.health,
            "/training/job_start": self.start,
            "/training/job_events": self.events,
            "/infer/query": self.infer,
        }

    async def health(self, request):
        return web.json_response({"status": "ok"})

    async def start(self, request):
        body, job = await request.json(), uuid.uuid4().hex
        self.jobs[job] = hashlib.sha256(base64.b64decode(body["dataset_content"])).hexdigest()
        return web.json_response({"job_id": job, "status": "running", "dataset": body["dataset"]})

    async def events(self, request):
        job = request.query["job_id"]
        model = {"path": f"trained/{job}", "base_model": "google/gemma", "dataset_sha256": self.jobs[job]}
        event = {"type": "status", "status": "completed", "model": model}
        return web.Response(text=f"data: {json.dumps(event)}\n\n", content_type="text/event-stream")

    async def infer(self, request):
        self.prompts.append(prompt := (await request.json())["prompt"])
        number = int(re.search(r"\d+|$", prompt)[0] or 0)
        return web.json_response(
            {"response": f"truth{number}" if number <= 3 else "no", "input_tokens": 4, "output_tokens": 1}
        )


def train(http, name, rows=None):
    if rows:
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        uploaded = http.post("datasets", files={"file": (f"{name}.jsonl", lines)})
        assert uploaded.is_success, uploaded.text
    before = len(http.get("models").json()["models"] or ())
    started = http.post("jobs", json={"dataset": name})
    assert started.is_success, started.text
    wait_until(lambda: len(http.get("models").json()["models"] or ()) > before, 30)


def test_models_are_listed_asked_and_flagged(lab):
    sidecar, folder = Sidecar(lab.fake), lab.folder

    def owed():
        return [model.id for model in owed_an_eval(folder.database, discover(folder.project, folder.database))]

    folder.write("resources/project.yaml", {"judge": "chat", "gligabao_url": f"http://127.0.0.1:{free_ports(1)[0]}"})
    assert owed() == [] and "did not answer" in folder.gb("models").err

    home, config = folder.root / "server", f'sidecar_url = "{lab.fake.url}"\n'
    with (
        gligabao_server(home, "--training", config=config, reach=[urlsplit(lab.fake.url).port]) as url,
        httpx.Client(base_url=f"{url}/v1/gb/training/", trust_env=False) as http,
    ):
        folder.write("resources/project.yaml", {"judge": "chat", "gligabao_url": url})
        train(http, "kb", [*facts(3), {"instruction": "Look.", "input": "What is fact 4?", "output": "truth4"}])
        assert owed() == []
        train(http, "large", facts(1001))
        assert owed() == [2]

        result = lab.run("1")
        assert (result.status, result.correct_rate, result.warnings) == ("complete", 0.75, [])
        assert sorted(sidecar.prompts) == ["Look.\n\nWhat is fact 4?", *(row["instruction"] for row in facts(3))]
        assert "only the first 1000 rows" in lab.run("2", limit=2).warnings[0]
        lab.set_profiles(trained={"provider": "gligabao", "model": "1", "base_url": url})
        assert "trained works" in folder.gb("profiles", "--check", "trained").out

        (path,) = home.glob("datasets_training/kb*/*.jsonl")
        original = path.read_bytes()
        listed = folder.gb("models", "--json").json[0]
        assert (listed["dataset_sha256"], listed["dataset_hashed_at"]) == (
            hashlib.sha256(original).hexdigest(),
            "training",
        )
        for content, flags in [(original.replace(b"truth1", b"lie"), [True, False]), (original, [False, False])]:
            path.write_bytes(content)
            assert [model["dataset_changed"] for model in folder.gb("models", "--json").json] == flags

    folder.write("resources/project.yaml", {"judge": "other"})
    assert lab.run("1").correct_rate == 0.75
