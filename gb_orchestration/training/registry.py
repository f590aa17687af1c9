"""Registering a trained model, finding it again, and noticing that it has new weights."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from gb_orchestration.errors import GbError
from gb_orchestration.models.catalogue import resolve_profile
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import can
from gb_orchestration.project import Project, checked_name
from gb_orchestration.store.database import Database
from gb_orchestration.store.training import Registration, TrainedModel, add_model, list_models
from gb_orchestration.training import checkpoints
from gb_orchestration.training.checkpoints import AskWith, Card
from gb_orchestration.training.datasets import keep_dataset

PROVIDERS: dict[AskWith, Literal["vllm_serve", "local"]] = {"vllm": "vllm_serve", "transformers": "local"}


class UnknownModel(GbError):
    """No model has the name or the id."""


def add(project: Project, database: Database, name: str, card: Card, folder: Path | None) -> TrainedModel:
    """Register a model by hand. Under a name that is in use, it replaces that model."""
    if checked_name(name, "model").isdigit():
        raise GbError(f"{name} would be taken for a model's id. Put a letter in the name.")
    if folder is None and card.profile is None:
        raise GbError("Say where the model is: give --path DIR for a checkpoint, or --profile NAME for a served one.")
    for model in current_models(database):
        if model.name == name and model.registration.source != "added":
            raise GbError(f"{name} is the name of model {model.id}, from {model.registration.origin}. Use another.")
    stamp = checkpoints.stamp(folder) if folder else ""
    registration = _describe(project, database, "added", f"added/{name}", card, Path(), folder)
    # Nothing shows whether a server has new weights, so adding its model again is taken to mean that it has.
    return add_model(database, name, registration, stamp, always=server_of(registration.profile) is not None)


def add_checkpoint(
    project: Project, database: Database, name: str, folder: Path, earlier: TrainedModel | None
) -> TrainedModel:
    """Register a checkpoint of the watched folder from its card."""
    stamp, card = checkpoints.stamp(folder), checkpoints.read_card(folder)
    if earlier and card.ask_with is None and card.profile is None:  # installing vLLM makes no model new
        card = card.model_copy(update={"ask_with": asked_with(earlier)})
    registration = _describe(project, database, "folder", within(project, folder), card, folder, folder)
    if checkpoints.stamp(folder) != stamp:
        raise GbError(f"{folder} changed while it was being read. It is read again when it is written.")
    if earlier and Profile(**earlier.registration.profile).identity() == Profile(**registration.profile).identity():
        registration = replace(registration, profile=earlier.registration.profile)  # a new timeout makes no model new
    return add_model(database, name, _keeping_hash(registration, earlier), stamp)


def current_models(database: Database) -> list[TrainedModel]:
    """The models that nothing has replaced."""
    return [model for model in list_models(database) if model.replaced_by is None]


def find_model(database: Database, wanted: str | int) -> TrainedModel:
    """The model with this id, or the latest with this name."""
    models = list_models(database)
    for model in reversed(models):
        if str(wanted) in (str(model.id), model.name, model.key):
            return model
    known = ", ".join(model.name for model in models[-10:] if model.replaced_by is None)
    mend = f"The latest are: {known}." if known else "Add one with `gb models add`."
    raise UnknownModel(f"There is no model {wanted!r}. {mend}")


def latest_version(project: Project, database: Database, model: TrainedModel) -> TrainedModel:
    """The model itself, or the one that replaces it because its weights or its profile are no longer the same."""
    old = model.registration
    if model.replaced_by is not None:
        return latest_version(project, database, find_model(database, model.replaced_by))
    folder = project.root / old.path if old.path else None
    if folder and not folder.is_dir():
        return model  # its stored responses can still be judged
    stamp = checkpoints.stamp(folder) if folder else ""
    if folder and stamp != model.stamp and old.source == "folder":
        if problem := checkpoints.unfinished(folder):
            raise GbError(f"{folder} has changed, and {problem}. Try again when it is written.")
        return add_checkpoint(project, database, model.name, folder, model)
    weights = checkpoints.weights_sha256(folder) if folder and stamp != model.stamp else old.profile["weights_sha256"]
    profile = Profile(**old.profile | {"weights_sha256": weights})
    if old.profile_name:
        profile = _served(project, old.profile_name, weights if folder else None)
    if profile.identity() == Profile(**old.profile).identity():
        return model if stamp == model.stamp else add_model(database, model.name, old, stamp)
    sha256, _ = keep_dataset(database, project.root / old.dataset)
    new = replace(old, profile=profile.model_dump(), dataset_sha256=sha256, hashed_at="registration")
    return add_model(database, model.name, _keeping_hash(new, model), stamp)


def checkpoint_profile(model: str, weights_sha256: str | None, ask_with: AskWith | None = None) -> Profile:
    """How a folder or a Hugging Face model is run here: by vLLM if its extra is installed, or else by transformers."""
    provider = PROVIDERS[ask_with or ("vllm" if (Path(sys.executable).parent / "vllm").exists() else "transformers")]
    mode: Literal["chat"] | None = "chat" if provider == "local" else None
    return Profile(
        provider=provider, model=model, mode=mode, weights_sha256=weights_sha256, price_input=0, price_output=0
    )


def asked_with(model: TrainedModel) -> AskWith | None:
    """What runs a model's checkpoint here. None for a model on a server."""
    return next(
        (one for one, provider in PROVIDERS.items() if provider == model.registration.profile["provider"]), None
    )


def server_of(profile: Mapping[str, Any]) -> tuple[str, str] | None:
    """The address and the name under which a server holds one set of weights. None for a model that is run here."""
    known = Profile(**profile)
    return None if known.provider in PROVIDERS.values() else (known.endpoint or known.provider, known.model)


def within(project: Project, path: Path) -> str:
    """A path as it is stored: relative if it is in the project, which can then be moved. A last link is kept."""
    path = path.parent.resolve() / path.name if path.name not in ("", "..") else path.resolve()
    return str(path.relative_to(project.root) if path.is_relative_to(project.root) else path)


def _describe(
    project: Project,
    database: Database,
    source: Literal["added", "folder"],
    origin: str,
    card: Card,
    start: Path,
    folder: Path | None,
) -> Registration:
    dataset = start / Path(card.dataset).expanduser()
    # With its hash on the card, a checkpoint whose dataset is gone is still a model, and is flagged.
    present = dataset.exists() or not (card.dataset_sha256 and source == "folder")
    found = keep_dataset(database, dataset)[0] if present else ""
    path = within(project, folder) if folder else None
    weights = checkpoints.weights_sha256(folder) if folder else None
    if card.profile:
        profile = _served(project, card.profile, weights)
    else:
        profile = checkpoint_profile(str(path), weights, card.ask_with)
    return Registration(
        source=source,
        origin=origin,
        dataset=within(project, dataset),
        dataset_sha256=(card.dataset_sha256 or found).lower(),
        hashed_at="training" if card.dataset_sha256 else "registration",
        profile=profile.model_dump(),
        profile_name=card.profile,
        path=path,
        base_model=card.base_model or (checkpoints.adapter_base(folder) if folder else None),
        baseline=card.baseline,
        max_tokens=card.max_tokens,
    )


def _served(project: Project, name: str, weights_sha256: str | None) -> Profile:
    profile = resolve_profile(project, name, {"weights_sha256": weights_sha256} if weights_sha256 else None)
    if not can(profile, "chat"):
        raise GbError(f"Profile {name} is a judge that cannot write text. Name the profile that serves the model.")
    return profile


def _keeping_hash(new: Registration, earlier: TrainedModel | None) -> Registration:
    """The same weights were trained on the same bytes, whatever the file holds by now."""
    if earlier is None or new.hashed_at == "training":
        return new
    old = earlier.registration
    if (old.profile["weights_sha256"], old.dataset) != (new.profile["weights_sha256"], new.dataset):
        return new
    return replace(new, dataset_sha256=old.dataset_sha256, hashed_at=old.hashed_at)
