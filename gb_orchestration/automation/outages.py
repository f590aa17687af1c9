"""One message in place of a traceback, when Dagster's own storage cannot be used."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any, TextIO

import sqlalchemy as sa

from gb_orchestration.errors import GbError
from gb_orchestration.store.database import StorageError


@contextmanager
def explaining_outages() -> Iterator[None]:
    """Dagster wraps a database's error in several kinds of its own, so this looks for it among the causes."""
    root = logging.getLogger()
    root.addFilter(_is_not_a_retry)
    try:
        with redirect_stderr(_WithoutFailedWrites(sys.stderr)):
            yield
    except GbError:
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "psycopg":
            raise GbError("Dagster needs its database's URL to start with postgresql+psycopg2://. Mend it.") from error
        cause = next((one for one in _causes(error) if isinstance(one, sa.exc.OperationalError)), None)
        if cause is None:
            raise
        raise StorageError(
            f"Dagster's database failed: {str(cause.orig).strip().splitlines()[0]}. What was stored is kept. "
            "Mend that, and run the same command again."
        ) from error
    finally:
        root.removeFilter(_is_not_a_retry)


def _causes(error: BaseException | None) -> list[BaseException]:
    """An error and all behind it. Dagster raises a step's error again from its own wrapper, which makes a ring."""
    chain: list[BaseException] = []
    while error and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


class _WithoutFailedWrites:
    """A stream that drops what Dagster prints, SQL and all, before it raises a failed write to its event log."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return len(text) if text.startswith("Exception while writing logger call") else self._stream.write(text)

    def flush(self) -> None:
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _is_not_a_retry(record: logging.LogRecord) -> bool:
    return not str(record.msg).startswith("Retrying failed database connection")
