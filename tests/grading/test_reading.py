import pandas as pd
import pytest

from gb_orchestration.errors import GbError
from gb_orchestration.files.writing import write_table
from gb_orchestration.grading.reading import Source, read_tasks
from gb_orchestration.grading.tasks import snapshot_sha256

TABLE = 'Is like | a | b |\n|---|---|\n| "x" | y |'
WIDE = [
    {"task_id": "007", "prompt": "P1", "criteria": [TABLE, "Short"], "response_a": "NA", "response_b": "None"},
    {"task_id": "7", "prompt": "P2", "criteria": ["One"], "response_a": "=1+1", "response_b": "true"},
]
LONG = [
    {"task_id": row["task_id"], "prompt": row["prompt"], "criteria": row["criteria"], "model": f"model-{side}"}
    | {"response": row[f"response_{side}"]}
    for row in WIDE
    for side in "ab"
]


def read(folder, *files, **options):
    paths = [folder.write(f"{'xyz'[index]}.jsonl", rows) for index, rows in enumerate(files)]
    return read_tasks(Source(paths, **options))


def texts(tasks):
    return {task.id: {response.model: response.text for response in task.responses} for task in tasks}


@pytest.mark.parametrize("rows", [WIDE, LONG], ids=["row-per-task", "row-per-response"])
@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "tsv", "parquet"])
def test_every_shape_and_format_gives_the_same_snapshot(folder, rows, suffix):
    path = folder.root / f"in.{suffix}"
    folder.write(path.name, rows) if suffix == "json" else write_table(pd.DataFrame(rows), path)
    tasks, _ = read_tasks(Source([path]))
    assert texts(tasks) == {"007": {"model-a": "NA", "model-b": "None"}, "7": {"model-a": "=1+1", "model-b": "true"}}
    assert tasks[0].criteria == [TABLE, "Short"]
    assert snapshot_sha256(tasks) == snapshot_sha256(read(folder, WIDE)[0])


def test_a_spreadsheet_with_a_title_and_its_own_headers(folder):
    sheet = [
        ["Results, week 2", *[None] * 3],
        [None] * 4,
        ["Task ID", "Prompt", "Response A", "Response B"],
        [1, "P", "yes", None],
    ]
    pd.DataFrame(sheet).to_excel(folder.root / "in.xlsx", header=False, index=False)
    (task,), _ = read_tasks(Source([folder.root / "in.xlsx"]))
    assert texts([task]) == {"1": {"model-a": "yes", "model-b": ""}}
    assert task.responses[1].problem is None


def test_a_null_response_is_missing_and_not_an_empty_answer(folder):
    (task,), _ = read(folder, [{"prompt": "p", "response_a": "", "response_b": None}])
    assert [response.problem for response in task.responses] == [None, "missing from the file"]


def test_one_file_for_each_model_is_joined_by_id_and_strays_are_named(folder):
    prompts = folder.write("tasks.csv", "task_id,prompt,topic\n1,One,maths\n2,Two,maths\n3,Three,art\n")
    first = [{"task_id": 2, "response": "x2"}, {"task_id": 1, "response": "x1"}, {"task_id": 9, "response": "x9"}]
    tasks, notes = read(folder, first, [{"task_id": "1", "response": "y1"}], tasks=prompts, criteria=["Is polite"])
    assert texts(tasks) == {"1": {"x": "x1", "y": "y1"}, "2": {"x": "x2"}}
    assert (tasks[0].criteria, tasks[0].carried) == (["Is polite"], {"topic": "maths"})
    assert [note.rpartition(": ")[2] for note in notes] == ["'9'.", "'3'.", "'2'."]


ANSWERS = [{"response": text} for text in ("x1", "x2", "x3")]


@pytest.mark.parametrize(
    ("tasks", "responses", "message"),
    [
        pytest.param("task_id,prompt\n1,P\n2,Q\n3,R\n", ANSWERS, "x.jsonl has no task_id", id="ids-in-the-tasks-only"),
        pytest.param(
            "id,prompt\n1,P\n2,Q\n3,R\n",
            [one | {"task_id": number} for number, one in enumerate(ANSWERS, 1)],
            "tasks.csv has no task_id.* --column task_id=id",
            id="ids-in-the-responses-only",
        ),
        pytest.param("prompt\nP\nQ\n", ANSWERS, "x.jsonl has no task_id", id="other-numbers-of-rows"),
        pytest.param(
            "prompt\nP\nQ\nR\n",
            [one | {"prompt": prompt} for prompt, one in zip("QPR", ANSWERS, strict=True)],
            "one prompt value in .*line 2 and another in .*line 1",
            id="prompts-in-another-order",
        ),
    ],
)
def test_a_response_is_never_joined_to_another_task_by_its_rows_number(folder, tasks, responses, message):
    with pytest.raises(GbError, match=message):
        read(folder, responses, tasks=folder.write("tasks.csv", tasks))


@pytest.mark.parametrize("tasks", ["prompt\nP\nQ\nR\n", "task_id,prompt\n0,P\n1,Q\n2,R\n"], ids=["none", "from-0"])
def test_files_that_line_up_need_no_ids(folder, tasks):
    joined, _ = read(folder, ANSWERS, tasks=folder.write("tasks.csv", tasks))
    assert [(task.prompt, task.responses[0].text) for task in joined] == [("P", "x1"), ("Q", "x2"), ("R", "x3")]


def test_the_flag_that_is_suggested_for_pairing_by_prompt_pairs_them(folder):
    rows = [{"prompt": "p", "model": model, "response": "r"} for model in "mn"]
    assert "--column task_id=prompt" in " ".join(read(folder, rows)[1])
    assert texts(read(folder, rows, columns=[("task_id", "prompt")])[0]) == {"p": {"m": "r", "n": "r"}}


def test_a_label_names_the_model_only_where_a_task_has_several_rows(folder):
    quiz = [{"task_id": n, "prompt": "Which?", "response": "r", "label": right} for n, right in enumerate("ABC")]
    assert [[*models] for models in texts(read(folder, quiz, quiz)[0]).values()] == [["x", "y"]] * 3
    sides = [{"task_id": 1, "prompt": "p", "response": side * 2, "label": side} for side in "ba"]
    assert texts(read(folder, sides)[0]) == {"1": {"model-a": "aa", "model-b": "bb"}}


def test_the_last_assistant_turn_of_a_chat_log_is_the_response(folder):
    turns = [("system", "Be brief"), ("user", "Hi"), ("assistant", "Hello"), ("user", "2+2?")]
    log = [{"role": role, "content": content} for role, content in turns]
    log += [{"role": "assistant", "content": [{"type": "text", "text": "4"}]}, {"role": "user", "content": "Right!"}]
    (task,), _ = read(folder, [{"messages": log}])
    assert task.prompt == "system: Be brief\n\nuser: Hi\n\nassistant: Hello\n\nuser: 2+2?"
    assert texts([task]) == {"0": {"x": "4"}}


def test_labels_order_a_pair_and_differing_columns_stay_with_their_response(folder):
    task = {"task_id": 1, "prompt": "p", "topic": "t"}
    rows = [task | {"model": model, "label": label, "response": "r", "ms": ms} for model, label, ms in ["mB1", "nA2"]]
    (task,), _ = read(folder, rows)
    assert [(response.model, response.carried["ms"]) for response in task.responses] == [("n", "2"), ("m", "1")]
    assert task.carried == {"topic": "t"}


def test_spacing_of_a_repeated_prompt_and_the_spelling_of_a_check_change_nothing(folder):
    check = {"type": "number", "value": 1.5}
    clean = [row(checks=[check]), row(model="n")]
    loose = [row(checks='{"value": "1.5", "type": "number"}'), row(model="n", prompt="p \n")]
    assert snapshot_sha256(read(folder, loose)[0]) == snapshot_sha256(read(folder, clean)[0])


def row(**fields):
    return {"task_id": 1, "prompt": "p", "model": "m", "response": "r"} | fields


@pytest.mark.parametrize(
    ("rows", "columns", "message"),
    [
        pytest.param([row(), row(task_id="1", model="n")], [], r"line 1 and .*line 2", id="ids-1-and-'1'"),
        pytest.param([row(), row()], [], r"twice: .*line 1 and .*line 2", id="same-model-twice"),
        pytest.param([WIDE[0], WIDE[0]], [], r"appears twice", id="same-task-twice"),
        pytest.param([row(), row(model="n", prompt="q")], [], r"one prompt value .*line 1 .*line 2", id="prompts"),
        pytest.param([row(), row(task_id=None)], [], r"line 2: task_id is empty", id="no-id"),
        pytest.param([row(prompt=" ")], [], r"line 1: the prompt is empty", id="no-prompt"),
        pytest.param([row(checks=[{"type": "regexp"}])], [], r"line 1: checks\.0", id="unknown-check"),
        pytest.param([row()], [("promt", "p")], r"no field 'promt'", id="unknown-field"),
        pytest.param([row()], [("prompt", "q")], r"no column 'q'.*task_id, prompt, model", id="unknown-column"),
        pytest.param(
            [{"id": 1, "question": "q", "answer": "a"}],
            [],
            r"id, question, answer\. Try: --column prompt=question --column response=answer --column task_id=id",
            id="suggested-flags",
        ),
        pytest.param([{"prompt": "p"}], [], r"--model", id="prompts-only"),
    ],
)
def test_bad_input_is_named(folder, rows, columns, message):
    with pytest.raises(GbError, match=message):
        read(folder, rows, columns=columns)
