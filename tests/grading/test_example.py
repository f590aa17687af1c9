"""The bundled example under the real keyless judge."""

from gb_orchestration.project import BUILTIN
from tests.grading.samples import exported


def test_the_local_judge_grades_the_example_and_abstains_from_the_rest(folder):
    result = folder.gb("grade", BUILTIN / "example.jsonl", "--run", "example")
    assert "TK-0087" in result.out
    rows = exported(folder, "example")
    assert (rows[0]["task_id"], rows[0]["local.preference"], rows[0]["local.method"]) == ("TK-0087", "A", "derived")
    assert all(row["local.a.quality"] is None and row["local.b.failure_mode"] is None for row in rows)
    right = [row[f"local.{side}.passed"] == row[f"{side}.expected_correct"] for row in rows for side in "ab"]
    assert sum(right) / len(right) > 0.7
