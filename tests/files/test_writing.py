import csv
import errno
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gb_orchestration.errors import GbError
from gb_orchestration.files.tables import read_table
from gb_orchestration.files.values import as_list, as_text
from gb_orchestration.files.writing import WRITTEN_SUFFIXES, check_writable, write_atomically, write_table

FORMULAS = ["=1+1", "+A1", "- item", "@x", "\t=1", "\r=1", " =1", "-1+1"]


@pytest.mark.parametrize("suffix", WRITTEN_SUFFIXES)
def test_round_trip(tmp_path, suffix):
    criteria = ['| a | "b" |\n|---|---|\r\n| 1 | é |', "second"]
    frame = pd.DataFrame(
        {
            "id": ["007", "7", "NA"],
            "p": [0.1 + 0.2, np.nan, -1e-17],
            "count": pd.array([2**60 + 1, None, 0], dtype="Int64"),
            "mixed": [True, "text", np.int64(7)],
            "criteria": [criteria, np.array(["x"]), None],
            "at": pd.to_datetime(["2024-03-01", None, None], utc=True),
        }
    )
    write_table(frame, tmp_path / f"t{suffix}")
    table = read_table(tmp_path / f"t{suffix}")
    texts = {name: [as_text(row[name]) for row in table.rows] for name in table.columns}
    assert texts["id"] == ["007", "7", "NA"]
    assert [table.number(index, "p") for index in range(3)] == [0.1 + 0.2, None, -1e-17]
    assert texts["count"] == [str(2**60 + 1), "", "0"]
    assert texts["mixed"] == ["true", "text", "7"]
    assert [as_list(row["criteria"]) for row in table.rows] == [criteria, ["x"], []]
    assert texts["at"] == ["2024-03-01T00:00:00+00:00", "", ""]


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(texts=st.lists(st.text("'=-+@\"\t\r\n ,;|1é\ufeff", max_size=6), max_size=4))
def test_any_text_comes_back_exactly(tmp_path_factory, suffix, texts):
    path = tmp_path_factory.getbasetemp() / f"any{suffix}"
    write_table(pd.DataFrame({"text": texts, "id": range(len(texts))}), path)
    assert [row["text"] for row in read_table(path).rows] == texts


def test_no_text_is_a_formula_and_a_resaved_file_still_reads(tmp_path):
    path = tmp_path / "t.csv"
    write_table(pd.DataFrame({"=name": FORMULAS, "n": -0.5, "id": "-5"}), path)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [["'=name", "n", "id"], *(["'" + text, "-0.5", "-5"] for text in FORMULAS)]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    assert [row["=name"] for row in read_table(path).rows] == FORMULAS


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / "t.csv"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(GbError, match=r"t\.csv: No space left"):
        write_table(pd.DataFrame({"a": [1]}), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_replacing_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    write_atomically(link, b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


@pytest.mark.parametrize(
    ("name", "message"), [("t.txt", "must end in"), ("no/t.csv", "does not exist"), ("folder.csv", "is a folder")]
)
def test_a_bad_path_fails_early(tmp_path, name, message):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(GbError, match=message):
        check_writable(tmp_path / name, WRITTEN_SUFFIXES)
