"""How work tells a progress bar or a Dagster log where it is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Tally:
    """Items ended so far, of which some were reused and some failed. `spent_usd` is None when unknown."""

    title: str
    total: int
    done: int = 0
    reused: int = 0
    failed: int = 0
    spent_usd: float | None = 0.0


Listener = Callable[[Tally], None]
_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Hear every announcement made inside the block."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


def announce(tally: Tally) -> None:
    """Tell the listeners."""
    for listener in _listeners.get():
        listener(tally)


def dollars(usd: float | None) -> str:
    """A cost as it is shown everywhere. An unknown one is never 0."""
    if usd is None:
        return "unknown"
    if 0 < usd < 0.0001:
        return "under $0.0001"
    return f"${usd:.4f}" if 0 < usd < 1 else f"${usd:,.2f}"
