"""Whether each model's dataset still holds the bytes that the model was trained on."""

import functools
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gb_orchestration.errors import GbError
from gb_orchestration.files.hashing import sha256_file
from gb_orchestration.project import Project
from gb_orchestration.store.training import Registration, TrainedModel
from gb_orchestration.training.checkpoints import file_stamp
from gb_orchestration.training.gligabao import RemoteDataset, remote_datasets

State = Literal["unchanged", "changed", "missing", "unknown"]
COARSEST_CLOCK_NS = 2 * 10**9


@dataclass(frozen=True)
class Freshness:
    """A dataset's state and its present hash. It is unknown while its server or its file cannot be read."""

    state: State
    sha256: str | None = None

    @property
    def changed(self) -> bool | None:
        """Whether to flag the model."""
        return None if self.state == "unknown" else self.state != "unchanged"


def freshness(project: Project, models: Iterable[TrainedModel]) -> dict[int, Freshness]:
    """Each model's state, by its id. A server is asked once."""

    @functools.cache
    def listed(url: str) -> dict[str, RemoteDataset] | None:
        try:
            return remote_datasets(url)
        except GbError:
            return None

    def state(registration: Registration) -> Freshness:
        if registration.source == "gligabao":
            if (datasets := listed(registration.profile["base_url"])) is None:
                return Freshness("unknown")
            sha256 = datasets[registration.dataset].sha256 if registration.dataset in datasets else None
        else:
            try:
                sha256 = _present_hash(project.root / registration.dataset)
            except (GbError, OSError):
                return Freshness("unknown")
        if sha256 is None:
            return Freshness("missing")
        return Freshness("unchanged" if sha256 == registration.dataset_sha256 else "changed", sha256)

    return {model.id: state(model.registration) for model in models}


def _present_hash(path: Path) -> str | None:
    if not path.is_file():
        return None
    stamp = file_stamp(path)
    # Two writes within one tick of the file system's clock leave the same stamp.
    return sha256_file(path) if time.time_ns() - stamp[-1] < COARSEST_CLOCK_NS else _hash_at(path, stamp)


@functools.lru_cache(maxsize=1024)
def _hash_at(path: Path, _stamp: tuple[int, int, int]) -> str:
    return sha256_file(path)
