"""What keeps a large run small in memory must not change what is stored."""

import datetime
import hashlib

import pandas as pd

from gb_orchestration.files import writing
from gb_orchestration.grading import answers, frames
from gb_orchestration.grading.freezing import draft_run, freeze
from gb_orchestration.grading.reading import Source
from gb_orchestration.grading.results import load_results
from gb_orchestration.grading.run import load_run
from gb_orchestration.store import attempts
from gb_orchestration.store.snapshots import read_snapshot

ROWS = [
    {"task_id": f"t{n}", "prompt": f"“Why” {n}?", "response_a": f"😀 {n}", "response_b": f"b {n}", "note": note}
    for n, note in enumerate([None, None, "text", 7, ["a"]])
]
ROWS[4]["response_b"] = None


def test_a_table_written_in_parts_has_every_row_and_a_column_that_only_the_last_part_needs(folder, monkeypatch):
    monkeypatch.setattr(frames, "ROWS_PER_PART", 3)
    folder.gb("snapshot", folder.write("rows.jsonl", ROWS), "--run", "r")
    table = pd.read_parquet(folder.project.home / "tables" / "snapshot" / "r.parquet").astype(object).fillna("-")
    assert table["prompt"].tolist() == [row["prompt"] for row in ROWS for _ in "ab"]
    assert table["response"].tolist() == [row[f"response_{side}"] or "-" for row in ROWS for side in "ab"]
    assert table["note"].tolist()[::2] == ["-", "-", "text", "7", '["a"]']
    assert table["problem"].tolist() == ["-"] * 9 + ["missing from the file"]


def test_a_file_written_in_parts_has_every_row_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_ROWS_AT_ONCE", 2)
    writing.write_table(pd.DataFrame({"n": range(5)}), tmp_path / "out.jsonl")
    assert pd.read_json(tmp_path / "out.jsonl", lines=True)["n"].tolist() == [0, 1, 2, 3, 4]


def test_the_stored_record_and_so_the_hash_keep_their_form(folder):
    path = folder.write("rows.jsonl", [{"task_id": "t", "prompt": "“p”", "model": "m", "response": "é"}])
    draft = draft_run(folder.project, folder.database, "r", Source([path]))
    freeze(folder.database, draft)
    record = (
        '{"id":"t","prompt":"“p”","criteria":[],"reference":null,"checks":[],"messages":null,"carried":{},'
        '"responses":[{"model":"m","text":"é","carried":{},"problem":null,"check_failures":null}]}'
    ).encode()
    assert list(read_snapshot(folder.database, draft.manifest["snapshot"])) == [record]
    assert draft.manifest["snapshot"] == hashlib.sha256(record + b"\n").hexdigest()


def test_a_run_shares_its_drafts_tasks_which_hold_what_a_later_process_would_read(folder):
    path = folder.root / "rows.parquet"
    pd.DataFrame([{"prompt": "p", "response": "r", "day": datetime.date(2024, 3, 31)}]).to_parquet(path)
    draft = draft_run(folder.project, folder.database, "r", Source([path]))
    freeze(folder.database, draft)
    assert load_run(folder.database, "r").snapshot is draft.snapshot
    assert draft.snapshot.tasks[0].carried == {"day": "2024-03-31"}


def test_answers_stored_and_read_in_parts_are_all_there(folder, monkeypatch):
    monkeypatch.setattr(attempts, "_ROWS_AT_ONCE", 3)
    monkeypatch.setattr(answers, "OUTCOMES_AT_ONCE", 3)
    rows = ROWS[:4]
    freeze(folder.database, draft_run(folder.project, folder.database, "r", Source([folder.write("r.jsonl", rows)])))
    said = ["A", "B", "tie", "B"]
    verdicts = [{"task_id": row["task_id"], "preference": one} for row, one in zip(rows, said, strict=True)]
    folder.gb("import", "r", folder.write("verdicts.jsonl", verdicts), "--judge", "j")
    assert load_results(folder.database, "r").judges["j"].answers["preference"].verdicts.tolist() == said
