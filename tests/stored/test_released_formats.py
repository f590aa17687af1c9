"""Projects that released versions wrote must open, report and resume. Never edit or rebuild them."""

import json
import shutil
from pathlib import Path

import pytest

from gb_orchestration import api
from tests.fakes.provider import FakeProvider
from tests.grading.samples import exported
from tests.stored.keep import GENERATE, GRADE, PORT, TRAINING
from tests.training.lab import Lab

pytestmark = pytest.mark.xdist_group("stored")


@pytest.mark.parametrize("kept", sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name)
def test_a_stored_project_opens_reports_and_resumes(folder, kept):
    shutil.copytree(kept, folder.root, dirs_exist_ok=True)
    assert {entry["kind"] for entry in folder.gb("runs", "--json").json} == {
        "grading",
        "generation",
        "training",
        "knowledge",
    }
    for run, rows in json.loads((kept / "expected.json").read_text())["exports"].items():
        for now, then in zip(exported(folder, run), rows, strict=True):
            assert {name: now[name] for name in then} == then
    judges = folder.gb("report", "week1", "--json", "-o", "report.html").json["judges"]
    assert (judges["typed"]["pairs"][0]["n"], judges["recorded"]["human"]["accuracy"]) == (3, 1)
    assert api.load("x")["verdict"].tolist() == ["pass"]

    with FakeProvider(PORT) as fake:
        folder.gb(*GENERATE)
        folder.gb(*GRADE)
        assert len(fake.requests) == 2  # the pair that was left, in both orders
        Lab(folder, fake)
        assert folder.gb(*TRAINING).json["counts"]["correct"] == 3
        assert len(fake.requests) == 4  # the question that was left, and its score
