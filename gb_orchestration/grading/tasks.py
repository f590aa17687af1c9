"""The records of a snapshot.

Prompts and responses are held as UTF-8. One curly quote doubles the size of a `str`, and once written as JSON it keeps
a UTF-8 copy as well.
"""

import hashlib
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import orjson


@dataclass(slots=True)
class Response:
    """One model's response. With a `problem` there is no text to grade, as after a failed generation."""

    model: str
    utf8: bytes
    carried: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None
    check_failures: list[str] | None = None

    @property
    def text(self) -> str:
        """What the model wrote."""
        return self.utf8.decode()

    @property
    def passes_checks(self) -> bool | None:
        """None where no checks were run."""
        return None if self.check_failures is None else not self.check_failures

    def as_json(self) -> dict[str, Any]:
        """The response's fields, in the order that a snapshot's hash depends on."""
        return {
            "model": self.model,
            "text": self.text,
            "carried": self.carried,
            "problem": self.problem,
            "check_failures": self.check_failures,
        }


@dataclass(slots=True)
class Task:
    """A prompt, what a good response must do, and the responses. `messages` is the prompt as chat turns."""

    id: str
    prompt_utf8: bytes
    criteria: list[str] = field(default_factory=list)
    reference: str | list[str] | None = None
    checks: list[dict[str, Any]] = field(default_factory=list)
    messages: list[dict[str, str]] | None = None
    carried: dict[str, Any] = field(default_factory=dict)
    responses: list[Response] = field(default_factory=list)

    @property
    def prompt(self) -> str:
        """What the models were asked."""
        return self.prompt_utf8.decode()

    @prompt.setter
    def prompt(self, text: str) -> None:
        self.prompt_utf8 = text.encode()

    @property
    def has_standard(self) -> bool:
        """Whether there is anything to judge `correct` against."""
        return bool(self.criteria or self.reference)

    def as_json(self) -> dict[str, Any]:
        """The task's fields, in the order that a snapshot's hash depends on."""
        return {
            "id": self.id,
            "prompt": self.prompt,
            "criteria": self.criteria,
            "reference": self.reference,
            "checks": self.checks,
            "messages": self.messages,
            "carried": self.carried,
            "responses": [response.as_json() for response in self.responses],
        }

    def record(self) -> bytes:
        """The task as it is stored."""
        return orjson.dumps(self.as_json())

    @classmethod
    def from_record(cls, record: bytes) -> Self:
        """The inverse of `record`."""
        fields = orjson.loads(record)
        fields["responses"] = [
            Response(
                sys.intern(one["model"]), one["text"].encode(), one["carried"], one["problem"], one["check_failures"]
            )
            for one in fields["responses"]
        ]
        return cls(prompt_utf8=fields.pop("prompt").encode(), **fields)


def snapshot_sha256(tasks: Iterable[Task]) -> str:
    """The hash of the records, so that the same content saved another way is the same snapshot."""
    digest = hashlib.sha256()
    for task in tasks:
        digest.update(task.record() + b"\n")
    return digest.hexdigest()
