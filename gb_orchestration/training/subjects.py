"""A model under test, or its baseline, and how it is asked."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.models.calls import Call, Chat
from gb_orchestration.models.catalogue import UnknownProfile, resolve_profile
from gb_orchestration.models.engine import unanswered
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import can
from gb_orchestration.project import Project
from gb_orchestration.store.database import Database
from gb_orchestration.store.training import Example, TrainedModel
from gb_orchestration.training.checkpoints import weights_sha256
from gb_orchestration.training.registry import (
    UnknownModel,
    asked_with,
    checkpoint_profile,
    current_models,
    find_model,
    latest_version,
    server_of,
    within,
)

LEAST_TOKENS = 1024
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class Replaced(GbError):
    """The weights that an eval is about are no longer there to be asked."""


@dataclass(frozen=True)
class Subject:
    """A model as an eval froze it. `salt` keeps apart the responses of served models whose weights are unknown."""

    name: str
    profile: dict[str, Any]
    salt: str
    max_tokens: int | None
    model_id: int | None = None
    path: str | None = None
    profile_name: str | None = None

    def identity(self) -> list[Any]:
        """All that can change its responses."""
        return [Profile(**self.profile).identity(), self.salt, self.max_tokens]

    def calls(self, stage: str, examples: Mapping[int, Example]) -> Iterator[Call]:
        """One request for each question, as in training."""
        for row, example in examples.items():
            messages = [{"role": "system", "content": example.system}] if example.system else []
            messages.append({"role": "user", "content": example.question})
            chat = Chat(
                messages, max_tokens=self.max_tokens or max(LEAST_TOKENS, len(example.reference)), temperature=0
            )
            yield Call(stage, str(row), chat, salt=self.salt, keep_truncated=True)


def subject_of(model: TrainedModel) -> Subject:
    """A registered model."""
    known = model.registration
    # A hash beside a profile does not show what its server had loaded.
    is_known = known.profile["weights_sha256"] and not (known.profile_name and server_of(known.profile))
    salt = "" if is_known else model.key
    return Subject(model.key, known.profile, salt, known.max_tokens, model.id, known.path, known.profile_name)


def baseline_for(project: Project, database: Database, model: TrainedModel, wanted: str) -> Subject:
    """What `--baseline` names: `base`, another model, a profile, a folder or a Hugging Face model."""
    own = model.registration
    if wanted == "base" and not own.base_model:
        raise GbError(f"The base model of {model.name} is not known. Name it: a profile, a folder or a Hub model.")
    name = own.base_model if wanted == "base" and own.base_model else wanted
    try:
        other = find_model(database, name)
    except UnknownModel:
        return _unregistered(project, model, name)
    other = latest_version(project, database, other) if name == other.name else other
    if other.id == model.id:
        raise GbError(f"{model.name} cannot be its own baseline. Name its base model, or an earlier checkpoint.")
    return replace(subject_of(other), max_tokens=own.max_tokens)


def profile_to_ask(project: Project, database: Database, subject: Subject, examples: Mapping[int, Example]) -> Profile:
    """The subject's profile. If its weights have changed, only responses that are stored already can be used."""
    folder = project.root / subject.path if subject.path else None
    here = {"model": str(folder)} if folder and not subject.profile_name else {}
    profile = Profile(**subject.profile | here)
    if next(unanswered(database, profile, subject.calls("", examples)), None) is None:
        return profile
    if folder and here and not folder.is_dir():
        raise Replaced(f"{folder} is gone, so {subject.name} cannot be asked. Put the checkpoint back.")
    if subject.model_id is not None:
        latest = latest_version(project, database, find_model(database, subject.model_id))
        if latest.id != subject.model_id:
            raise Replaced(
                f"Model {subject.model_id} can no longer be asked: {latest.name} has new weights or another profile, "
                f"and is now model {latest.id}. Evaluate that one."
            )
        _check_still_served(database, latest)
    elif folder and weights_sha256(folder) != profile.weights_sha256:
        raise Replaced(f"The weights in {folder} have changed since this eval began. Start a new eval.")
    if subject.profile_name:  # its key, price and limits may have been mended
        present = resolve_profile(project, subject.profile_name, {"weights_sha256": profile.weights_sha256})
        if present.identity() != profile.identity():
            raise Replaced(f"Profile {subject.profile_name} has changed since this eval began. Start a new eval.")
        return present
    return profile


def check_served_apart(asked: Subject, other: Subject) -> None:
    """Of two models that share a name on one server, only the later is there to be asked."""
    server = server_of(asked.profile)
    if server and server == server_of(other.profile) and (asked.model_id or 0) < (other.model_id or 0):
        raise Replaced(
            f"{asked.name} cannot be asked, as its server now holds {other.name} under the same name, {server[1]}. "
            "Serve each under a name of its own, or ask only questions that it has answered before."
        )


def _check_still_served(database: Database, model: TrainedModel) -> None:
    """Checkpoints may take turns behind one profile, which would then answer with the latest one's weights."""
    own = model.registration.profile
    if not (server := server_of(own)):
        return
    latest = [one for one in current_models(database) if server_of(one.registration.profile) == server][-1]
    theirs = latest.registration.profile["weights_sha256"]
    if own["weights_sha256"] and theirs and own["weights_sha256"] != theirs:
        raise Replaced(
            f"{model.name} can no longer be asked: its server has since been given the weights of {latest.name}. "
            "Serve it again, and then add it with `gb models add`."
        )


def _unregistered(project: Project, model: TrainedModel, name: str) -> Subject:
    own = model.registration
    ask_with = asked_with(model)
    try:
        profile = resolve_profile(project, name)
    except UnknownProfile:
        if (folder := project.root / Path(name).expanduser()).is_dir():
            path = within(project, folder)
            profile = checkpoint_profile(path, weights_sha256(folder), ask_with)
            return Subject(name, profile.model_dump(), "", own.max_tokens, path=path)
        if _HUB_NAME.fullmatch(name):
            return Subject(name, checkpoint_profile(name, None, ask_with).model_dump(), "", own.max_tokens)
        raise GbError(
            f"The baseline {name!r} is not a model in `gb models`, a profile, a folder or a Hugging Face name "
            "such as owner/model. Name one of those, or `base`."
        ) from None
    if not can(profile, "chat"):
        raise GbError(f"Profile {name} is a judge that cannot write text, so it cannot be a baseline.")
    salt = "" if profile.weights_sha256 else f"baseline of {model.key}"
    return Subject(name, profile.model_dump(), salt, own.max_tokens, profile_name=name)
