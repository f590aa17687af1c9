"""The `vllm serve` that a run starts: against a stand-in always, and against a real vLLM if GB_TEST_VLLM names one."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
import pytest

from gb_orchestration.errors import GbError
from gb_orchestration.models.calls import Judgement
from gb_orchestration.models.loop import run_async
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import open_provider
from gb_orchestration.models.providers import distributions
from gb_orchestration.models.questions import Question, checked_answers
from tests.folder import wait_until
from tests.serving import free_ports
from tests.training.lab import FINE_TUNE, facts, write_checkpoint

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
STAND_IN = """
import http.server, json, os, sys
with open("started.jsonl", "a") as log:
    print(json.dumps([os.getpid(), *sys.argv[1:]]), file=log)
if os.path.exists("fail"):
    sys.exit("ValueError: out of memory\\nRuntimeError: the engine is gone")
class Server(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"choices": [{"message": {"content": "truth1"}, "finish_reason": "stop"}]}')
    do_POST = do_GET
http.server.HTTPServer(("127.0.0.1", int(sys.argv[sys.argv.index("--port") + 1])), Server).serve_forever()
"""


def test_a_run_starts_and_stops_a_server_and_a_replay_needs_none(lab, monkeypatch):
    program = lab.folder.write("bin/vllm", f"#!{sys.executable} -S\n{STAND_IN}")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    adapter = write_checkpoint(lab.folder.root / "adapter")
    dataset = lab.folder.write("data.jsonl", facts(2))
    lab.folder.gb("models", "add", "m", "--dataset", dataset, "--path", adapter, "--ask-with", "vllm")

    failing = lab.folder.write("fail", "")
    with pytest.raises(GbError, match=r"\(ValueError: out of memory\)"):
        lab.run()
    failing.unlink()
    assert (lab.run().correct_rate, lab.run(judge="other").correct_rate) == (0.5, 0.5)
    _, (pid, *words) = map(json.loads, (lab.folder.root / "started.jsonl").read_text().splitlines())
    assert words[:3] == ["serve", "base-profile", "--enable-lora"] and f"under-test={adapter}" in words
    assert words[words.index("--host") + 1] == "127.0.0.1" and not psutil.pid_exists(pid)


@pytest.fixture(scope="module")
def real_vllm():
    if not (program := os.environ.get("GB_TEST_VLLM")):
        pytest.skip("GB_TEST_VLLM does not name a `vllm` command")
    return Path(program)


@pytest.fixture(scope="module")
def adapter(real_vllm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    subprocess.run([sys.executable, FINE_TUNE, folder], check=True)
    return folder


@contextlib.contextmanager
def served(program, adapter):
    (port,) = free_ports(1)
    lora = ["--enable-lora", "--lora-modules", f"facts={adapter}"]
    private = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    command = [program, "serve", BASE, "--host", "127.0.0.1", "--port", str(port), *lora]
    with subprocess.Popen(command, env=os.environ | private) as process:

        def ready():
            assert process.poll() is None
            time.sleep(1)
            with contextlib.suppress(httpx.HTTPError):
                return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success

        try:
            wait_until(ready, 1200)
            yield {"provider": "vllm", "base_url": f"http://127.0.0.1:{port}/v1", "timeout": 600}
        finally:
            process.terminate()


async def judged(profile, request):
    provider = open_provider(profile)
    try:
        return await provider.judge(request)
    finally:
        await provider.close()


@pytest.mark.timeout(3600)
@pytest.mark.xdist_group("real-vllm")
def test_a_real_server_judges_and_serves_a_model_and_its_adapter(lab, real_vllm, adapter, monkeypatch):
    # So small a model gives the labels under half of its probability, which is rightly refused. Wrong ids get none.
    monkeypatch.setattr(distributions, "LEAST_LABEL_MASS", 0.02)
    questions = {
        "blue": Question(type="noul", instructions="Is the sky in `text` blue?"),
        "tone": Question(type="score", instructions="How cheerful is `text`?", criteria=["sad", "plain", "glad"]),
        "topic": Question(type="choice", instructions="What is `text` about?", criteria={"sky": None, "tax": None}),
    }
    with served(real_vllm, adapter) as server:
        lab.set_profiles(
            base=server | {"model": BASE, "max_tokens": 200, "max_attempts": 2}, tuned=server | {"model": "facts"}
        )
        request = Judgement({"text": "What a lovely blue sky!"}, questions)
        answers = checked_answers(questions, run_async(judged(Profile(**server, model=BASE), request)).value)
        print(answers)
        assert [(len(one["p"]), one["method"]) for one in answers.values()] == [
            (n, "token_probabilities") for n in (2, 3, 2)
        ]

        lab.set_profiles(short=server | {"model": BASE, "max_tokens": 20})
        lab.add(count=0, dataset=FINE_TUNE.with_name("facts.jsonl"))
        result = lab.run(limit=6, baseline="short")
        print(result.headline)
        assert (result.status, result.correct_rate, result.baseline.correct_rate) == ("complete", 1, 0)

        # It is no judge. This shows that the server takes the schema, and that the reply is read.
        scored = lab.run(judge="base", limit=1, batch_size=1)
        print(scored.headline, scored.warnings, scored.cases)
        assert "stated" in {case.method for case in (*scored.cases, *(control.case for control in scored.controls))}


@pytest.mark.timeout(3600)
@pytest.mark.xdist_group("real-vllm")
def test_a_real_server_is_started_for_a_checkpoint_and_its_baseline(lab, real_vllm, adapter, monkeypatch):
    monkeypatch.setenv("PATH", f"{real_vllm.parent}{os.pathsep}{os.environ['PATH']}")
    dataset = FINE_TUNE.with_name("facts.jsonl")
    lab.folder.gb(
        "models", "add", "m", "--dataset", dataset, "--path", adapter, "--ask-with", "vllm", "--max-tokens", 20
    )
    result = lab.folder.gb("training", "m", "--limit", 6, "--baseline", "base", "--json").json
    print(result["headline"])
    assert (result["correct_rate"], result["baseline"]["correct_rate"]) == (1, 0)
    assert not [child for child in psutil.Process().children(recursive=True) if "vllm" in str(child.cmdline()).lower()]
