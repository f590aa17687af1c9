import json

import numpy as np
import openpyxl
import pytest

from gb_orchestration.grading.labels import Sample
from gb_orchestration.grading.queue_file import CUT
from tests.grading.labelling import (
    exchanged,
    judge,
    label,
    labels_of,
    make_run,
    numbers,
    queued,
    return_queue,
    save_csv,
    three_models,
)
from tests.grading.samples import paired_tasks

DISPUTED = set(range(0, 200, 5))


@pytest.fixture
def by_lot(folder):
    """The random slice of a run on which two judges then disagree in places."""
    make_run(folder, "run", paired_tasks(200))
    order = numbers(queued(folder, "run", 1000))
    judge(folder, "run", "first-judge", dict.fromkeys(range(200), "A"))
    judge(folder, "run", "second-judge", {number: "B" if number in DISPUTED else "A" for number in range(200)})
    return order


def test_the_queue_is_half_disputed_and_half_a_slice_that_judges_do_not_change(folder, by_lot):
    assert sorted(by_lot) == list(range(200)) != by_lot
    rows = queued(folder, "run", 40)
    assert rows == queued(folder, "run", 40)
    order = numbers(rows)
    assert len(set(order)) == 40
    assert set(by_lot[:20]) <= set(order) and len(DISPUTED & set(order)) >= 20
    agreed = [number for number in order if number not in DISPUTED]
    assert agreed == [number for number in by_lot if number not in DISPUTED][: len(agreed)]
    assert {place % 2 for place, number in enumerate(order) if number in agreed} == {0, 1}


def test_one_judge_ranks_by_uncertainty(folder):
    make_run(folder, "run", paired_tasks(100))
    chances = {number: 0.55 if number < 5 else 0.95 for number in range(100)}
    rows = [{"task_id": f"t{number}", "preference.a": p, "preference.b": 1 - p} for number, p in chances.items()]
    folder.gb("import", "run", folder.write("judge.jsonl", rows), "--judge", "only")
    assert set(range(5)) <= set(numbers(queued(folder, "run", 10)))


def test_ranked_pairs_count_only_by_their_own_place_in_the_slice(folder, by_lot):
    rows = queued(folder, "run", 40)
    assert "--random is ignored" in return_queue(folder, "run", rows, "--random").err
    completed = next(place for place, number in enumerate(by_lot) if number not in numbers(rows))
    assert 20 <= completed < 30
    assert labels_of(folder, "run").samples == [Sample(list(range(200)), sorted(by_lot[:completed]))]


def test_a_skip_ends_the_sample_until_it_is_labelled(folder, by_lot):
    label(folder, "run", dict.fromkeys(by_lot[:7] + by_lot[8:30], "A"))
    assert labels_of(folder, "run").samples[0].rows == sorted(by_lot[:7])
    assert numbers(queued(folder, "run", 1)) == [by_lot[7]]
    label(folder, "run", {by_lot[7]: "tie"}, "--labeller", "someone else")
    assert labels_of(folder, "run").samples[0].rows == sorted(by_lot[:30])


def test_the_sample_is_unbiased_where_the_queue_is_not(folder):
    """People prefer B wherever the judges disagree, which is a fifth of the tasks."""
    in_sample, in_queue = [], []
    for seed in range(20):
        run, tasks = f"run{seed}", range(seed * 200, seed * 200 + 200)
        make_run(folder, run, paired_tasks(200, start=tasks[0]))
        truth = {number: "A" if number % 5 else "B" for number in tasks}
        judge(folder, run, "kind", dict.fromkeys(tasks, "A"))
        judge(folder, run, "right", truth)
        label(folder, run, {number: truth[number] for number in numbers(queued(folder, run, 60))})
        labels = labels_of(folder, run)
        in_sample += [labels.win[row] for row in labels.samples[0].rows]
        in_queue += labels.win.values()
    assert np.mean(in_sample) == pytest.approx(0.8, abs=0.04)
    assert np.mean(in_queue) < 0.55


def test_each_labeller_has_a_queue_and_a_returned_file_keeps_the_name(folder, by_lot):
    rows = queued(folder, "run", 10, "--labeller", "ann")
    return_queue(folder, "run", rows)
    assert list(labels_of(folder, "run").by_labeller) == ["ann"]
    assert numbers(queued(folder, "run", 10, "--labeller", "bob")) == numbers(rows)
    assert not set(numbers(queued(folder, "run", 10, "--labeller", "ann"))) & set(numbers(rows))


def test_a_grown_run_samples_only_what_is_new_until_it_has_caught_up(folder):
    make_run(folder, "old", paired_tasks(200))
    first = queued(folder, "old", 60)
    return_queue(folder, "old", first)
    make_run(folder, "new", paired_tasks(400))
    old = Sample(list(range(200)), sorted(numbers(first)))
    assert labels_of(folder, "new").samples == [old]
    assert "No sample covers the other 200 pairs" in folder.gb("queue", "new").err

    second = queued(folder, "new", 20)
    return_queue(folder, "new", second)
    assert labels_of(folder, "new").samples == [old, Sample(list(range(200, 400)), sorted(numbers(second)))]

    return_queue(folder, "new", queued(folder, "new", 70))
    sampled = [row for sample in labels_of(folder, "new").samples for row in sample.rows]
    assert (len(sampled), sum(row < 200 for row in sampled)) == (150, 75)


@pytest.mark.parametrize("declared", [False, True], ids=["from the queue", "declared"])
def test_a_few_new_tasks_are_sampled_first(folder, declared):
    make_run(folder, "old", paired_tasks(500))
    if declared:
        label(folder, "old", dict.fromkeys(range(0, 500, 10), "A"), "--random")
    else:
        return_queue(folder, "old", queued(folder, "old", 50))
    make_run(folder, "new", paired_tasks(503))
    return_queue(folder, "new", queued(folder, "new", 3))
    samples = labels_of(folder, "new").samples
    assert sum(len(sample.population) for sample in samples) == 503
    assert sum(len(sample.rows) for sample in samples) == 53


def test_the_file_is_blind_and_names_each_pair_of_three_models(folder):
    make_run(folder, "run", three_models(4))
    rows = queued(folder, "run", 100)
    assert list(rows[0]) == ["task_id", "prompt", "a.response", "b.response", "preference", "queue_code"]
    filled = [row | {"preference": "A" if "First" in row["a.response"] else "B"} for row in rows]
    result = folder.gb("label", "run", save_csv(folder, "filled.csv", filled))
    assert labels_of(folder, "run").truth == dict(enumerate("AAB" * 4))
    assert "needs 50 for each pair of models, and one has 4" in result.out


def test_a_queue_file_means_the_same_in_another_run_or_with_two_columns(folder):
    make_run(folder, "run", paired_tasks(6))
    make_run(folder, "turned", exchanged(paired_tasks(6)))
    make_run(folder, "other", paired_tasks(6, start=6))
    rows = queued(folder, "run", 6)
    assert all(row["a.response"].startswith("Alpha") for row in rows)
    return_queue(folder, "turned", rows, "--labeller", "whole")
    assert "names no pair of run other" in folder.gb("label", "other", "filled.csv", status=2).err
    return_queue(folder, "run", [{"task_id": row["task_id"]} for row in rows], "--labeller", "cut")
    assert labels_of(folder, "run").by_labeller == dict.fromkeys(("cut", "whole"), dict.fromkeys(range(6), "A"))


@pytest.mark.parametrize("saved_as", ["semicolons", "xlsx"])
def test_a_queue_file_survives_a_spreadsheet(folder, saved_as):
    ids = ["007", "7", "1e5", "2024-03-01", "12345678901234567890", "=1+1"]
    texts = ["=SUM(A1)", '- one;\n"two"', "😀" * 20_000, "NA", "", "@here"]
    tasks = [
        {"task_id": one, "prompt": f"Question {number}", "response_a": text, "response_b": "Plain"}
        for number, (one, text) in enumerate(zip(ids, texts, strict=True))
    ]
    make_run(folder, "run", tasks)
    rows = sorted(queued(folder, "run", 6), key=lambda row: row["prompt"])
    assert not any(cell.startswith(("=", "-", "@")) for row in rows for cell in row.values())
    assert rows[2]["a.response"].endswith(CUT) and len(rows[2]["a.response"].encode("utf-16-le")) < 2 * 32_767

    mangled, verdicts = [7, 7, 100000, "01.03.2024", 1.23457e19, 2], ["A", "b", "Tie", "B", "A", "A"]
    for row, one, verdict in zip(rows, mangled, verdicts, strict=True):
        row |= {"task_id": one, "preference": verdict, "a.response": row["a.response"][:255], "my notes": "hm"}
    kept = rows[:5][::-1]
    if saved_as == "xlsx":
        book = openpyxl.Workbook()
        for cells in (list(kept[0]), *(list(row.values()) for row in kept)):
            book.active.append(cells)
        book.save(name := "filled.xlsx")
    else:
        name = save_csv(folder, "filled.csv", kept, ";")
    folder.gb("label", "run", name)
    assert labels_of(folder, "run").truth == {0: "A", 1: "B", 2: "tie", 3: "B", 4: "A"}


@pytest.mark.parametrize("earlier", [False, True], ids=["first labels", "another person's labels are stored"])
def test_a_new_queue_never_replaces_labels_that_are_not_stored(folder, earlier):
    make_run(folder, "run", paired_tasks(9))
    rows = queued(folder, "run", 3)
    if earlier:
        return_queue(folder, "run", rows, "--labeller", "bob")
    folder.gb("queue", "run", "-n", 3, "-o", "queue.csv")
    save_csv(folder, "queue.csv", [row | {"preference": "A"} for row in rows])
    assert "labels that are not stored" in folder.gb("queue", "run", "-o", "queue.csv", status=2).err
    folder.gb("label", "run", "queue.csv")
    assert "Wrote 6 pairs" in folder.gb("queue", "run", "-o", "queue.csv").out


def test_only_pairs_with_two_texts_are_queued(folder):
    make_run(folder, "single", [{"task_id": "t0", "prompt": "Q", "response": "A"}])
    assert "nothing to compare" in folder.gb("queue", "single", status=2).err
    make_run(folder, "run", [paired_tasks(1)[0] | {"response_b": None}, *paired_tasks(1, start=1)])
    folder.gb("queue", "run", "-o", "queue.jsonl")
    assert json.loads((folder.root / "queue.jsonl").read_text())["task_id"] == "t1"
    assert "Left out" in label(folder, "run", {0: "A", 1: "A"}).err
    assert labels_of(folder, "run").samples == [Sample([1], [1])]
    assert "Every pair" in folder.gb("queue", "run").out
