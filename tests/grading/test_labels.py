import openpyxl
import pytest

from gb_orchestration.grading.labels import HumanLabels, Sample, labels_version
from tests.grading.labelling import exchanged, label, labels_of, make_run, three_models
from tests.grading.samples import paired_tasks
from tests.services import postgres


@pytest.fixture
def folder(folder):
    make_run(folder, "run", paired_tasks(20))
    return folder


def test_the_truth_is_the_majority_and_a_split_is_a_tie_in_the_win_rate(folder):
    label(folder, "run", {0: "A", 1: "A", 2: "B", 3: "tie"}, "--labeller", "ann")
    label(folder, "run", {0: "A", 1: "B", 2: "A"}, "--labeller", "bob")
    label(folder, "run", {0: "B", 1: "tie"}, "--labeller", "cy")
    labels = labels_of(folder, "run")
    assert labels.by_labeller["bob"] == {0: "A", 1: "B", 2: "A"}
    assert (labels.truth, labels.split) == ({0: "A", 3: "tie"}, 2)
    assert labels.win == {0: 1.0, 1: 0.5, 2: 0.5, 3: 0.5}


def test_one_person_has_one_vote_and_is_told_what_changed(folder):
    label(folder, "run", {0: "A", 1: "A"}, "--labeller", "Ann")
    assert "1 of Ann's earlier labels changed" in label(folder, "run", {0: "B"}, "--labeller", " ann").err
    assert labels_of(folder, "run").by_labeller == {"Ann": {0: "B", 1: "A"}}


def test_a_file_may_name_its_labellers(folder):
    file = folder.write("long.csv", "task_id,labeller,preference\nt0,ann,A\nt0,bob,B\nt1,ANN,tie\n")
    assert "several labellers" in folder.gb("label", "run", file, "--labeller", "cy", status=2).err
    folder.gb("label", "run", file)
    assert labels_of(folder, "run").by_labeller == {"ann": {0: "A", 1: "tie"}, "bob": {0: "B"}}


@pytest.mark.parametrize(
    ("rows", "flags", "sampled"),
    [(range(19), (), None), (range(5), ("--random",), range(5)), (range(20), (), range(20))],
    ids=["chosen", "declared random", "fully labelled"],
)
def test_only_some_labels_are_a_sample(folder, rows, flags, sampled):
    label(folder, "run", dict.fromkeys(rows, "A"), *flags)
    assert labels_of(folder, "run").samples == ([Sample(list(range(20)), list(sampled))] if sampled else [])


def test_chosen_labels_do_not_join_a_declared_sample_and_corrections_stay_in_it(folder):
    label(folder, "run", {3: "A", 4: "A"}, "--random")
    label(folder, "run", {4: "B", 5: "B"})
    assert labels_of(folder, "run").samples[0].rows == [3, 4]


def test_removing_a_file_also_takes_back_that_it_was_random(folder):
    label(folder, "run", {3: "A", 4: "A"}, "--random")
    assert "removed: 2" in label(folder, "run", {3: "A", 4: "A", 5: "A"}, "--remove").out
    assert labels_of(folder, "run") == HumanLabels()
    label(folder, "run", {3: "A", 4: "A"})
    assert labels_of(folder, "run").samples == []


def test_labels_follow_the_content_and_not_the_id_side_or_model(folder):
    label(folder, "run", {0: "A", 1: "B", 2: "tie", 3: "A", 4: "A", 5: "A", 6: "A"})
    tasks = [
        task | {"task_id": f"new{n}", "model_a": "p", "model_b": "q"}
        for n, task in enumerate(exchanged(paired_tasks(7)))
    ]
    for number, field in zip((3, 4, 5, 6), ("prompt", "criteria", "reference", "response_b"), strict=True):
        tasks[number][field] = "Edited"
    make_run(folder, "next", tasks[::-1])
    assert labels_of(folder, "next").truth == {6: "B", 5: "A", 4: "tie"}


@pytest.mark.parametrize(("count", "flags"), [(8, ["--random"]), (20, [])], ids=["declared", "fully labelled"])
def test_a_sample_stands_only_for_the_tasks_that_it_was_drawn_from(folder, count, flags):
    label(folder, "run", dict.fromkeys(range(count), "A"), *flags)
    make_run(folder, "next", paired_tasks(30, start=5))
    assert labels_of(folder, "next").samples == [Sample(list(range(15)), list(range(count - 5)))]


def test_a_sample_of_the_whole_run_is_used_where_strata_would_leave_a_gap(folder):
    make_run(folder, "old", paired_tasks(200))
    label(folder, "old", dict.fromkeys(range(100, 200), "A"), "--random")
    make_run(folder, "next", paired_tasks(202))
    label(folder, "next", dict.fromkeys(range(50), "A"), "--random")
    assert labels_of(folder, "next").samples == [Sample(list(range(202)), list(range(50)))]


def test_labels_on_postgres(folder, monkeypatch):
    with postgres() as server:
        monkeypatch.setenv("GB_DATABASE_URL", server.url)
        make_run(folder, "run", paired_tasks(20))
        label(folder, "run", {0: "A", 1: "A", 2: "A"}, "--random")
        label(folder, "run", {1: "B"}, "--random")
        label(folder, "run", {2: "A"}, "--remove")
        assert labels_of(folder, "run").samples[0].rows == [0, 1]
        folder.gb("queue", "run")
        assert labels_of(folder, "run").truth == {0: "A", 1: "B"}
        assert labels_version(folder.database, "run")


def test_copies_of_a_task_keep_their_own_labels(folder):
    make_run(folder, "copies", [paired_tasks(1)[0] | {"task_id": f"t{number}"} for number in range(3)])
    label(folder, "copies", {0: "A", 1: "B"})
    assert labels_of(folder, "copies").truth == {0: "A", 1: "B"}


def test_the_version_changes_only_for_runs_that_share_content(folder):
    make_run(folder, "overlapping", paired_tasks(20, start=10))
    make_run(folder, "apart", paired_tasks(5, start=50))
    seen = []
    for flags, verdict in (((), "A"), ((), "B"), (("--random",), "B"), (("--remove",), "B")):
        label(folder, "run", {15: verdict}, *flags)
        seen += [labels_version(folder.database, "overlapping")]
    assert len({"", *seen}) == 5
    assert labels_version(folder.database, "overlapping") == seen[-1]
    assert labels_version(folder.database, "apart") == ""


def test_correctness_is_labelled_by_response(folder):
    file = folder.write("grades.csv", "task_id,a.correct,b.correct\nt0,yes,FALSE\nt1,0,\n")
    folder.gb("label", "run", file)
    make_run(folder, "next", exchanged(paired_tasks(2)))
    assert labels_of(folder, "run").correct == {0: True, 1: False, 2: False}
    assert labels_of(folder, "next").correct == {0: False, 1: True, 3: False}


def test_the_models_name_the_pair_in_either_order(folder):
    make_run(folder, "three", three_models(1))
    unnamed = label(folder, "three", {0: "A"}, status=2)
    assert "x, y, z" in unnamed.err and "a.model and b.model" in unnamed.err
    folder.gb("label", "three", folder.write("pairs.csv", "task_id,a.model,b.model,preference\nt0,x,z,A\nt0,z,y,A\n"))
    assert labels_of(folder, "three").truth == {1: "A", 2: "B"}


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("\ufeffTask ID; Preference\r\nt0; a \r\n;\r\nt1;B\r\nt2;Tie\r\nt3;\r\nt0;A\r\n", ()),
        ("My labels\n\ntask_id,preference\nt0,A\nt1,B\nt2,tie\n", ()),
        (
            "id,vote\nt0,1.0\nt1,2\nt2,0\nt3,?\n",
            ("--column", "task_id=id", "--column", "preference=vote", "--values", "1=A,2=B,0=tie,?="),
        ),
        ("task_id;preference.a;preference.b\nt0;0,9;0,1\nt1;20%;80%\nt2;0,5;0,5\n", ()),
        ("task_id,model_a,model_b,preference\nt0,model-b,model-a,B\nt1,model-a,model-b,B\nt2,,,tie\n", ()),
    ],
    ids=["as Excel saves it", "a title", "own columns and values", "probabilities", "models the other way round"],
)
def test_files_as_people_save_them(folder, text, flags):
    folder.gb("label", "run", folder.write("labels.csv", text), *flags)
    assert labels_of(folder, "run").truth == {0: "A", 1: "B", 2: "tie"}


def test_a_workbook(folder):
    book = openpyxl.Workbook()
    for row in (["task_id", "preference"], ["t0", 1], ["t1", None], ["t2", 2]):
        book.active.append(row)
    book.save("labels.xlsx")
    folder.gb("label", "run", "labels.xlsx", "--values", "1=A,2=B")
    assert labels_of(folder, "run").truth == {0: "A", 2: "B"}


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("task_id,preference\nt0,A\nt99,A\n", (), "line 3: run run has no task 't99'"),
        ("task_id,preference\nt0,A\nt1,A\nt0,B\n", (), "line 4: preference contradicts labels.csv, line 2"),
        ("task_id,preference\nt0,A\nt1,left\nt1,A\n", (), "line 3: preference is 'left', not A, B or tie"),
        ("task_id,preference,a.correct\nt0,A,0.5\n", (), "line 2: 0.5 is neither"),
        ("task_id,a.model,preference\nt0,other,A\n", (), "line 2: task 't0' has responses from model-a, model-b"),
        ("task_id,preference\nt0,\n", (), "holds no label"),
        ("id,winner\nt0,A\n", (), "--column task_id=id --column preference=winner"),
        ("preference\n" + "A\n" * 20, (), "No column holds task_id"),
        ("task_id,preference\nt0,1\n", ("--values", "1=first"), "'first' is not an answer"),
        ("task_id,preference\nt0,1\n", ("--values", "1=A,1=B"), "two meanings"),
        ("task_id,preference\nt0,A\n", ("--labeller", " "), "cannot name a labeller"),
    ],
    ids=[
        "unknown id",
        "conflict",
        "unreadable",
        "undecided",
        "unknown model",
        "all blank",
        "other names",
        "no ids",
        "unknown meaning",
        "two meanings",
        "blank name",
    ],
)
def test_a_bad_file_names_the_cause_and_stores_nothing(folder, text, flags, message):
    folder.write("labels.csv", text)
    assert message in folder.gb("label", "run", "labels.csv", *flags, status=2).err
    assert labels_of(folder, "run") == HumanLabels()


def test_row_numbers_stand_for_ids_only_in_the_input_itself(folder):
    rows = [{"prompt": f"Q{n}", "response_a": "x", "response_b": "y", "preference": "AB"[n]} for n in range(2)]
    make_run(folder, "numbered", rows)
    folder.gb("label", "numbered", folder.write("sorted.jsonl", rows[::-1]), status=2)
    folder.gb("label", "numbered", "numbered.jsonl")
    assert labels_of(folder, "numbered").truth == {0: "A", 1: "B"}
