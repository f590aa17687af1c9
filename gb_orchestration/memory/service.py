"""The built-in memory with its datasets in the database, as `gb serve --eval` offers it."""

import asyncio
import uuid
import weakref
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import orjson
from pydantic import TypeAdapter

from gb_orchestration.memory.asking import Asker, Models
from gb_orchestration.memory.dataset import Dataset
from gb_orchestration.memory.times import stamp
from gb_orchestration.memory.trajectory import Trajectory
from gb_orchestration.models.budget import Cap
from gb_orchestration.models.engine import open_engine
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.progress import Tally
from gb_orchestration.project import Project
from gb_orchestration.store.database import Database
from gb_orchestration.store.leases import lease
from gb_orchestration.store.memory import read_dataset, write_dataset

NO_JUDGING = 0  # the attempts of a served call are stored like any others, but belong to no run

_DATASET = TypeAdapter(Dataset)
_turns: weakref.WeakValueDictionary[tuple[str, str], asyncio.Lock] = weakref.WeakValueDictionary()


def load(database: Database, user_id: str, name: str) -> Dataset | None:
    """A dataset, if anything has been remembered in it."""
    content = read_dataset(database, user_id, name)
    return None if content is None else _DATASET.validate_json(content)


@asynccontextmanager
async def changing(database: Database, user_id: str, name: str) -> AsyncIterator[Dataset]:
    """A dataset that nobody else is changing. It is stored only if the block succeeds."""
    async with _turns.setdefault((user_id, name), asyncio.Lock()):
        with lease(database, f"dataset/{name}/{user_id}", f"A change to dataset {name}"):
            dataset = load(database, user_id, name) or Dataset()
            yield dataset
            write_dataset(database, user_id, name, orjson.dumps(dataset))


@asynccontextmanager
async def asking(
    project: Project, database: Database, profiles: Mapping[str, Profile], trajectory: Trajectory
) -> AsyncIterator[Asker]:
    """The models for one call. All of a day's calls share the project's cap."""
    mend = "That is the cap for each day; raise max_cost_usd in resources/project.yaml."
    cap = Cap(f"eval-mode/{stamp()[:10]}", project.cap(None), mend)
    async with open_engine(database, NO_JUDGING, float("inf"), Tally("Memory", 0), [cap]) as engine:
        yield Asker(Models(profiles, engine, database, NO_JUDGING), uuid.uuid4().hex, trajectory)
