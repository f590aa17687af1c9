"""Invented input with the lengths of real text. Every text differs, so that no request is answered from the cache."""

import json
import random

VOCABULARY = (
    "the of and to in is that for it as with was on be by at this have from or one had not but what all were when we "
    "there can an your which their said if will each about how up out them then many some so these would other into "
    "invoice customer total payment request answer because between without number should result summary function "
    "contract shipping account quarterly policy revenue migration deadline “quoted” café 42 2024 $1,250.00"
)
WORDS = VOCABULARY.split()
#: Median words. Lengths are log-normal around these, so a few texts are ten times as long.
PROMPT_WORDS, RESPONSE_WORDS, CRITERION_WORDS = 50, 100, 10


def text(rng, median_words):
    """Sentences of about this many words in all."""
    words = rng.choices(WORDS, k=1 + int(median_words * rng.lognormvariate(0, 0.7)))
    return " ".join(" ".join(words[start : start + 14]).capitalize() + "." for start in range(0, len(words), 14))


def tasks(count, seed=0):
    """Rows with a prompt, criteria and two responses."""
    rng = random.Random(seed)
    for number in range(count):
        yield {
            "task_id": f"task-{number}",
            "prompt": f"Case {number}. {text(rng, PROMPT_WORDS)}",
            "criteria": [text(rng, CRITERION_WORDS) for _ in range(rng.randint(1, 3))],
            "response_a": f"First, {text(rng, RESPONSE_WORDS)}",
            "response_b": f"Well, {text(rng, RESPONSE_WORDS)}",
        }


def verdicts(count, seed):
    """A preference for each of the first tasks, for `gb import` and `gb label`."""
    rng = random.Random(seed)
    return ({"task_id": f"task-{number}", "preference": rng.choice(("A", "B", "tie"))} for number in range(count))


def examples(count, seed=0):
    """A training dataset."""
    rng = random.Random(seed)
    return ({"question": f"Question {number}. {text(rng, 25)}", "answer": text(rng, 40)} for number in range(count))


def write_lines(path, rows):
    """Write rows as JSONL, and return the path."""
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path
