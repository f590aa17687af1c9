"""The commands on real Postgres, with no workers."""

import pytest

from gb_orchestration.store.runs import list_judgings
from tests.cluster.cluster import PASSWORD, on_postgres, rounded
from tests.fakes.provider import default_judge
from tests.folder import ProjectFolder, wait_until
from tests.grading.samples import exported, paired_tasks
from tests.knowledge import scripted
from tests.services import postgres
from tests.training.lab import Lab

GRADE = ("grade", "in.jsonl", "--run", "r", "--judge", "j")


@pytest.fixture
def server():
    with postgres() as running:
        yield running


@pytest.mark.parametrize("with_dagster", [False, True], ids=["evals", "evals-and-dagster"])
def test_a_database_that_goes_away_gives_one_message_and_the_same_command_finishes(
    server, fake, tmp_path, monkeypatch, with_dagster
):
    folder = on_postgres(tmp_path, server, monkeypatch)
    if not with_dagster:
        (tmp_path / "dagster_home" / "dagster.yaml").unlink()
    folder.profiles(j=fake.profile(concurrency=4))
    folder.write("in.jsonl", paired_tasks(50))
    fake.latency = 0.2
    command = folder.start(*GRADE)
    wait_until(lambda: fake.received > 12)
    server.stop()
    _, errors = command.communicate(timeout=120)
    assert command.returncode == 3, errors
    assert "What was stored is kept" in errors.splitlines()[-1]
    assert "Traceback" not in errors and PASSWORD not in errors
    assert fake.received < 100
    assert "The eval database at" in folder.gb("runs", status=3).err

    server.start()
    assert list_judgings(folder.database)[0].status == "interrupted"
    fake.latency = 0
    folder.gb(*GRADE)
    assert fake.received <= 150 + 4
    assert all(row["j.preference"] and row["j.b.quality"] for row in exported(folder, "r"))


def use_every_command(folder, fake):
    """What each command gives, where that does not depend on the time."""
    folder.profiles(j=fake.profile(), k=fake.profile(model="other"))
    tasks = paired_tasks(12)
    tasks[0] |= {"task_id": "007 é%", "response_a": "'; 100% 😀"}
    tasks = [task | {"model_a": "A", "model_b": "B"} for task in tasks]
    folder.write("in.jsonl", tasks)
    folder.write("verdicts.jsonl", [{"task_id": task["task_id"], "preference": "A"} for task in tasks])
    folder.gb(*GRADE, "--both-orders")
    folder.gb("replay", "r", "--judge", "k")
    folder.gb("import", "r", "verdicts.jsonl", "--judge", "recorded")
    folder.gb("queue", "r", "-n", 4, "-o", "queue.csv")
    folder.gb("label", "r", "verdicts.jsonl", "--random", "--labeller", "first")
    assert "Question 3" in folder.gb("trace", "r", "t3").out
    assert "recorded" in folder.gb("runs").out
    gate = folder.gb("gate", "r", "--judge", "j", "--candidate", "A", "--baseline", "B", "--json", status=None)
    found = {"export": exported(folder, "r"), "report": folder.gb("report", "r", "--json").json, "gate": gate.json}

    lab = Lab(folder, fake)
    lab.set_profiles(memory=fake.profile("anthropic"))
    lab.add()
    found["training"] = folder.gb("training", "m", "--json").json["counts"]
    assert [model["name"] for model in folder.gb("models", "--json").json] == ["m"]
    fake.chat, fake.judge = scripted.chat, default_judge
    cases = folder.gb("knowledge", "--eval", "basic", "--profile", "memory", "--json").json["cases"]
    found["knowledge"] = [(case["name"], case["status"], case["verdict"]) for case in cases]
    return rounded(found)


def test_the_commands_give_what_they_give_on_sqlite(server, fake, tmp_path, monkeypatch):
    expected = use_every_command(ProjectFolder(tmp_path / "sqlite"), fake)
    assert use_every_command(on_postgres(tmp_path / "postgres", server, monkeypatch), fake) == expected
