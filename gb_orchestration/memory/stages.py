"""The memory's stages, and the choice of a profile for each."""

from collections.abc import Mapping

from gb_orchestration.errors import GbError
from gb_orchestration.models.catalogue import load_profiles, resolve_profile
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import can
from gb_orchestration.project import Project

STAGES = ("extract_graph", "summarize_chunk", "resolve_edges", "web_search", "query")
# Gligabao's files and requests also name these, which are never reached here.
GLIGABAO_STAGES = ("resolve_series", "extract_image", "recall", "detect_geo", "classify_graph")
LEVELS = ("none", "low", "medium", "high")


def check_stages(models: Mapping[str, str], reasoning: Mapping[str, str], also: tuple[str, ...] = ()) -> None:
    """Refuse an unknown stage or thinking level."""
    for stage in (*models, *reasoning):
        if stage not in STAGES + also:
            raise GbError(f"There is no stage {stage!r}. Use one of {', '.join(STAGES)}.")
    for stage, name in models.items():
        if not name:
            raise GbError(f"No model is named for {stage}. Name a profile or a model.")
    for stage, level in reasoning.items():
        if level not in LEVELS:
            raise GbError(f"{level!r} is not a thinking level for {stage}. Use one of {', '.join(LEVELS)}.")


def chat_profiles(project: Project) -> dict[str, Profile]:
    """The profiles that can run a stage."""
    return {name: profile for name, profile in load_profiles(project).items() if can(profile, "chat")}


def default_profile(project: Project) -> str | None:
    """The project's `memory_profile`, or else its only chat profile that has no key and no price."""
    free = [
        name
        for name, profile in chat_profiles(project).items()
        if not (profile.is_hosted or profile.key_variable or profile.price_input or profile.price_output)
    ]
    return project.settings.memory_profile or (free[0] if len(free) == 1 else None)


def no_default_profile(project: Project) -> str:
    """What to say when no model was chosen."""
    return (
        f"The built-in memory needs a chat model, and none was chosen. These would suit: "
        f"{', '.join(chat_profiles(project))}. Set memory_profile in resources/project.yaml"
    )


def stage_profiles(
    project: Project, base: str, models: Mapping[str, str], reasoning: Mapping[str, str]
) -> dict[str, Profile]:
    """The profile of every stage, at its thinking level."""
    names = {stage: models.get(stage, base) for stage in STAGES}
    profiles = {name: resolve_profile(project, name) for name in dict.fromkeys(names.values())}
    for name, profile in profiles.items():
        if not can(profile, "chat"):
            suitable = ", ".join(chat_profiles(project))
            raise GbError(f"Profile {name} cannot write text, so it cannot run a stage. Use one of {suitable}.")
    chosen = {}
    for stage, name in names.items():
        # Each call waits on the one before, so none goes in a batch, or has a batch's price.
        changes = {"reasoning": reasoning.get(stage, profiles[name].reasoning), "batch": False}
        chosen[stage] = Profile(**profiles[name].model_dump() | changes)
    return chosen
