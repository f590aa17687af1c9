"""SHA-256 of files, folders and JSON values."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import orjson

from gb_orchestration.errors import GbError
from gb_orchestration.files.text import reading


def sha256_file(path: Path) -> str:
    """The hash of a file's bytes, as `sha256sum` prints it."""
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sha256_json(value: Any) -> str:
    """The hash of a JSON value. Key order counts, since the order of options can change a model's answer."""
    return hashlib.sha256(orjson.dumps(value)).hexdigest()


def sha256_folder(folder: Path, patterns: Iterable[str]) -> str:
    """The hash of the names and bytes of the files that match any glob pattern, wherever the folder is kept."""
    patterns = list(patterns)
    with reading(folder):
        files = {path for pattern in patterns for path in folder.glob(pattern) if not path.is_dir()}
    if not files:
        raise GbError(f"{folder} holds no file matching {', '.join(patterns)}. Check the path.")
    return sha256_json(sorted((path.relative_to(folder).as_posix(), sha256_file(path)) for path in files))
