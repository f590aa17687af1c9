"""Published figures, reproduced through `gb import`, `gb label` and `gb report`."""

import csv
import json

import pytest

from tests.grading.labelling import make_run
from tests.verdict.runs import report


def test_pandalm(folder, public_data):
    source = public_data / "pandalm"
    tasks = [
        {"task_id": row["idx"], "prompt": f"{row['instruction']}\n{row['input']}"}
        | {"response_a": row["response1"], "response_b": row["response2"]}
        | dict(zip(("model_a", "model_b"), row["cmp_key"].split("_"), strict=True))
        for row in json.loads((source / "testset-v1.json").read_bytes())
    ]
    make_run(folder, "r", tasks)
    flags = ("--column", "task_id=idx", "--values", "1=A,2=B,0=tie")
    for name, file in (("pandalm", "pandalm-7b"), ("gpt", "gpt-3.5-turbo")):
        path = source / f"{file}-testset-v1.json"
        folder.gb("import", "r", path, "--judge", name, "--column", f"preference={name}_result", *flags)
    for name in ("annotator1", "annotator2", "annotator3"):
        folder.gb(
            "label", "r", source / "testset-v1.json", "--labeller", name, "--column", f"preference={name}", *flags
        )

    figures = report(folder)
    assert [round(one["kappa"], 2) for one in figures["labellers"]] == [0.85, 0.88, 0.86]
    human = {name: judge["human"] for name, judge in figures["judges"].items()}
    assert (human["pandalm"]["n"], human["pandalm"]["accuracy"]) == (999, pytest.approx(667 / 999))
    assert (human["gpt"]["n"], human["gpt"]["accuracy"]) == (974, pytest.approx(697 / 974))
    assert human["gpt"]["unanswered"] == sum(one["counts"]["failed"] for one in figures["judges"]["gpt"]["pairs"]) == 25
    assert "Of 5 models, llama-7b" in figures["sentence"].replace("of 5", "Of 5")


@pytest.mark.parametrize(
    ("subset", "judge", "prompt", "accuracy", "agreement"),
    [
        pytest.param("Natural", "GPT-4", "Vanilla", 0.955, 0.95, id="natural-gpt-4"),
        pytest.param("Natural", "ChatGPT", "Vanilla", 0.815, 0.71, id="natural-chatgpt"),
        pytest.param("MT-Bench", "GPT-4", "Vanilla_NoRules", 0.81, 0.87, id="mt-bench-gpt-4"),
    ],
)
def test_llmbar(folder, public_data, subset, judge, prompt, accuracy, agreement):
    pairs = json.loads((public_data / "llmbar" / f"{subset}.json").read_bytes())
    tasks = [{"prompt": one["input"], "response_a": one["output_1"], "response_b": one["output_2"]} for one in pairs]
    make_run(folder, "r", tasks)
    with (public_data / "llmbar" / "verdicts.csv").open(encoding="utf-8") as file:
        rows = [
            row
            for row in csv.DictReader(file)
            if (row["subset"], row["judge"], row["prompt"]) == (subset, judge, prompt)
        ]
    flags = (folder.write("rows.jsonl", rows), "--column", "task_id=index", "--values", "1=A,2=B")
    orders = ("--column", "preference=winner_original", "--column", "preference_swapped=winner_swapped")
    folder.gb("import", "r", *flags, "--judge", "j", *orders)
    folder.gb("label", "r", *flags, "--column", "preference=label")

    figures = report(folder)["judges"]["j"]
    assert figures["human"]["n"] == len(pairs)
    assert sum(figures["human"]["accuracy_by_order"]) / 2 == pytest.approx(accuracy)
    assert figures["human"]["mean_order_accuracy"] == pytest.approx(accuracy)
    assert figures["order_agreement"] == pytest.approx(agreement)
