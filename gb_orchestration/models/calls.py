"""What is asked of a model, what comes back, and how a call can fail."""

import enum
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypedDict

import orjson

from gb_orchestration.models.profile import Profile
from gb_orchestration.models.questions import Abstention, Answer, Question


@dataclass(slots=True)
class Judgement:
    """Typed questions about a JSON state."""

    state: Any
    questions: Mapping[str, Question]

    def content(self) -> bytes:
        """Everything in the request, in order."""
        questions = {name: question.wire for name, question in self.questions.items()}
        return orjson.dumps({"state": self.state, "questions": questions})


@dataclass(slots=True)
class Chat:
    """A conversation to continue. Messages have `role` (system, user, assistant) and `content`.

    The profile's `max_tokens` and `temperature` beat these, which are the caller's defaults.
    """

    messages: Sequence[Mapping[str, str]]
    schema: Mapping[str, Any] | None = None
    max_tokens: int = 4096
    temperature: float | None = None
    web_search: bool = False

    def content(self) -> bytes:
        """Everything in the request, in order."""
        return orjson.dumps(self)


def closed_object(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of an object with all of these fields and no others."""
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


class Search(TypedDict):
    """One web search made by the provider's own tool. Sources have `url` and `title`."""

    query: str
    sources: list[dict[str, str]]


class Completion(TypedDict):
    """The answer to a `Chat`."""

    text: str
    stop: Literal["end", "truncated", "refused"]
    searches: NotRequired[list[Search]]


@dataclass(slots=True)
class Call:
    """A request for one item of a stage.

    `check` may raise `InvalidAnswer` to have a value asked for again. `salt` keeps an answer out of other calls'
    reach in the cache. `keep_truncated` accepts a completion that ran out of tokens.
    """

    stage: str
    item: str
    request: Judgement | Chat
    check: Callable[[Any], object] | None = None
    salt: str = ""
    keep_truncated: bool = False


def cache_keys(profile: Profile) -> Callable[[Call], str]:
    """A function from a call to its key, which covers all that can change the answer and nothing else."""
    prefix = orjson.dumps(profile.identity() | {"base_url": profile.endpoint})

    def key(call: Call) -> str:
        return hashlib.sha256(prefix + orjson.dumps(call.salt) + call.request.content()).hexdigest()

    return key


@dataclass(slots=True)
class Usage:
    """Tokens used. `input_tokens` includes those read from and written to the provider's cache."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    web_searches: int = 0


@dataclass(slots=True)
class Exchange:
    """The raw traffic of one attempt. `usage` is None when the provider reported none."""

    request: bytes = b""
    response: bytes = b""
    usage: Usage | None = None
    model_version: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Reply:
    """An unchecked answer, with the traffic that brought it."""

    value: Mapping[str, Answer | Abstention] | Completion
    exchange: Exchange


class Fault(enum.Enum):
    """Why an attempt failed, by what the engine does next."""

    THROTTLED = "slow down and ask again, without counting the attempt"
    OUTAGE = "wait and ask again: a server error, a dropped connection or a timeout"
    INVALID = "ask again at once: the reply was no answer"
    UNFINISHED = "ask once more: the model refused or ran out of tokens"
    REJECTED = "fail this item: the provider will never take it"
    QUOTA = "stop the run, which can be resumed"
    SETUP = "stop the run: a bad key, an unknown model or a wrong address"


class CallError(Exception):
    """A failed attempt."""

    def __init__(
        self, fault: Fault, message: str, exchange: Exchange | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.fault = fault
        self.exchange = exchange or Exchange()
        self.retry_after = retry_after
