"""The trained models and datasets on a Gligabao server."""

import http.client
import urllib.request
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

from pydantic import BaseModel, ValidationError

from gb_orchestration.errors import GbError
from gb_orchestration.files.hashing import sha256_json
from gb_orchestration.files.json_text import parse_json
from gb_orchestration.files.tables import Table
from gb_orchestration.store.training import Example
from gb_orchestration.training.datasets import FIELDS, examples_in

M = TypeVar("M", bound=BaseModel)

TIMEOUT_SECONDS = 5
MOST_MODELS = 100_000  # without a limit the server lists the newest 100
MOST_LINES = 1000  # the server gives no more of a dataset


class RemoteModel(BaseModel):
    """A model as the server lists it."""

    id: int
    name: str
    dataset: str
    dataset_sha256: str = ""
    base_model: str = ""
    job_id: str = ""
    files: list[dict[str, Any]] | None = None

    @property
    def weights_sha256(self) -> str:
        """Tells it from a model that had the same id before the server's database was reset."""
        return sha256_json([self.job_id, self.files])


class RemoteDataset(BaseModel):
    """A dataset as the server lists it."""

    name: str
    filename: str
    sha256: str
    num_records: int


class _Models(BaseModel):
    models: list[RemoteModel] | None


class _Datasets(BaseModel):
    datasets: list[RemoteDataset] | None


class _Preview(BaseModel):
    lines: list[str]


def remote_models(url: str) -> list[RemoteModel]:
    """The server's models, oldest first."""
    return sorted(_get(url, "models", _Models, limit=MOST_MODELS).models or (), key=lambda model: model.id)


def remote_datasets(url: str) -> dict[str, RemoteDataset]:
    """The server's datasets, by the file name that a model gives."""
    return {dataset.filename: dataset for dataset in _get(url, "datasets", _Datasets).datasets or ()}


def remote_examples(url: str, dataset: RemoteDataset) -> list[Example]:
    """A dataset's examples, as far as the server gives them."""
    lines = _get(url, "datasets/preview", _Preview, name=dataset.name, lines=MOST_LINES).lines
    if remote_datasets(url).get(dataset.filename) != dataset:
        raise GbError(f"{dataset.filename} changed on {url} while it was being read. Try again.")
    path = Path(dataset.filename)
    parsed = {number: parse_json(line, path, number) for number, line in enumerate(lines, 1) if line.strip()}
    rows = [{name: row.get(name) if isinstance(row, dict) else None for name in FIELDS} for row in parsed.values()]
    return examples_in(Table(path, list(FIELDS), rows, list(parsed)))


def _get(url: str, route: str, shape: type[M], **query: object) -> M:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # as its models are asked
    try:
        with direct.open(f"{url}/v1/gb/training/{route}?{urlencode(query)}", timeout=TIMEOUT_SECONDS) as reply:
            return shape.model_validate_json(reply.read())
    except ValidationError:
        raise GbError(f"{url} does not list training {route}. Start the Gligabao server with --training.") from None
    except (OSError, http.client.HTTPException) as error:
        raise GbError(
            f"The Gligabao server at {url} did not answer ({getattr(error, 'reason', error)}). "
            "Start it, or mend gligabao_url in resources/project.yaml."
        ) from None
