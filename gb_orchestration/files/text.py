"""Opening a user's file, with every failure turned into one message."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from gb_orchestration.errors import GbError
from gb_orchestration.files.limits import MAX_FILE_BYTES


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Explain an operating system error met while reading `path`."""
    try:
        yield
    except FileNotFoundError:
        raise GbError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise GbError(f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions.") from None


def check_file(path: Path, limit: int = MAX_FILE_BYTES) -> None:
    """Refuse a path that is missing, too large, or not a plain file."""
    with reading(path):
        status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise GbError(f"{path} is not a file. Name a file, not a folder or a pipe.")
    check_size(path, status.st_size, limit)


def check_size(path: Path, size: int, limit: int = MAX_FILE_BYTES) -> None:
    """Refuse a file whose content takes more than `limit` bytes."""
    if size > limit:
        raise GbError(f"{path} holds more than the limit of {limit >> 20:,} MiB. Split it into smaller files.")


@contextmanager
def open_text(path: Path, newline: str | None = None, limit: int = MAX_FILE_BYTES) -> Iterator[TextIO]:
    """Open UTF-8 text, with or without a byte-order mark."""
    check_file(path, limit)
    with reading(path), path.open(encoding="utf-8-sig", newline=newline) as file:
        try:
            yield file
        except UnicodeDecodeError:
            raise GbError(
                f"{path}, line {_undecodable_line(path)}: the text is not UTF-8. "
                'Save the file as UTF-8 (in Excel, "CSV UTF-8").'
            ) from None


def _undecodable_line(path: Path) -> int:
    with path.open(encoding="utf-8", errors="surrogateescape") as file:
        for number, line in enumerate(file, 1):
            try:
                line.encode()
            except UnicodeEncodeError:
                return number
    return 1
