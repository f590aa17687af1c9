"""Finding a profile by name: built in, in `resources/profiles.yaml`, or a known provider's model."""

import os
import re
from collections.abc import Mapping
from typing import Any

from pydantic import create_model

from gb_orchestration.errors import GbError
from gb_orchestration.files.documents import read_document, validate
from gb_orchestration.files.hashing import sha256_folder
from gb_orchestration.models.profile import Profile
from gb_orchestration.project import BUILTIN, Project, checked_name

WEIGHT_FILES = ("*.safetensors", "*config.json", "tokenizer.json", "*.jinja")
_MODEL_NAMES = {"anthropic": r"claude-.+", "openai": r"gpt-.+|o\d(-.+)?", "systemone": r"jev-.+"}


class UnknownProfile(GbError):
    """No profile and no known model has the name."""


def load_profiles(project: Project) -> dict[str, Profile]:
    """The built-in profiles and the project's own, which replace those of the same name."""
    profiles = {}
    for path in (BUILTIN / "profiles.yaml", project.root / "resources" / "profiles.yaml"):
        entries = (read_document(path) if path.exists() else None) or {}
        if not isinstance(entries, dict):
            raise GbError(f"{path} must map each profile's name to its fields.")
        for name, fields in entries.items():
            profiles[checked_name(str(name), f"profile in {path}")] = validate(Profile, fields, f"{path}, {name}")
    return profiles


def resolve_profile(project: Project, name: str, overrides: Mapping[str, Any] | None = None) -> Profile:
    """The named profile with some fields replaced. Overrides that give a provider and a model need no name."""
    overrides = overrides or {}
    profiles = load_profiles(project)
    provider = next((one for one, pattern in _MODEL_NAMES.items() if re.fullmatch(pattern, name)), None)
    if name in profiles:
        fields = profiles[name].model_dump()
    elif provider or {"provider", "model"} <= overrides.keys():
        fields = {"provider": provider, "model": name}
    else:
        raise UnknownProfile(
            f"There is no profile named {name!r}. Use one of {', '.join(profiles)}, a model's name such as "
            "claude-sonnet-5-6, or add it to resources/profiles.yaml."
        )
    changed = {field for field, value in overrides.items() if value != fields.get(field)}
    if "base_url" in changed or ("provider" in changed and not fields.get("base_url")):
        fields["api_key_env"] = None  # a key never follows a profile to another server
    profile = validate(Profile, {**fields, **overrides}, f"Profile {name}")
    if profile.is_hosted and changed & {"provider", "model"}:  # another model's prices would loosen the cap
        profile = profile.model_copy(update={one: overrides.get(one) for one in ("price_input", "price_output")})
    if profile.provider == "local" and (folder := project.root / profile.model).is_dir():
        weights = sha256_folder(folder, WEIGHT_FILES)
        return Profile(**profile.model_dump() | {"model": str(folder), "weights_sha256": weights})
    return profile


def typed_overrides(written: Mapping[str, str]) -> dict[str, Any]:
    """Profile fields from the command line, each as its own type."""
    if unknown := [name for name in written if name not in Profile.model_fields]:
        raise GbError(f"A profile has no field {unknown[0]!r}. Its fields are {', '.join(Profile.model_fields)}.")
    fields: dict[str, Any] = {name: (Profile.model_fields[name].annotation, ...) for name in written}
    return dict(validate(create_model("Overrides", **fields), dict(written), "--set"))


def usable_with_keys(project: Project) -> list[str]:
    """The hosted profiles whose keys are in the environment."""
    profiles = load_profiles(project).items()
    return [name for name, profile in profiles if profile.is_hosted and os.environ.get(profile.key_variable or "")]
