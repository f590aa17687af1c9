import random

import pytest

from gb_orchestration.memory.chunks import split
from gb_orchestration.memory.prompts import Extraction, parse
from gb_orchestration.memory.query import MOST_FACTS, retrieve
from gb_orchestration.models.questions import InvalidAnswer


def test_chunks_cover_any_text_within_their_size():
    pieces = ["word ", "Sentence. ", "\n\n", "\n", "日本語", "🙂", "x" * 300, " " * 200]
    for seed in range(200):
        rng = random.Random(seed)
        text = "".join(rng.choices(pieces, [rng.random() for _ in pieces], k=rng.randint(1, 200))) + "."
        size, data, covered = rng.choice([32, 50, 200]), text.strip().encode(), 0
        for chunk in split(text, size):
            assert chunk.start_offset <= covered < chunk.end_offset and chunk.tokens <= size, seed
            assert chunk.text.encode() == data[chunk.start_offset : chunk.end_offset]
            covered = chunk.end_offset
        assert covered == len(data)


def test_chunks_end_at_paragraphs_and_overlap_by_whole_sentences():
    first, second, *_ = split("\n\n".join(f"Person {n} is here. " * 8 + "That is all." for n in range(9)), 128)
    assert first.text.endswith("That is all.\n\n")
    assert second.text.startswith("Person") and second.overlap_tokens > 0


EDGE = '{"entities": [], "edges": [{"source": "A", "target": "B", "relation": "r", "valid_at": %s}]}'


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(EDGE % '"2024-06"', id="a month"),
        pytest.param("Here it is:\n```json\n" + EDGE % '"2024-06-01"' + "\n```\nDone {}", id="fenced"),
        pytest.param("<think>{no}</think>" + EDGE % '"2024-06-01T02:00:00+02:00"', id="after thinking"),
    ],
)
def test_a_reply_is_read_from_among_prose(reply):
    assert parse(Extraction, reply).edges[0].valid_at == "2024-06-01T00:00:00Z"


@pytest.mark.parametrize("reply", ["No facts here.", "{}", '{"entities": []', EDGE % '"last June"', EDGE % '"\\ud800"'])
def test_an_unreadable_reply_is_never_an_empty_graph(reply):
    with pytest.raises(InvalidAnswer):
        parse(Extraction, reply)


def test_retrieval_finds_both_steps_of_a_question_among_many_facts():
    facts = [(f"Person{n}", "works_at", f"Firm{n}") for n in range(300)] + [("Firm250", "based_in", "Oslo")]
    edges = [
        {"id": n, "source": a, "source_id": a, "relation": r, "target": b, "target_id": b, "description": ""}
        for n, (a, r, b) in enumerate(facts)
    ]
    found = [edge["id"] for edge in retrieve(edges, "Which city has Person250's employer?")]
    assert len(found) == MOST_FACTS and {250, 300} <= set(found)
