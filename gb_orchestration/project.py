"""The project folder: where the user's definitions are, where state goes, and the settings."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from gb_orchestration.errors import GbError
from gb_orchestration.files.documents import read_document, validate
from gb_orchestration.files.writing import write_atomically

BUILTIN = Path(__file__).parent / "builtin"
PAGES_FILE = "pages_url"

# Dagster accepts any partition key and fails on it later: on `|`, `,`, `/`, `...` and long ones.
_NAME = re.compile(r"(?!.*\.\.\.)[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def checked_name(name: str, what: str) -> str:
    """Return a run's or judge's name if it can be a partition key and a file name."""
    if not _NAME.fullmatch(name):
        raise GbError(
            f"{name!r} cannot name a {what}. Use 1 to 64 letters, digits, '.', '_' or '-', "
            "starting with a letter or digit."
        )
    return name


class Settings(BaseModel):
    """The contents of `resources/project.yaml`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    judge: str = "local"
    watch_folder: str = "checkpoints"
    gligabao_url: str | None = None
    memory_profile: str | None = None
    database_url: str | None = None
    tables_url: str | None = None
    broker_url: str | None = None
    shards: int = Field(default=8, ge=1, le=256)
    max_cost_usd: float = Field(default=5.0, ge=0, allow_inf_nan=False)


@dataclass(frozen=True)
class Project:
    """A project folder and its Dagster home."""

    root: Path
    home: Path
    settings: Settings

    @classmethod
    def current(cls) -> Self:
        """The project in the current folder, or in `GB_PROJECT` for workers that start elsewhere."""
        root = Path(os.environ.get("GB_PROJECT") or ".").resolve()
        home = Path(os.environ.get("DAGSTER_HOME") or root / "dagster_home").expanduser().resolve()
        path = root / "resources" / "project.yaml"
        written = read_document(path) if path.exists() else None
        return cls(root, home, validate(Settings, written or {}, str(path)))

    @property
    def database_url(self) -> str:
        """Where the eval database is. The variable lets a password stay out of the project's files."""
        return os.environ.get("GB_DATABASE_URL") or self.settings.database_url or f"sqlite:///{self.home / 'evals.db'}"

    @property
    def broker_url(self) -> str | None:
        """The Redis server through which workers get their work, if the project has any."""
        return os.environ.get("GB_BROKER_URL") or self.settings.broker_url

    @property
    def pages_url(self) -> str:
        """Where links to the pages go: `GB_PAGES_URL`, or where `gb serve` last had them."""
        path = self.home / PAGES_FILE
        return os.environ.get("GB_PAGES_URL") or (path.read_text() if path.exists() else "http://127.0.0.1:7878")

    def cap(self, asked: float | None) -> float:
        """The spending cap in dollars: the one asked for, or the project's."""
        if asked is not None and not 0 <= asked < float("inf"):
            raise GbError(f"{asked} cannot be a spending cap. Give a number of dollars, 0 or more.")
        return self.settings.max_cost_usd if asked is None else asked

    def prepare_home(self) -> Path:
        """Create the Dagster home on first use."""
        try:
            self.home.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise GbError(
                f"Cannot create {self.home}: {error.strerror}. Mend that, or set DAGSTER_HOME to another folder."
            ) from None
        if not (self.home / "dagster.yaml").exists():
            # An empty file, left by a kill or a full disk, would turn Dagster's telemetry on.
            write_atomically(self.home / "dagster.yaml", (BUILTIN / "dagster.yaml").read_bytes())
        return self.home
