import shutil

import pytest

from gb_orchestration.errors import GbError
from gb_orchestration.files.hashing import sha256_file, sha256_folder, sha256_json


def test_file(tmp_path):
    (tmp_path / "a").write_text("abc")
    assert sha256_file(tmp_path / "a") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    with pytest.raises(GbError, match="does not exist"):
        sha256_file(tmp_path / "b")


def test_json_order_and_types_count():
    assert len({sha256_json(value) for value in ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": "1", "b": 2})}) == 3


def test_folder_depends_on_matching_names_and_bytes_alone(tmp_path):
    first = tmp_path / "first"
    first.mkdir()
    (first / "a.bin").write_text("1")
    original = sha256_folder(first, ["*.bin"])
    copy = shutil.copytree(first, tmp_path / "copy")
    (copy / "notes.txt").write_text("x")
    assert sha256_folder(copy, ["*.bin", "a.*"]) == original
    (copy / "a.bin").rename(copy / "b.bin")
    (first / "a.bin").write_text("2")
    assert len({original, sha256_folder(copy, ["*.bin"]), sha256_folder(first, ["*.bin"])}) == 3
    with pytest.raises(GbError, match="no file matching"):
        sha256_folder(first, ["*.json"])
