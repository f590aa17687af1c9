import pytest

from gb_orchestration.files.hashing import sha256_file
from gb_orchestration.grading.results import load_results
from gb_orchestration.store.runs import add_judging
from tests.grading.labelling import judge, make_run, three_models
from tests.grading.samples import exported, paired_tasks


@pytest.fixture
def folder(folder):
    make_run(folder, "run", paired_tasks(4))
    return folder


def imported(folder, text, *flags, run="run", **options):
    folder.write("verdicts.csv", text)
    return folder.gb("import", run, "verdicts.csv", "--judge", "old", *flags, **options)


def column(folder, name, run="run"):
    return [row[f"old.{name}"] for row in exported(folder, run)]


def judges(folder):
    return load_results(folder.database, "run").judges


def test_verdicts_become_a_judge_whose_cost_is_unknown(folder):
    flags = ("--column", "task_id=id", "--column", "preference=winner", "--values", "1=A,2=B,0=tie")
    imported(folder, "id,winner\nt3,1\nt2,Tie\nt1,0\nt0,2\n", *flags)
    assert column(folder, "preference") == ["B", "tie", "tie", "A"]
    assert column(folder, "method") == ["recorded"] * 4
    old = judges(folder)["old"]
    assert (old.complete, old.cost_usd, old.judging.status) == (True, None, "complete")
    assert old.judging.manifest["only"] == ["preference"] and "profile" not in old.judging.manifest
    assert old.judging.manifest["imported"]["sha256"] == sha256_file(folder.root / "verdicts.csv")


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ("garbage,,", "preference is 'garbage', not A, B or tie"),
        (",,", "preference is empty"),
        (",0.9,0.9", "add up to 1.8"),
        (",1.5,-0.5", "not between 0 and 1"),
        (",high,low", "'high', not a clear number"),
        ("B,0.9,0.1", "its probabilities favour another answer"),
    ],
    ids=["a word", "blank", "a bad sum", "out of range", "no number", "at odds"],
)
def test_an_unreadable_verdict_is_unanswered_and_reported(folder, cells, reason):
    result = imported(folder, f"task_id,preference,preference.a,preference.b\nt0,A,,\nt1,{cells}\nt2,,0.3,0.7\n")
    assert reason in result.err and "verdicts.csv, line 3" in result.err and "no verdict on 1" in result.err
    assert column(folder, "preference.a") == [1, None, 0.3, None]
    assert reason in column(folder, "problem")[1]
    judging = judges(folder)["old"].judging
    assert (judging.status, judging.summary["counts"]) == ("incomplete", {"answered": 2, "failed": 1, "pending": 1})


def test_both_orders_are_kept_apart_and_a_row_needs_both(folder):
    imported(folder, "task_id,preference,preference_swapped\nt0,A,A\nt1,A,B\nt2,tie,B\nt3,B,?\n")
    assert column(folder, "preference.with_a_first") == ["A", "A", "tie", "B"]
    assert column(folder, "preference.with_b_first") == ["A", "B", "B", None]
    assert column(folder, "preference.a") == [1, 0.5, 0, None]


def test_a_row_that_names_the_models_the_other_way_round_is_mapped_back(folder):
    make_run(folder, "three", three_models(1))
    header = "task_id,a.model,b.model,preference,preference_swapped,a.correct\n"
    imported(folder, header + "t0,z,x,A,tie,yes\nt0,x,y,A,A,no\n", run="three")
    assert column(folder, "preference.with_b_first", "three") == ["A", "B", None]
    assert column(folder, "preference.with_a_first", "three") == ["A", "tie", None]
    assert column(folder, "b.correct", "three") == [None, 1, 1]
    assert column(folder, "a.correct", "three") == [0, 0, None]


def test_values_apply_to_the_questions_that_they_answer(folder):
    imported(
        folder, "task_id,preference,a.correct,a.quality,b.quality\nt0,1,1,1,Good\nt1,2,0,2,6\n", "--values", "1=A,2=B"
    )
    (first, second, *_) = exported(folder, "run")
    names = ("preference", "a.correct", "a.quality", "b.quality")
    assert [[row[f"old.{name}"] for name in names] for row in (first, second)] == [["A", 1, 1, 4], ["B", 0, 2, None]]


def test_a_judges_export_imports_back(folder, fake):
    folder.profiles(live=fake.profile("systemone"))
    folder.gb("replay", "run", "--judge", "live")
    folder.gb("export", "run", "-o", "export.csv")
    names = [name.removeprefix("live.") for name in exported(folder, "run")[0] if name.startswith("live.")]
    names = [name for name in names if any(one in name for one in ("correct", "quality", "failure_mode", "preference"))]
    flags = [word for name in names for word in ("--column", f"{name}=live.{name}")]
    folder.gb("import", "run", "export.csv", "--judge", "old", *flags)
    assert {"a.quality", "b.failure_mode.refused", "preference.tie", "preference.confidence"} <= {*names}
    for row in exported(folder, "run"):
        assert None not in [row[f"live.{name}"] for name in names]
        assert [row[f"old.{name}"] for name in names] == pytest.approx([row[f"live.{name}"] for name in names])


def test_a_name_keeps_its_verdicts(folder):
    judge(folder, "run", "old", {0: "A", 1: "B"})
    imported(folder, "task_id;preference\nt1;b\nt0;a\n")
    assert "already has other verdicts under old" in imported(folder, "task_id,preference\nt0,B\n", status=2).err
    assert column(folder, "preference") == ["A", "B", None, None]
    add_judging(folder.database, "grading", "run", "live", {"profile": {}})
    assert "under live" in folder.gb("import", "run", "verdicts.csv", "--judge", "live", status=2).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task_id,preference\nt0,1\nt1,2\nt2,tie\n", "--values 1=A,2=B,0=tie"),
        ("task_id,preference\nt0,\n", "holds no verdict"),
        ("task_id,preference\nt0,A\n9,A\n", "line 3: run run has no task '9'"),
        ("task_id,preference\nt0,A\nt0,B\n", "line 3: preference contradicts"),
        ("task_id,preference_swapped\nt0,A\n", "No column holds preference."),
    ],
    ids=["values not explained", "all blank", "unknown id", "conflict", "only the other order"],
)
def test_a_bad_file_adds_no_judge(folder, text, message):
    assert message in imported(folder, text, status=2).err
    assert not judges(folder)
