"""The interface to a memory under test."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass

from gb_orchestration.knowledge.cases import Case
from gb_orchestration.knowledge.meter import Meter
from gb_orchestration.knowledge.observations import Graph, Stored
from gb_orchestration.memory.dataset import Json
from gb_orchestration.memory.requests import Remembered
from gb_orchestration.memory.trajectory import Trajectory, recording
from gb_orchestration.models.engine import Engine
from gb_orchestration.store.database import Database

CALL_SECONDS = 1800  # a long text on a server is read one chunk at a time


class Unsupported(Exception):
    """The target cannot do what a case needs, so the case is skipped."""


@dataclass(frozen=True)
class Work:
    """What the attempts of one variant share. `now` is when the variant began, so it holds across resumes."""

    database: Database
    judging_id: int
    engine: Engine
    meter: Meter
    now: str


@dataclass(frozen=True)
class Attempt:
    """One go at a case. Its name is its own within the variant, and its calls add their trajectories."""

    work: Work
    case: Case
    name: str
    trajectories: list[Json]

    def recording(self, agent: str, text: str) -> AbstractContextManager[Trajectory]:
        """The trajectory of one call, which is kept however the call ends."""
        return recording(self.trajectories, agent, self.name, text)


class Memory(ABC):
    """One fresh dataset. A call that gives no result raises `CallFailed`."""

    @abstractmethod
    async def remember(self, item: Remembered) -> Stored:
        """Add a text."""

    @abstractmethod
    async def query(self, question: str) -> str:
        """Answer a question."""

    @abstractmethod
    async def graph(self) -> Graph | None:
        """What is stored, if the memory shows it."""

    def close(self) -> None:  # noqa: B027 (most have nothing to release)
        """Release what the dataset holds in this process."""


class Target(ABC):
    """A memory with its models. Making one checks the set-up, and spends nothing."""

    #: How many attempts run at once, by default.
    concurrency: int
    #: What it is, for people.
    title: str
    #: Everything that can change a result. An unfinished variant resumes only while this is the same.
    identity: object

    @abstractmethod
    def memory(self, attempt: Attempt) -> Memory:
        """A fresh dataset, unless it raises `Unsupported`."""
