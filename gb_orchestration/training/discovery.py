"""Finding new models in the watched folder and on a Gligabao server, and which of them are owed an eval."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gb_orchestration.errors import GbError
from gb_orchestration.files.documents import validate
from gb_orchestration.models.profile import Profile
from gb_orchestration.project import Project
from gb_orchestration.store.database import Database
from gb_orchestration.store.training import (
    Registration,
    TrainedModel,
    add_model,
    load_examples,
    read_marks,
    save_examples,
    set_automatic,
    write_mark,
)
from gb_orchestration.training import checkpoints
from gb_orchestration.training.gligabao import RemoteDataset, remote_datasets, remote_examples, remote_models
from gb_orchestration.training.registry import (
    UnknownModel,
    add_checkpoint,
    current_models,
    find_model,
    latest_version,
    within,
)


@dataclass
class Discovery:
    """The sources that could be listed, each with its place, and why any model is not registered yet."""

    listed: dict[str, str] = field(default_factory=lambda: {"added": ""})
    problems: list[str] = field(default_factory=list)


def discover(project: Project, database: Database) -> Discovery:
    """Register what is new. One broken checkpoint or server does not hide the rest."""
    found = Discovery()
    known = {model.registration.origin: model for model in current_models(database)}
    watched = project.root / Path(project.settings.watch_folder).expanduser()
    try:
        found.problems += _scan_folder(project, database, watched, known)
        found.listed["folder"] = within(project, watched)
    except OSError as error:
        found.problems.append(f"{watched} could not be listed: {error}.")
    for model in known.values():
        if model.registration.source == "added" and model.registration.path:
            with suppress(GbError, OSError):  # an eval of it says what is wrong
                folder = project.root / model.registration.path
                if checkpoints.stamp(folder) != model.stamp and not checkpoints.unfinished(folder):
                    latest_version(project, database, model)
    if url := (project.settings.gligabao_url or "").rstrip("/"):
        try:
            found.problems += _scan_server(database, url, known)
            found.listed["gligabao"] = url
        except GbError as error:
            found.problems.append(str(error))
    return found


def find_or_discover(project: Project, database: Database, wanted: str) -> TrainedModel:
    """The model that a user means. A name means its present weights, and an id those that it was given for."""
    try:
        model = find_model(database, wanted)
    except UnknownModel:
        problems = discover(project, database).problems
        try:
            model = find_model(database, wanted)
        except UnknownModel as error:
            raise UnknownModel(" ".join([str(error), *problems])) from None
    latest = latest_version(project, database, model)
    return latest if wanted == model.name else model


def owed_an_eval(database: Database, found: Discovery) -> list[TrainedModel]:
    """The new models. What a source holds when the sensor first lists it is a backlog, and is never paid for."""
    seen = read_marks(database, "source")
    new = [model for model in current_models(database) if model.automatic == "new"]
    owed = []
    for source, place in found.listed.items():
        models = [model for model in new if model.registration.source == source]
        if f"{source} {place}" in seen:
            owed += models
        else:
            set_automatic(database, models, "backlog")
            write_mark(database, "source", f"{source} {place}")
    return owed


def keep_remote_dataset(database: Database, url: str, dataset: RemoteDataset) -> None:
    """Store what the server gives of a dataset. A part is never stored as the whole."""
    examples = remote_examples(url, dataset)
    save_examples(
        database, dataset.sha256 if len(examples) >= dataset.num_records else part_of(dataset.sha256), examples
    )


def part_of(sha256: str) -> str:
    """The id under which the start of a dataset is stored."""
    return f"{sha256}/start"


def _scan_folder(project: Project, database: Database, watched: Path, known: dict[str, TrainedModel]) -> list[str]:
    problems = []
    for folder in checkpoints.find_checkpoints(watched):
        earlier = known.get(within(project, folder))
        try:
            if earlier and earlier.stamp == checkpoints.stamp(folder):
                continue
            if reason := checkpoints.unfinished(folder):
                problems.append(f"Waiting for {within(project, folder)}: {reason}.")
            else:
                add_checkpoint(project, database, _name("-".join(folder.relative_to(watched).parts)), folder, earlier)
        except (GbError, OSError) as error:
            problems.append(str(error))
    return problems


def _scan_server(database: Database, url: str, known: dict[str, TrainedModel]) -> list[str]:
    server = validate(Profile, {"provider": "gligabao", "model": "0", "base_url": url}, "gligabao_url").model_dump()
    problems = []
    datasets: dict[str, RemoteDataset] | None = None
    for model in remote_models(url):
        origin = f"{url}/v1/gb/training/models/{model.id}"
        if origin in known and known[origin].registration.profile["weights_sha256"] == model.weights_sha256:
            continue
        datasets = remote_datasets(url) if datasets is None else datasets
        dataset = datasets.get(model.dataset)
        if not (sha256 := model.dataset_sha256 or (dataset and dataset.sha256)):
            problems.append(f"{model.name} on {url} has no dataset hash, and {model.dataset} is not there. Upload it.")
            continue
        if dataset and not any(load_examples(database, one) for one in (dataset.sha256, part_of(dataset.sha256))):
            with suppress(GbError):  # an eval tries again, and says what is wrong
                keep_remote_dataset(database, url, dataset)
        registration = Registration(
            source="gligabao",
            origin=origin,
            dataset=model.dataset,
            dataset_sha256=sha256,
            hashed_at="training" if model.dataset_sha256 else "registration",
            # Its sidecar runs one prompt at a time on a GPU that may have to start first.
            profile=server
            | {"model": str(model.id), "weights_sha256": model.weights_sha256, "concurrency": 2, "timeout": 600},
            base_model=model.base_model or None,
        )
        add_model(database, _name(model.name), registration)
    return problems


def _name(written: str) -> str:
    """A name that cannot be taken for an id."""
    return f"model-{written}" if written.isdigit() or not written else written
