"""A team's first weeks, through the command alone."""

import csv
from collections import Counter

from tests.fakes.provider import FakeProvider, default_judge
from tests.grading.samples import exported


def prompts(count):
    return [{"task_id": f"t{n}", "prompt": f"Question {n}", "criteria": "Is right"} for n in range(count)]


def writer(wrong_on):
    def chat(request):
        number = int(request.messages[-1]["content"].split()[-1])
        return f"{'wrong' if wrong_on(number) else 'right'} on {number}, says {request.model}"

    return chat


def judge(state, name, question):
    if name == "preference":
        a, b = ("right" in one["text"] for one in state["responses"])
        return {label: float(label == ("tie" if a == b else "A" if a else "B")) for label in ("A", "B", "tie")}
    if name == "correct":
        return {"true": 0.9, "false": 0.1} if "right" in state["response"]["text"] else {"true": 0.1, "false": 0.9}
    return default_judge(state["task"], name, question)


def fill_in(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        a, b = ("right" in row[f"{side}.response"] for side in "ab")
        row["preference"] = "tie" if a == b else "A" if a else "B"
    with path.open("w", encoding="utf-8", newline="") as file:
        written = csv.DictWriter(file, rows[0])
        written.writeheader()
        written.writerows(rows)


def test_each_week_pays_only_for_what_is_new_and_a_regression_is_named(folder, fake):
    fake.judge = judge
    with FakeProvider(chat=writer(lambda n: n % 5 == 0)) as one, FakeProvider(chat=writer(lambda n: n % 2)) as two:
        profiles = {"j": fake.profile(), "old": one.profile("openai", model="old")}
        profiles |= {"new": two.profile("anthropic", model="new"), "third": two.profile("openai", model="third")}
        folder.profiles(**profiles)

        def grade(run, *flags):
            for server in (fake, one, two):
                server.requests.clear()
            folder.gb(
                "grade", "prompts.jsonl", "--run", run, "--judge", "j", "--model", "old", "--model", "new", *flags
            )
            return Counter(request.model for server in (fake, one, two) for request in server.requests)

        folder.write("prompts.jsonl", prompts(60))
        assert grade("week1") == {"old": 60, "new": 60, "fake-judge": 180}
        folder.gb("queue", "week1", "-o", "queue.csv")
        fill_in(folder.root / "queue.csv")
        folder.gb("label", "week1", "queue.csv")
        first = folder.gb("report", "week1", "--json").json["judges"]["j"]
        assert (first["human"]["n"], first["human"]["accuracy"], first["pairs"][0]["corrected"]["labels"]) == (
            60,
            1,
            60,
        )

        folder.write("prompts.jsonl", prompts(80))
        responses, pairs = 20 + 20 + 80, 20 + 80 + 80
        assert grade("week2", "--model", "third") == {
            "old": 20,
            "new": 20,
            "third": 80,
            "fake-judge": responses + pairs,
        }
        second = folder.gb("report", "week2", "--json").json["judges"]["j"]
        assert second["human"]["n"] == 60
        assert [pair["corrected"] for pair in second["pairs"]] == [None] * 3  # no label was drawn from the new tasks
        assert 0 < second["spent_usd"] < second["cost_usd"]

        week2 = exported(folder, "week2")
        folder.write("rubric.txt", "Good is right and short.")
        assert grade("week3", "--model", "third", "--rubric", "rubric.txt") == {"fake-judge": 240 + 240}
        assert exported(folder, "week2") == week2
        assert "rubric" in " ".join(
            folder.gb("report", "week3", "--against", "week2", "--json").json["against"]["changed"]
        )

        planted = range(0, 30, 2)
        two.chat = writer(lambda n: n % 2 or n in planted)
        folder.profiles(**profiles | {"new": two.profile("anthropic", model="new-2")})
        assert set(grade("week4", "--model", "third", "--rubric", "rubric.txt")) == {"new-2", "fake-judge"}

    against = folder.gb("report", "week4", "--against", "week3", "--json").json["against"]
    assert {(task["task_id"], task["model"]) for task in against["worse"]} == {(f"t{n}", "new") for n in planted}
    assert "for new," in against["sentence"] and "fell" in against["sentence"]
    assert "t28" in folder.gb("report", "week4", "--against", "week3").out
