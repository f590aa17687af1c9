"""Inputs and judges whose right answers are known."""

import json

import orjson


def paired_tasks(count, start=0):
    """A row for each task. Every text is unique, and says whose it is."""
    return [
        {
            "task_id": f"t{number}",
            "prompt": f"Question {number}",
            "criteria": [f"Answers question {number}"],
            "response_a": f"Alpha's answer to {number}",
            "response_b": f"Beta's answer to {number}",
        }
        for number in range(start, start + count)
    ]


def exported(folder, run):
    """A run's export, as rows."""
    folder.gb("export", run, "-o", "export.jsonl")
    return [json.loads(line) for line in (folder.root / "export.jsonl").read_bytes().splitlines()]


def sent(fake):
    """Everything that the judge was shown, as one text."""
    return orjson.dumps([request.body for request in fake.requests]).decode()
