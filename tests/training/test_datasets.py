import json

import pytest

from gb_orchestration.errors import GbError
from gb_orchestration.store.training import Example
from gb_orchestration.training.datasets import keep_dataset

USER, ASSISTANT = {"role": "user", "content": "Who?"}, {"role": "assistant", "content": "NA"}
PLAIN = Example("Who?", "NA")
SHAPES = {
    "instruction": ({"instruction": "Who?", "input": "", "output": "NA"}, PLAIN),
    "with input": ({"instruction": "Who?", "input": "{{ x }}", "output": "007"}, Example("Who?\n\n{{ x }}", "007")),
    "prompt": ({"prompt": "Who?", "completion": "NA"}, PLAIN),
    "question": ({" Question ": "Who?", "ANSWER": "NA", "id": 7}, PLAIN),
    "zero": ({"question": "Who?", "answer": 0}, Example("Who?", "0")),
    "messages": ({"messages": [USER, ASSISTANT]}, PLAIN),
    "role in capitals": ({"messages": [USER | {"role": " User"}, ASSISTANT]}, PLAIN),
    "system": ({"messages": [{"role": "system", "content": "S"}, USER, ASSISTANT]}, Example("Who?", "NA", "S")),
    "parts": ({"messages": [{"role": "user", "content": [{"type": "text", "text": "Who?"}]}, ASSISTANT]}, PLAIN),
    "conversational prompt": ({"prompt": [USER], "completion": [ASSISTANT]}, PLAIN),
}
REFUSED = {
    "no output": ('{"instruction": "Who?"}', "output is missing or empty"),
    "blank answer": ('{"question": "Who?", "answer": " "}', "answer is missing or empty"),
    "other fields": ('{"text": "Who?"}', "no question"),
    "two turns": (json.dumps({"messages": [USER, ASSISTANT] * 2}), "single turn"),
    "an image": (json.dumps({"messages": [{"role": "user", "content": [{"image": 1}]}, ASSISTANT]}), "more than text"),
    "cut off": ('{"question": "Wh', ""),
}


def examples(folder, name, content):
    return keep_dataset(folder.database, folder.write(name, content))[1]


def test_every_shape_is_read_even_in_one_file(folder):
    rows, expected = zip(*SHAPES.values(), strict=True)
    assert examples(folder, "d.jsonl", list(rows)) == list(expected)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        pytest.param("d.jsonl", '\ufeff{"question": "Who?", "answer": "NA"}\r\n\r\n', id="BOM and CRLF"),
        pytest.param("d.csv", "\ufeffMy facts;\r\nQuestion;Answer\r\n;\r\nWho?;NA\r\n", id="spreadsheet"),
    ],
)
def test_files_as_people_save_them(folder, name, text):
    assert examples(folder, name, text) == [PLAIN]


def test_a_bad_row_is_refused_by_its_line(folder):
    for line, cause in REFUSED.values():
        with pytest.raises(GbError, match=rf"d\.jsonl, line 3.*{cause}"):
            examples(folder, "d.jsonl", f'{{"question": "a", "answer": "b"}}\n\n{line}\n')
    with pytest.raises(GbError, match="holds no examples"):
        examples(folder, "d.jsonl", "\n")
