import json
import shutil
from pathlib import Path

import pytest

from gb_orchestration.knowledge.case_files import load_cases
from gb_orchestration.knowledge.cases import EvalCase
from gb_orchestration.memory.chunks import split

CASE = {"name": "c", "remember": [{"text": "Ann works at Acme."}], "query": "Where?", "expect_contains": ["Acme"]}


def test_the_built_in_cases_and_the_example_load(folder):
    shutil.copytree(Path(__file__).parents[2] / "assets/knowledge", folder.root / "assets/knowledge")
    listed = folder.gb("knowledge", "--list", "--json").json["cases"]
    evals = [case["eval"] for case in listed]
    assert set(evals) == {"basic", "chunking", "temporal", "timeseries", "web_search", "teams"}
    assert evals.count("temporal") >= 15
    (document,) = load_cases(folder.project, ["chunking"])[0].case.remember
    assert document.text.count(" lives in ") == 60 and 18 <= len(split(document.text)) <= 22
    for case in load_cases(folder.project):
        assert EvalCase.model_validate(json.loads(json.dumps(case.content()))) == case


def test_a_file_in_gligabaos_form_loads_and_replaces_a_built_in_eval(folder):
    levels = dict.fromkeys(["extract_graph", "resolve_series", "extract_image", "query", "recall"], "none")
    series = {"key": "k", "name": "K", "unit": "USD", "frequency": "1d", "points": [["2025-01-20T00:00:00Z", 1]]}
    series["anchors"] = [{"entity": {"name": "Acme", "type": "organization"}, "role": "price"}]
    texts = [{"text_file": "corpus/a.txt", "kind": "knowledge"}, {"text": ["Two", "lines."], "web_search": True}]
    case = CASE | {"remember": [*texts, {"text": "t", "timeseries": {"series": [series]}}], "reasoning": levels}
    case |= {"chunk_size": 512, "expect_geo": [{"entity": "Oslo"}], "expect_series": [{"key": "k", "points": 1}]}
    folder.write("assets/knowledge/corpus/a.txt", "\ufeffFrom a\r\nfile.")
    folder.write("assets/knowledge/x.JSON", "\ufeff" + json.dumps({"name": "basic", "cases": [case]}))
    (loaded,) = load_cases(folder.project, ["basic"])
    assert [item.text for item in loaded.case.remember] == ["From a\nfile.", "Two lines.", "t"]


def test_gligabaos_blank_values_are_read_as_left_out(folder):
    folder.write("assets/knowledge/a.txt", "From a file.")
    blank = {"kind": "", "reference_time": "", "web_search": None, "timeseries": None}
    case = {"name": "c", "remember": [{"text": "", "text_file": "a.txt", **blank}, {"text": "t", "text_file": ""}]}
    case |= dict.fromkeys(["models", "reasoning", "expect_contains", "expect_series"]) | {"query": "", "chunk_size": 0}
    case |= edge(valid_at="", invalid_at="", ended=None)
    folder.write("assets/knowledge/mine.json", {"name": "", "description": "", "cases": [case]})
    (loaded,) = load_cases(folder.project, ["mine"])
    assert loaded.case.model_dump(exclude_defaults=True) == {
        "name": "c",
        "remember": [{"text": "From a file."}, {"text": "t"}],
        "expect_edges": [{"source": ["Ann"], "target": ["Acme"]}],
    }
    assert "ended" in EvalCase.model_validate(loaded.content()).case.expect_edges[0].model_fields_set


def edge(**fields):
    return {"expect_edges": [{"source": "Ann", "target": "Acme", **fields}]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        pytest.param({"expect_contain": ["x"]}, "Did you mean expect_contains?", id="misspelt check"),
        pytest.param({"expect_serie": None}, "Did you mean expect_series?", id="misspelt blank key"),
        pytest.param(edge(invalid="2024"), "Did you mean invalid_at?", id="misspelt edge key"),
        pytest.param({"remember": [{"text": "t", "referencetime": ""}]}, "reference_time?", id="misspelt text key"),
        pytest.param({"expect_contains": []}, "checks nothing", id="no check"),
        pytest.param({"queries": [{"query": "Who?"}]}, "checks nothing", id="question with no check"),
        pytest.param({"expect_contains": [" "]}, "at least 1 character", id="check that always holds"),
        pytest.param({"query": None}, "nothing is asked", id="no question"),
        pytest.param({"expect_web_searches": 1}, "needs a text with", id="search never asked for"),
        pytest.param(edge(valid_at="01/02/2024"), "could be 2024-01-02 or 2024-02-01", id="ambiguous date"),
        pytest.param(edge(invalid_at="2024", ended=False), "has ended", id="impossible edge"),
        pytest.param({"models": {"extract": "gpt"}}, "no stage 'extract'", id="unknown stage"),
        pytest.param({"remember": [{"text_file": "gone.txt"}]}, "gone.txt does not exist", id="missing file"),
        pytest.param({"remember": [{"text_file": "../../.env"}]}, "a file within", id="file elsewhere"),
        pytest.param({"name": "first"}, "also named 'first'", id="repeated name"),
    ],
)
def test_a_faulty_case_is_refused_with_its_line(folder, change, message):
    cases = ",\n".join(map(json.dumps, [CASE | {"name": "first"}, CASE | change]))
    folder.write("assets/knowledge/mine.json", f'{{"cases": [\n{cases}]}}')
    error = folder.gb("knowledge", "--list", status=2).err
    assert "mine.json, case at line 3" in error and message in error
