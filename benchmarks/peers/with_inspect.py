"""Inspect AI: a sample for each request, with no display, no scorer and no real-time log."""

import json
import sys
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser
from inspect_ai.solver import generate, solver

answers = []


@solver
def read_answer():
    async def solve(state, _generate):
        answers.append(json.loads(state.output.completion))
        return state

    return solve


url, path, at_once = sys.argv[1:]
samples = [
    Sample([ChatMessageSystem(content=system["content"]), ChatMessageUser(content=user["content"])])
    for system, user in map(json.loads, Path(path).read_text().splitlines())
]
inspect_ai.eval(
    inspect_ai.Task(samples, solver=[generate(), read_answer()]),
    model="openai/gpt-4o-mini",
    model_base_url=f"{url}/v1",
    model_args={"api_key": "none", "responses_api": False},
    max_connections=int(at_once),
    display="none",
    log_realtime=False,
)
print(len(answers))
