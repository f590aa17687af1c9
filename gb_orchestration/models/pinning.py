"""A (run, judge) keeps the profile that first answered under it."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.documents import validate
from gb_orchestration.files.hashing import sha256_json
from gb_orchestration.models.catalogue import UnknownProfile, resolve_profile
from gb_orchestration.models.profile import ANSWER_FIELDS, HOSTED, Profile
from gb_orchestration.project import Project, checked_name
from gb_orchestration.store.attempts import has_answers
from gb_orchestration.store.batches import open_batches
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import Judging, Kind, add_judging, list_judgings, update_judging


@dataclass(frozen=True)
class JudgeChoice:
    """A judge key, the profile that it starts from (by default, the one of its name) and changed fields."""

    key: str
    profile: str | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)


def choose_profile(
    project: Project, database: Database, kind: Kind, run: str, choice: JudgeChoice
) -> tuple[Profile, dict[str, Any]]:
    """The profile for a key and its manifest entries. Refuses a change under a key that has answers."""
    existing = next(iter(list_judgings(database, kind, run, checked_name(choice.key, "judge"))), None)
    pinned = existing.manifest if existing else {}
    if existing and "profile" not in pinned:
        raise GbError(f"Judge {choice.key} of run {run} holds imported verdicts. Use another name for a model.")
    name = choice.profile or pinned.get("profile_name") or choice.key
    overrides = {**(pinned["overrides"] if name == pinned.get("profile_name") else {}), **choice.overrides}
    try:
        profile = resolve_profile(project, name, overrides)
    except UnknownProfile:
        if name != pinned.get("profile_name"):
            raise
        profile = validate(Profile, {**pinned["profile"], **overrides}, f"Profile {name}")
    entries: dict[str, Any] = {"profile": profile.model_dump(), "profile_name": name, "overrides": overrides}
    # The provider's variable can move a profile too. Its address may hold a password, so only a hash is kept.
    entries["endpoint_sha256"] = sha256_json(profile.endpoint)
    if existing and (has_answers(database, existing.id) or open_batches(database, existing.id)):
        _refuse_change(existing, profile, entries)
    return profile, entries


def pin_judge(
    project: Project, database: Database, kind: Kind, run: str, choice: JudgeChoice, first: Mapping[str, Any]
) -> tuple[Judging, Profile]:
    """The judging for a key, created with the manifest entries in `first` if it is new."""
    profile, entries = choose_profile(project, database, kind, run, choice)
    judging = add_judging(database, kind, run, choice.key, {**first, **entries})
    if judging.manifest | entries != judging.manifest:
        if judging.status == "running":
            _refuse_change(judging, profile, entries)
        judging = update_judging(database, judging, manifest=judging.manifest | entries)
    return judging, profile


def _refuse_change(judging: Judging, profile: Profile, entries: Mapping[str, Any]) -> None:
    before, after = Profile(**judging.manifest["profile"]).identity(), profile.identity()
    changes = [f"{one} from {before[one]} to {after[one]}" for one in ANSWER_FIELDS if before[one] != after[one]]
    if not changes and judging.manifest["endpoint_sha256"] != entries["endpoint_sha256"]:
        changes = [f"address, which {HOSTED[profile.provider]}_BASE_URL sets"]
    if not changes:
        return
    mend = "Use a new name for it."
    if judging.kind == "grading":
        command = ["gb", "replay", judging.run, "--judge", f"{judging.judge}-2", "--from", entries["profile_name"]]
        command += [word for one, value in entries["overrides"].items() for word in ("--set", f"{one}={value}")]
        mend = f"Replay it under a new name: {shlex.join(command)}"
    raise GbError(
        f"Run {judging.run} already has answers under {judging.judge}, and this would change its "
        f"{' and '.join(changes)}. {mend}"
    )
