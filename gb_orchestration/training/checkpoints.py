"""Hugging Face and PEFT checkpoint folders, and the file that says what one was trained on."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import orjson
from pydantic import BaseModel, ConfigDict, Field

from gb_orchestration.errors import GbError
from gb_orchestration.files.documents import DOCUMENT_SUFFIXES, read_document, read_model
from gb_orchestration.files.hashing import sha256_folder, sha256_json
from gb_orchestration.models.catalogue import WEIGHT_FILES

CARD = "trained_on"
QUIET_SECONDS = 5.0
DEEPEST = 3
LARGEST_HEADER = 100_000_000  # the safetensors format's own limit

AskWith = Literal["vllm", "transformers"]


class Card(BaseModel):
    """The contents of a checkpoint's `trained_on.yaml`."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    dataset: str = Field(min_length=1)
    dataset_sha256: str | None = Field(default=None, pattern=r"^[0-9a-fA-F]{64}$")
    base_model: str | None = None
    baseline: str | None = None
    profile: str | None = None
    ask_with: AskWith | None = None
    max_tokens: int | None = Field(default=None, ge=1)


def card_files(folder: Path) -> list[Path]:
    """The folder's cards, of which there should be one."""
    return [path for suffix in DOCUMENT_SUFFIXES if (path := folder / f"{CARD}{suffix}").is_file()]


def read_card(folder: Path) -> Card:
    """The card of a checkpoint in the watched folder."""
    match card_files(folder):
        case [path]:
            return read_model(path, Card)
        case []:
            raise GbError(f"{folder} has no {CARD}.yaml. Add one that names its dataset, as `dataset: FILE`.")
    raise GbError(f"{folder} has more than one {CARD} file. Keep one.")


def find_checkpoints(folder: Path, depth: int = 0) -> Iterator[Path]:
    """The folders under this one that hold weights or a card, oldest first. Hidden ones are left alone."""
    inner = [path for path in folder.glob("[!.]*") if path.is_dir()] if depth < DEEPEST else []
    for path in sorted(inner, key=lambda path: (path.stat().st_mtime, path.name)):
        if card_files(path) or any(path.glob("*.safetensors")):
            yield path
        # A trainer keeps its steps inside the final model's folder. They count only if they have cards.
        yield from (one for one in find_checkpoints(path, depth + 1) if card_files(one) or not card_files(path))


def unfinished(folder: Path) -> str | None:
    """Why a checkpoint looks half written, or None."""
    adapter = (folder / "adapter_config.json").exists()
    shards = {path.name for path in folder.glob("*.safetensors")}
    if not shards:
        return "it has no safetensors weights"
    if (index := folder / "model.safetensors.index.json").exists():
        shards |= _shards_named(index)
    elif any("-of-" in name for name in shards):
        shards.add(index.name)
    for name in sorted(shards | (set() if adapter else {"config.json", "tokenizer_config.json"})):
        if not (folder / name).exists():
            return f"it has no {name}"
        if name.endswith(".safetensors") and not _is_whole(folder / name):
            return f"{name} is cut short"
    # A copy can keep a file's modification time, but not its change time.
    if any(abs(time.time() - path.stat().st_ctime) < QUIET_SECONDS for path in folder.iterdir() if path.is_file()):
        return "it is still being written"
    return None


def adapter_base(folder: Path) -> str | None:
    """The model that a PEFT adapter was trained on. None for a full checkpoint."""
    path = folder / "adapter_config.json"
    if not path.exists():
        return None
    match read_document(path):
        case {"base_model_name_or_path": str(base)} if base:
            return base
    raise GbError(f"{path} does not name the adapter's base model. Set base_model_name_or_path.")


def weights_sha256(folder: Path) -> str:
    """The hash of all that decides a checkpoint's answers."""
    if not any(folder.glob("*.safetensors")):
        raise GbError(f"{folder} holds no safetensors weights. Name a Hugging Face or PEFT checkpoint saved as such.")
    hashes = [sha256_folder(one, WEIGHT_FILES) for one in _with_base(folder)]
    return hashes[0] if len(hashes) == 1 else sha256_json(hashes)


def stamp(folder: Path) -> str:
    """A value that changes whenever the weights or the card may have, found without reading them."""
    files = [path for one in _with_base(folder) for pattern in WEIGHT_FILES for path in one.glob(pattern)]
    return sha256_json([(path.name, *file_stamp(path)) for path in sorted(files + card_files(folder))])


def file_stamp(path: Path) -> tuple[int, int, int]:
    """A file's size, modification time and change time."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _with_base(folder: Path) -> list[Path]:
    base = adapter_base(folder)
    return [folder, Path(base)] if base and Path(base).is_dir() else [folder]


def _shards_named(index: Path) -> set[str]:
    match read_document(index):
        case {"weight_map": dict(shards)}:
            return set(map(str, shards.values()))
    raise GbError(f"{index} has no weight_map. Save the checkpoint again.")


def _is_whole(path: Path) -> bool:
    """Whether a safetensors file is as long as its header says."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        try:
            header = orjson.loads(file.read(min(length, LARGEST_HEADER)))
            end: int = max(tensor["data_offsets"][1] for name, tensor in header.items() if name != "__metadata__")
        except (ValueError, LookupError, TypeError, AttributeError):
            return False
        return os.fstat(file.fileno()).st_size == 8 + length + end
