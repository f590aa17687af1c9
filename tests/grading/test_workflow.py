import copy
import json

import pytest

from gb_orchestration.errors import GbError
from gb_orchestration.grading.workflow import load_workflow
from gb_orchestration.project import BUILTIN
from tests.grading.samples import exported, paired_tasks, sent

SPEC = json.loads((BUILTIN / "workflows" / "grading.json").read_text())
TONE = {
    "name": "Tone",
    "schema_version": "jevreduce.local.v1",
    "sources": {"responses": "any"},
    "stages": [
        {
            "id": "read",
            "input": "source:responses",
            "kind": "evaluate",
            "questions": {
                "polite": {"type": "noul", "instructions": "Is `response` polite to `task.audience`?"},
                "warmth": {"type": "score", "instructions": "How warm?", "criteria": ["Cold", "Mild", "Warm"]},
            },
        },
        {"id": "pairs", "input": "read", "kind": "group", "key": ["task_id"]},
        {
            "id": "pick",
            "input": "pairs",
            "kind": "evaluate",
            "questions": {"kinder": {"type": "choice", "instructions": "Kinder?", "criteria": {"A": None, "B": None}}},
        },
    ],
}


def test_a_users_workflow_exports_its_own_columns_and_old_runs_keep_their_version(folder, fake):
    def judge(state, name, question):
        if name == "kinder":
            return {one["label"]: 0.8 if "Beta" in one["text"] else 0.2 for one in state["responses"]}
        return {"polite": {"true": 0.7, "false": 0.3}, "warmth": {"0": 0, "1": 0.5, "2": 0.5}}[name]

    fake.judge = judge
    folder.profiles(j=fake.profile(), k=fake.profile(model="other"))
    folder.write("assets/workflows/tone.json", TONE)
    folder.write("in.jsonl", [task | {"audience": "a child", "gold": "hidden"} for task in paired_tasks(8)])
    grade = ("grade", "in.jsonl", "--run", "r", "--judge", "j", "--workflow", "tone")
    folder.gb(*grade)
    for row in exported(folder, "r"):
        assert [row[name] for name in ("j.a.polite", "j.b.warmth", "j.kinder", "j.kinder.b")] == [0.7, 2.5, "B", 0.8]
        assert "j.preference" not in row
    assert "a child" in sent(fake) and "hidden" not in sent(fake)

    folder.write("assets/workflows/tone.json", json.dumps(TONE).replace("Kinder?", "Gentler?"))
    assert "another workflow" in folder.gb(*grade, status=2).err
    assert "has been edited" in folder.gb("replay", "r", "--judge", "k").err
    assert "Gentler" not in sent(fake)


def broken(path, value):
    definition = part = copy.deepcopy(SPEC)
    *steps, last = [int(step) if step.isdigit() else step for step in path.split(".")]
    for step in steps:
        part = part[step]
    part[last] = value
    return definition


@pytest.mark.parametrize(
    ("path", "value", "field"),
    [
        ("schema_version", "v2", "schema_version"),
        ("stages.0.kind", "map", "stages.0"),
        ("stages.0.questions.correct.type", "bool", "questions.correct.type"),
        ("stages.0.questions.quality.criteria", ["Only"], "questions.quality"),
        ("stages.0.state_path", ["nothing"], "stages.0.state_path"),
        ("stages.0.qestions", {}, "Did you mean questions"),
        ("stages.1.key", ["model"], "key.0"),
        ("stages.2.id", "grade", "stages.2.id"),
        ("stages.2.input", "later", "stages.2.input"),
        ("stages.2.questions.correct", {"type": "noul", "instructions": "?"}, "stages.2.questions.correct"),
        ("stages.2.questions.short", {"type": "noul", "instructions": "Is B short?"}, "stages.2.questions.short"),
    ],
)
def test_a_broken_definition_is_named_with_its_file_and_field(folder, path, value, field):
    folder.write("assets/workflows/mine.json", broken(path, value))
    with pytest.raises(GbError, match=rf"mine\.json: .*{field}"):
        load_workflow(folder.project, "mine")
