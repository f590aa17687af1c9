import csv
import hashlib
import signal

import pytest

from gb_orchestration.automation.launch import open_instance
from gb_orchestration.store.runs import list_judgings
from tests.fakes.provider import HANG, Status
from tests.folder import wait_until
from tests.training.lab import facts


def test_an_eval_is_a_dagster_run_with_json_text_and_a_table(lab):
    lab.folder.write("data.jsonl", facts(4))
    assert "Model 1 is m" in lab.folder.gb("models", "add", "m", "--dataset", "data.jsonl", "--profile", "tuned").out
    lab.answer = lambda model, number: "=[red]\x1b[2J" if number == 4 else f"truth{number}"
    result = lab.folder.gb("training", "m", "--json", "-o", "scores.csv").json
    assert (result["mean_score"], result["correct_rate"]) == (4, 0.75) and result["cost_usd"] > 0
    assert result["counts"] == {"correct": 3, "partial": 0, "incorrect": 1, "errored": 0}
    with (lab.folder.root / "scores.csv").open(encoding="utf-8-sig") as file:
        last = list(csv.DictReader(file))[-1]
    assert (last["reference"], last["response"][:2], last["score"]) == ("truth4", "'=", "1")
    run = open_instance(lab.folder.project).get_run_by_id(result["dagster_run_id"])
    assert run.is_success and run.tags["dagster/partition"] == "chat|m"

    lab.fake.fault = lambda request: Status(400) if request.model == "base" and "fact 1?" in str(request.body) else None
    shown = lab.folder.gb("training", "1", "--baseline", "base-profile", status=3)
    assert "correct on 3 of 4 scored questions" in shown.out and "3 pairs" in shown.out
    assert "=[red]\\x1b[2J" in shown.out and "Run it again" in shown.err


def test_bad_input_is_one_message_and_no_call(lab):
    lab.add()
    refused = {
        "training nobody": "There is no model 'nobody'",
        "training m --batch-size 26": "batch_size",
        "training m --limit 0": "limit",
        "training m --limit 2 --sample 2": "Give only one",
        "training m --judge nobody": "no profile named",
        "training m --baseline m": "its own baseline",
        "training m --baseline base": "is not known",
        "training m --dataset gone.jsonl": "does not exist",
        "models add 7 --dataset data.jsonl --profile tuned": "taken for a model's id",
        "models add n --dataset data.jsonl": "--path DIR",
        "models add n --dataset data.jsonl --path resources": "no safetensors",
        "models add n --dataset data.jsonl --profile typed": "cannot write text",
    }
    for command, cause in refused.items():
        assert cause in lab.folder.gb(*command.split(), status=2).err, command
    assert not lab.fake.requests and len(lab.folder.gb("models", "--json").json) == 1


def test_models_are_flagged_while_their_dataset_differs(lab):
    lab.add()
    path = lab.folder.root / "data.jsonl"
    original = path.read_bytes()

    def flag():
        (model,) = lab.folder.gb("models", "--json").json
        assert (model["id"], model["name"], model["dataset_sha256"]) == (1, "m", hashlib.sha256(original).hexdigest())
        return model["dataset_changed"]

    assert flag() is False and "at registration" in lab.folder.gb("models").out
    path.write_bytes(original.replace(b"truth1", b"truth9"))
    assert flag() is True and "CHANGED" in lab.folder.gb("models").out
    path.unlink()
    assert flag() is True and "MISSING" in lab.folder.gb("models").out
    path.write_bytes(original)
    assert flag() is False


def test_a_trend_holds_only_evals_that_can_be_compared(lab):
    lab.folder.write("data.jsonl", facts(10))
    for name, known, options in [("a", 2, {}), ("b", 8, {}), ("c", 9, {"limit": 5}), ("d", 9, {"judge": "other"})]:
        lab.add(name, count=0)
        lab.answer = lambda model, number, known=known: f"truth{number}" if number <= known else "no"
        lab.run(name, **options)
    _, trend = lab.folder.gb("models").out.split("Trained on data.jsonl: all 10 training questions, judged by chat")
    assert [line.split()[1:3] for line in trend.splitlines()[3:]] == [["a", "1.80"], ["b", "4.20"]]


def test_a_second_command_is_refused_and_a_kill_loses_nothing(lab):
    lab.add(count=30)
    lab.fake.fault = lambda request: HANG if not request.schema and "fact 25?" in str(request.body) else None
    lab.last_id = 1
    with lab.folder.start("training", "m") as process:
        try:
            wait_until(lambda: len(lab.batches) == 2 and (lab.result().scored, lab.result().answered) == (20, 29))
            assert "already running" in lab.folder.gb("training", "m", status=3).err
        finally:
            process.send_signal(signal.SIGKILL)
    assert [one.status for one in list_judgings(lab.folder.database)] == ["interrupted"]
    lab.fake.fault = lambda request: None
    assert lab.folder.gb("training", "m", "--json").json["mean_score"] == pytest.approx(5)
    assert (len(lab.asked), len(lab.batches)) == (31, 3)
