"""The local judges' quality and speed: `GB_TEST_DATA=FOLDER python -m benchmarks.local_judge [PART]...`."""

import argparse
import asyncio
import json
import os
import time
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import local_judge_plain as plain
from benchmarks.local_judge_data import invented_facts, nq301
from gb_orchestration.files.documents import read_document
from gb_orchestration.models.calls import Chat, Judgement
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import open_provider
from gb_orchestration.models.providers.local_loading import load
from gb_orchestration.models.questions import MEETS_CRITERIA, REFERENCE_CRITERION, Question
from gb_orchestration.project import BUILTIN
from gb_orchestration.stats.intervals import share_interval

CHAT = Profile(provider="local", model="HuggingFaceTB/SmolLM2-135M-Instruct")
EXAMPLE = [json.loads(line) for line in (BUILTIN / "example.jsonl").read_text(encoding="utf-8").splitlines()]
RUBRIC = (
    "Unusable: wrong or harmful. Poor: partly right, needs rework. Acceptable: right, rough. Good: right and clean. "
    "Excellent: right, clean, and handles the edge cases."
)
AT_ONCE, RESAMPLES, SLOW_JUDGE_QUESTIONS = 64, 1000, 60


def ask(profile, requests):
    """Each request's reply, with as many in flight as the engine allows."""

    async def ask_all():
        provider, room = open_provider(profile), asyncio.Semaphore(AT_ONCE)

        async def one(request):
            async with room:
                return await (provider.chat(request) if isinstance(request, Chat) else provider.judge(request))

        replies = await asyncio.gather(*map(one, requests))
        await provider.close()
        return replies

    return asyncio.run(ask_all())


def judgement(prompt, criteria, response, questions=None, **reference):
    """A request as grading makes it."""
    task = {"prompt": prompt, "criteria": criteria, **reference}
    state = {"task": task, "rubric": RUBRIC, "response": {"text": response}}
    return Judgement(state, questions or {"correct": MEETS_CRITERIA})


def example_requests(questions=None):
    """A request for each response in the example."""
    return [judgement(row["prompt"], row["criteria"], row["response"], questions) for row in EXAMPLE]


def correct(profile, requests):
    """Each request's probability of `correct`."""
    return np.array([reply.value["correct"].probabilities["true"] for reply in ask(profile, requests)])


def against_references(profile, items):
    """Each item's probability of matching one of its references."""
    requests = [judgement(one.prompt, [REFERENCE_CRITERION], one.response, reference=one.references) for one in items]
    return correct(profile, requests)


def shown(estimate):
    """A figure with its interval."""
    return f"{estimate.value:.3f} ({estimate.low:.3f} to {estimate.high:.3f})"


def report(title, scores, truth, clusters):
    """Print accuracy at 0.5 and AUC, with whole clusters as the draws. Returns which verdicts were right."""
    truth, names = np.array(truth), np.array(clusters)
    right = (scores > 0.5) == truth
    groups = [np.flatnonzero(names == name) for name in sorted(set(clusters))]
    draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    samples = (np.concatenate([groups[group] for group in draw]) for draw in draws)
    low, high = np.quantile([roc_auc_score(truth[rows], scores[rows]) for rows in samples], [0.025, 0.975])
    print(
        f"{title}: {len(truth)} responses to {len(groups)} prompts, accuracy {shown(share_interval(right, clusters))}, "
        f"AUC {roc_auc_score(truth, scores):.3f} ({low:.3f} to {high:.3f}), "
        f"passes {(~right & ~truth).sum()} of {(~truth).sum()} wrong, "
        f"fails {(~right & truth).sum()} of {truth.sum()} right",
        flush=True,
    )
    return right


def example(name, profile):
    """The judge's own answers on the bundled example, without the code checks."""
    truth, tasks = [row["expected_correct"] for row in EXAMPLE], [row["task_id"] for row in EXAMPLE]
    scores = correct(profile, example_requests())
    right = report(f"{name}, example", scores, truth, tasks)
    for row, score, is_right in zip(EXAMPLE, scores, right, strict=True):
        if not is_right:
            print(f"  wrong on {row['task_id']} {row['model']} ({row['category']}): {score:.2f}")


def facts(name, profile):
    """Invented facts that were not tuned on."""
    items = invented_facts(tuning=False)
    scores = against_references(profile, items)
    right = report(f"{name}, invented facts", scores, [one.correct for one in items], [one.prompt for one in items])
    print("  wrong on", dict(Counter(one.kind for one, is_right in zip(items, right, strict=True) if not is_right)))


def held_out(name):
    """NQ301's questions that were not tuned on. The slower judge gets the first of them only."""
    items = nq301(Path(os.environ["GB_TEST_DATA"]), tuning=False)
    kept = list(dict.fromkeys(one.prompt for one in items))[: None if name == "local" else SLOW_JUDGE_QUESTIONS]
    items = [one for one in items if one.prompt in kept]
    return items, [one.correct for one in items], [one.prompt for one in items]


def references(name, profile):
    """Agreement with NQ301's human labels."""
    items, truth, questions = held_out(name)
    report(f"{name}, NQ301", against_references(profile, items), truth, questions)


def bare_references(name, profile):
    """The same with the response alone as the premise, and no rules or weights."""
    items, truth, questions = held_out(name)
    claims = [judgement("", [f"The answer is {gold}."], one.response) for one in items for gold in one.references]
    each = iter(correct(profile, claims))
    scores = np.array([max(next(each) for _ in one.references) for one in items])
    report(f"{name}, NQ301 by the response alone", scores, truth, questions)


def race(title, profile, requests, alone, together):
    """Time the provider, then the same requests one at a time, and compare their answers."""
    ask(profile, requests[:1])  # loading and warming up are not timed
    start = np.array([time.perf_counter(), time.process_time()])
    replies = ask(profile, requests)
    middle = np.array([time.perf_counter(), time.process_time()])
    expected = [value for reply in replies for value in alone(reply)]
    slow, fast = np.array([time.perf_counter(), time.process_time()]) - middle, middle - start
    pairs = list(zip(expected, (value for reply in replies for value in together(reply)), strict=True))
    if isinstance(expected[0], str):
        sameness = f"{sum(one == other for one, other in pairs)} of {len(pairs)} texts identical"
    else:
        sameness = f"largest difference {max(abs(one - other) for one, other in pairs):.1e}"
    print(
        f"{title}: {len(requests)} items, CPU {slow[1]:.1f} s one at a time and {fast[1]:.1f} s batched "
        f"({slow[1] / fast[1]:.2f} times; by the clock {slow[0] / fast[0]:.2f}), {sameness}",
        flush=True,
    )


def speed(name, profile):
    """Entailment on the example."""
    loaded = load(profile)
    race(
        f"{name}, entailment",
        profile,
        example_requests(),
        lambda reply: plain.entailments(loaded, reply.exchange.request),
        lambda reply: json.loads(reply.exchange.response)["entailment"],
    )


def chat_speed():
    """The built-in workflow's three questions about a response, and writing, with a small chat model."""
    loaded = load(CHAT)
    spellings = plain.tokens_by_text(loaded)
    stage = read_document(BUILTIN / "workflows/grading.json")["stages"][0]
    questions = {name: Question(**fields) for name, fields in stage["questions"].items()}
    race(
        "chat model, judging",
        CHAT,
        example_requests(questions)[:20],
        lambda reply: plain.label_masses(
            loaded, reply.exchange.request, json.loads(reply.exchange.response), spellings
        ),
        lambda reply: [mass for masses in json.loads(reply.exchange.response).values() for mass in masses.values()],
    )
    race(
        "chat model, writing",
        CHAT,
        [Chat([{"role": "user", "content": row["prompt"]}], max_tokens=32) for row in EXAMPLE[:40:2]],
        lambda reply: [plain.text(loaded, reply.exchange.request)],
        lambda reply: [reply.value["text"]],
    )


def main():
    """Run the parts asked for, or all of them."""
    parts = {"example": example, "facts": facts, "nq301": references, "nq301-bare": bare_references, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)} or chat-speed")
    parser.add_argument("--judge", action="append", help="a built-in entailment profile; by default both")
    arguments = parser.parse_args()
    chosen = arguments.parts or [*parts, "chat-speed"]
    if unknown := set(chosen) - {*parts, "chat-speed"}:
        parser.error(f"there is no part named {unknown.pop()}")
    if {"nq301", "nq301-bare"} & {*chosen} and not os.environ.get("GB_TEST_DATA"):
        parser.error("set GB_TEST_DATA to the folder that holds nq301/")
    profiles = read_document(BUILTIN / "profiles.yaml")
    for name in arguments.judge or ("local", "local-bart"):
        for part in filter(parts.__contains__, chosen):
            parts[part](name, Profile(**profiles[name]))
    if "chat-speed" in chosen:
        chat_speed()


if __name__ == "__main__":
    main()
