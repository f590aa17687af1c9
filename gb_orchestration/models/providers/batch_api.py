"""The one interface to a provider's batch API."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import orjson

from gb_orchestration.models.calls import CallError, Chat, Exchange, Fault, Judgement, Reply
from gb_orchestration.models.providers.http import MALFORMED, Body

T = TypeVar("T")
#: Clocks differ, so a lost batch is sought this far before its recorded time.
CLOCK_SLACK_SECONDS = 3600


class BatchRefused(Exception):
    """The provider ran none of a batch. `too_large` means that a smaller one may pass."""

    def __init__(self, message: str, too_large: bool) -> None:
        super().__init__(message)
        self.too_large = too_large


class BatchApi(ABC):
    """Makes single requests, and reports every failure as a `CallError`."""

    most_requests: int
    most_bytes: int

    @abstractmethod
    def line(self, custom_id: str, request: Judgement | Chat) -> bytes | None:
        """A request as the batch holds it, or None if it cannot be batched."""

    @abstractmethod
    async def submit(self, token: str, lines: Sequence[bytes]) -> str:
        """Create a batch, and return its id."""

    @abstractmethod
    async def candidates(self, token: str, size: int, since: float) -> list[str]:
        """The ids of the batches that a submission may have become, if its reply was lost."""

    @abstractmethod
    async def results(self, batch_id: str) -> dict[str, Body] | None:
        """Each result by its custom id, or None until the batch has ended."""

    @abstractmethod
    def read(self, request: Judgement | Chat, result: Body, exchange: Exchange) -> Reply:
        """One result as a reply. `exchange` holds what was sent, and is given the rest."""

    @abstractmethod
    async def close(self) -> None:
        """Close the connections."""


def parsed(exchange: Exchange, read: Callable[[Body], T]) -> T:
    """Read a reply about a batch. One that makes no sense says as little as none at all."""
    try:
        return read(orjson.loads(exchange.response))
    except MALFORMED as error:
        raise CallError(Fault.OUTAGE, f"the reply is malformed ({error!r})") from None


def by_custom_id(*files: bytes) -> dict[str, Body]:
    """The first result for each id. A damaged line counts as missing."""
    return dict(reversed([pair for file in files for pair in _results(file)]))


def _results(file: bytes) -> Iterator[tuple[str, Body]]:
    for line in file.splitlines():
        try:
            result = orjson.loads(line)
            yield str(result["custom_id"]), result
        except MALFORMED:
            continue
