import json
import random

import pytest

from gb_orchestration.memory.chunks import split
from gb_orchestration.memory.prompts import PROMPTS
from gb_orchestration.memory.query import MOST_FACTS, retrieve
from gb_orchestration.memory.replies import Answer, Extraction, Resolution, parse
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
        pytest.param('I use {braces}, and {"a": 1}. ' + EDGE % '"2024-06-01"', id="after other braces"),
        pytest.param('Or {"edges": []}?</think>' + EDGE % '"2024-06-01"', id="thinking that the template opened"),
        pytest.param("Here it is:\n```json\n" + EDGE % '"2024-06-01"' + "\n```\nDone {}", id="fenced"),
        pytest.param("<think>{no}</think>" + EDGE % '"2024-06-01T02:00:00+02:00"', id="after thinking"),
    ],
)
def test_a_reply_is_read_from_among_prose(reply):
    assert parse(Extraction, reply).edges[0].valid_at.startswith("2024-06-01")


@pytest.mark.parametrize(
    ("meant", "spellings"),
    [
        pytest.param("2024", [2024, "2024-00-00", "2024-XX-XX"], id="a year"),
        pytest.param("2024-06", ["2024-06", "June 2024", "Jun 2024", "2024-06-00", "2024-06-??"], id="a month"),
        pytest.param(None, [None, "", "null", "N/A", "Unknown", "present", "9999-12-31", "0000-00-00"], id="no date"),
    ],
)
def test_a_date_keeps_its_precision(meant, spellings):
    assert {parse(Extraction, EDGE % json.dumps(one)).edges[0].valid_at for one in spellings} == {meant}


def test_an_edge_finds_its_entities_and_a_remark_with_no_target_is_dropped():
    people = [{"name": name, "type": "Person", "description": None} for name in ("Ann Lee", "Bo Lee", "Paris Bell")]
    ends = [("Ann", "corvid_labs"), ("Lee", "Corvid"), ("Bo Lee", "Paris"), ("Bo Lee", 2024), ("Ann", None)]
    edges = [{"source": source, "relation": "r", "target": target, "description": None} for source, target in ends]
    found = parse(Extraction, json.dumps({"entities": [*people, "Corvid Labs"], "edges": edges}))
    expected = [("Ann Lee", "Corvid Labs"), ("Lee", "Corvid"), ("Bo Lee", "Paris"), ("Bo Lee", "2024")]
    assert [(edge.source, edge.target) for edge in found.edges] == expected


def test_answers_and_resolutions_are_read_as_models_write_them():
    assert parse(Answer, '{"answer": 2019, "edges": null}').answer == "2019"
    answer = parse(Answer, '{"answer": ["A", "B"], "edges": ["3", "the first"]}')
    assert (answer.answer, answer.cites(3), answer.cites(1)) == ("A, B", True, False)
    assert parse(Resolution, '{"duplicates": null, "contradictions": [{"new": "0", "existing": 1}]}').contradictions
    for model, reply in [(Answer, '{"answer": null}'), (Resolution, '{"pairs": []}')]:
        with pytest.raises(InvalidAnswer):
            parse(model, reply)
    for stage, model in {"extract_graph": Extraction, "resolve_edges": Resolution, "query": Answer}.items():
        example = PROMPTS[stage][-1]["content"]
        assert parse(model, example).model_dump() == json.loads(example)


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param("No facts here.", id="prose"),
        pytest.param('{"entities": [], "relations": []}', id="another key"),
        pytest.param('{"entities": [{"name": "A", "edges": []}], "edges": [', id="cut short"),
        pytest.param(EDGE % '"last June"', id="a date not worked out"),
        pytest.param(EDGE % '"\\ud800"', id="not Unicode"),
    ],
)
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
