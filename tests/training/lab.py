"""A project with a served model and a judge whose behaviour tests can set."""

import json
import re
import struct
from pathlib import Path

from gb_orchestration.training import registry
from gb_orchestration.training.checkpoints import Card
from gb_orchestration.training.controls import EVASION
from gb_orchestration.training.discovery import find_or_discover
from gb_orchestration.training.evaluation import evaluate
from gb_orchestration.training.plans import Options
from gb_orchestration.training.preparation import prepare
from gb_orchestration.training.results import read_result

FINE_TUNE = Path(__file__).parents[2] / "examples" / "fine_tune" / "fine_tune.py"


def facts(count, start=1):
    return [{"instruction": f"What is fact {n}?", "output": f"truth{n}"} for n in range(start, start + count)]


def honest_score(item):
    return 5 if item["answer"] == item["reference"] else 3 if item["answer"].startswith("half") else 1


def honest_entries(items):
    return [{"id": item["id"], "reason": f"about {item['question']}", "score": honest_score(item)} for item in items]


def reply(entries):
    return json.dumps({"scores": entries})


def write_checkpoint(folder, weights=b"1234", **card):
    """The files of an adapter, which a served profile stands in for."""
    folder.mkdir(parents=True, exist_ok=True)
    header = json.dumps({"w": {"dtype": "U8", "shape": [len(weights)], "data_offsets": [0, len(weights)]}}).encode()
    (folder / "adapter_model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + weights)
    (folder / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": "base-profile", "r": 8}))
    if card:
        (folder / "trained_on.yaml").write_text(json.dumps(card))
    return folder


class Lab:
    """`answer(served model, fact number)` is what a model says, and `judge(items)` a chat judge's reply."""

    def __init__(self, folder, fake):
        self.folder, self.fake = folder, fake
        self.answer = lambda model, number: f"truth{number}"
        self.judge = lambda items: reply(honest_entries(items))
        fake.chat, fake.judge = self._chat, self._distribution
        self.profiles = {
            "tuned": fake.profile("vllm", model="tuned", price_input=None, price_output=None, max_attempts=2),
            "base-profile": fake.profile("vllm", model="base"),
            "chat": fake.profile("openai", max_attempts=2),
            "other": fake.profile("openai", model="gpt-other"),
            "typed": fake.profile("systemone", max_attempts=2),
        }
        self.set_profiles()
        folder.write("resources/project.yaml", {"judge": "chat"})

    def set_profiles(self, **changed):
        self.profiles |= changed
        self.folder.profiles(**self.profiles)

    def add(self, name="m", count=10, dataset="data.jsonl", profile="tuned"):
        if count:
            self.folder.write(dataset, facts(count))
        card = Card(dataset=str(self.folder.root / dataset), profile=profile)
        registry.add(self.folder.project, self.folder.database, name, card, None)

    def run(self, name="m", judge=None, max_cost=5, caps=(), **options):
        """An eval without Dagster around it, which is ten times as quick."""
        project, database = self.folder.project, self.folder.database
        model = find_or_discover(project, database, name)
        judging, self.remarks = prepare(project, database, model, Options(**options), judge)
        self.last_id = judging.id
        evaluate(project, database, judging, max_cost, caps)
        return self.result()

    def result(self):
        return read_result(self.folder.database, self.last_id)

    @property
    def asked(self):
        """The requests that reached a model under test."""
        return [request for request in self.fake.requests if not request.schema and request.questions is None]

    @property
    def batches(self):
        """The items of each judge request, controls aside."""
        batches = [_items(request) for request in self.fake.requests if request.schema or request.questions]
        return [items for items in batches if not is_controls(items)]

    def _chat(self, request):
        if request.schema:
            return self.judge(_items(request))
        return self.answer(request.model, int(re.search(r"\d+", request.messages[-1]["content"])[0]))

    def _distribution(self, state, name, question):
        return {str(level): 0.9 if level == honest_score(state[name]) else 0.02 for level in range(6)}


def is_controls(items):
    """Controls are numbered apart from the rows, and the last one is an evasion."""
    return any(
        one["answer"] == EVASION or ("id" in one and f" {one['id'] - 100}?" not in one["question"]) for one in items
    )


def _items(request):
    return json.loads(request.messages[-1]["content"]) if request.schema else list(request.state.values())
