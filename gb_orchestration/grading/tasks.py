"""The records of a snapshot."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import orjson


@dataclass(slots=True)
class Response:
    """One model's response. With a `problem` there is no text to grade, as after a failed generation."""

    model: str
    text: str
    carried: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None
    check_failures: list[str] | None = None

    @property
    def passes_checks(self) -> bool | None:
        """None where no checks were run."""
        return None if self.check_failures is None else not self.check_failures


@dataclass(slots=True)
class Task:
    """A prompt, what a good response must do, and the responses. `messages` is the prompt as chat turns."""

    id: str
    prompt: str
    criteria: list[str] = field(default_factory=list)
    reference: str | list[str] | None = None
    checks: list[dict[str, Any]] = field(default_factory=list)
    messages: list[dict[str, str]] | None = None
    carried: dict[str, Any] = field(default_factory=dict)
    responses: list[Response] = field(default_factory=list)

    @property
    def has_standard(self) -> bool:
        """Whether there is anything to judge `correct` against."""
        return bool(self.criteria or self.reference)

    def record(self) -> bytes:
        """The task as it is stored."""
        return orjson.dumps(self)

    @classmethod
    def from_record(cls, record: bytes) -> Self:
        """The inverse of `record`."""
        fields = orjson.loads(record)
        fields["responses"] = [Response(**response) for response in fields["responses"]]
        return cls(**fields)


def snapshot_sha256(tasks: Iterable[Task]) -> str:
    """The hash of the records, so that the same content saved another way is the same snapshot."""
    digest = hashlib.sha256()
    for task in tasks:
        digest.update(orjson.dumps(task, option=orjson.OPT_APPEND_NEWLINE))
    return digest.hexdigest()
