"""Times every route of `gb serve`, on a project that `paths` has filled."""

import json
import socket
import statistics
import subprocess
import time
from contextlib import contextmanager

import psutil

from benchmarks.harness import GB, clean_env, fetch

REPEATS = 3
TRAINING, EXPERIMENT = "/v1/gb/training", "/v1/gb/knowledge/experiments/default"
DATASET = {"user_id": "bench", "dataset": "notes"}


def time_pages(project):
    """For each route, the seconds of its first reply and the median of the next few, as text."""
    figures, started = {}, time.perf_counter()
    with _served(project) as (url, process):
        figures["`gb serve`, until it answers"] = f"{time.perf_counter() - started:.1f}"
        _wait_until_idle(process)

        def visit(route, body=None, repeats=REPEATS, **parts):
            method, path = route.format(**parts).split()
            seconds = []
            for _ in range(1 + repeats):
                sent = time.perf_counter()
                reply = fetch(url + path, body, method)
                seconds.append(time.perf_counter() - sent)
            later = f" / {statistics.median(seconds[1:]):.2f}" if repeats else ""
            figures[f"`{route}`"] = f"{seconds[0]:.2f}{later}"
            return json.loads(reply) if reply.startswith(b"{") else None

        for path in ("/", "/v1/gb/runs", "/docs", "/openapi.json"):
            visit(f"GET {path}")
        _grading(visit)
        _knowledge(visit)
        _training(visit)
        figures["Memory of the API afterwards, MB"] = f"{process.memory_info().rss / 2**20:.0f}"
    return figures


def _grading(visit):
    for path in ("", "/report.html", "/label"):
        visit(f"GET /runs/bench{path}")
    for path in ("report", "trace?task_id=task-7"):
        visit(f"GET /v1/gb/runs/bench/{path}")
    pair = visit("POST /v1/gb/runs/bench/queue", {"labeller": "bench"})["pairs"][0]
    visit("PUT /v1/gb/runs/bench/labels", {"labeller": "bench", "code": pair["code"], "preference": "A"})


def _knowledge(visit):
    (variant,) = visit(f"GET {EXPERIMENT}")["variants"]
    visit("GET /knowledge/default")
    for page in (EXPERIMENT, "/knowledge/default"):
        visit(f"GET {page}/{{variant}}/{{case}}", variant=variant["variant"], case=variant["cases"][0]["case_sha256"])
    visit("POST /v1/gb/eval/remember", DATASET | {"text": "Alice works at Acme."})
    visit("POST /v1/gb/eval/query", DATASET | {"query": "Where does Alice work?"})
    visit("GET /v1/gb/datasets/notes/graph?user_id=bench")


def _training(visit):
    model = visit(f"GET {TRAINING}/models")["models"][0]["id"]
    visit(f"GET {TRAINING}/models/{{model}}", model=model)
    done = visit(f"GET {TRAINING}/models/{{model}}/evals", model=model)["evals"][0]["id"]
    for path in (f"{TRAINING}/evals/{{eval}}", f"{TRAINING}/evals/{{eval}}/events", "/training/{eval}", "/models"):
        visit(f"GET {path}", eval=done)
    new = visit(f"POST {TRAINING}/models/{{model}}/evals", {"sample": 50}, repeats=0, model=model)["id"]
    visit(f"POST {TRAINING}/evals/{{eval}}/cancel", {}, repeats=0, eval=new)


@contextmanager
def _served(project):
    with socket.create_server(("127.0.0.1", 0)) as api, socket.create_server(("127.0.0.1", 0)) as ui:
        ports = ["--port", str(api.getsockname()[1]), "--ui-port", str(ui.getsockname()[1])]
    command = [GB, "serve", "--eval", *ports]
    with psutil.Popen(command, cwd=project, env=clean_env(project), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1], process
        finally:
            process.terminate()


def _wait_until_idle(process):
    """Dagster's sensors have work to catch up on at first, which is no part of a page's time."""
    deadline, busy = time.monotonic() + 120, 1.0
    while busy > 0.3 and time.monotonic() < deadline:
        before = _cpu_seconds(process)
        time.sleep(5)
        busy = abs(_cpu_seconds(process) - before) / 5


def _cpu_seconds(process):
    family = {one.pid for one in process.children(recursive=True)}
    times = [one.info["cpu_times"] for one in psutil.process_iter(["cpu_times"]) if one.pid in family]
    return sum(one.user + one.system for one in times if one)
