"""Reading a task's code checks, and running them on its responses."""

import functools
from typing import Any

import orjson
from pydantic import BaseModel

from gb_orchestration.errors import GbError
from gb_orchestration.files.documents import validate
from gb_orchestration.files.headers import is_blank
from gb_orchestration.files.values import excerpt
from gb_orchestration.grading.checks import AnyCheck
from gb_orchestration.grading.tasks import Task


class _Checks(BaseModel):
    checks: list[AnyCheck]


def read_checks(cell: Any, where: str) -> list[dict[str, Any]]:
    """A `checks` cell as a list of valid checks. It may be one check, a list, or either as JSON text."""
    if is_blank(cell):
        return []
    if isinstance(cell, str):
        try:
            cell = orjson.loads(cell)
        except orjson.JSONDecodeError:
            example = '[{"type": "contains", "value": "Paris"}]'
            raise GbError(f"{where}: checks must be JSON, such as {example}, but is {excerpt(cell)}.") from None
    # Parquet gives every check the fields of all the others, as nulls.
    written = [_without_nulls(one) for one in (cell if isinstance(cell, list) else [cell])]
    try:
        return [check.written for check in _parsed(orjson.dumps(written))]
    except GbError as error:
        raise GbError(f"{where}{error}") from None


def run_checks(task: Task) -> None:
    """Record why each of a task's responses fails its checks."""
    if not task.checks:
        return
    checks = _parsed(orjson.dumps(task.checks))
    for response in task.responses:
        if response.problem is None:
            try:
                failures = (check.failure(response.text) for check in checks)
                response.check_failures = list(dict.fromkeys(filter(None, failures)))
            except GbError as error:
                raise GbError(f"The checks of task {excerpt(task.id)} cannot run: {error}") from None


@functools.lru_cache(maxsize=1024)
def _parsed(written: bytes) -> list[AnyCheck]:
    return validate(_Checks, {"checks": orjson.loads(written)}, "").checks


def _without_nulls(check: Any) -> Any:
    return {name: value for name, value in check.items() if value is not None} if isinstance(check, dict) else check
