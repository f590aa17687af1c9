"""An eval's plan: which model is asked which questions. Each different plan is a run of its own."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from gb_orchestration.errors import GbError
from gb_orchestration.files.hashing import sha256_json
from gb_orchestration.models.pinning import JudgeChoice, choose_profile, pin_judge
from gb_orchestration.models.profile import Profile
from gb_orchestration.project import Project
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import Judging, add_run, get_run, list_judgings, list_runs
from gb_orchestration.store.training import Example, TrainedModel, clear_unjudged, list_models, load_examples
from gb_orchestration.training.datasets import keep_dataset
from gb_orchestration.training.discovery import keep_remote_dataset, part_of
from gb_orchestration.training.gligabao import remote_datasets
from gb_orchestration.training.registry import within
from gb_orchestration.training.stages import JUDGE_STAGE
from gb_orchestration.training.subjects import Subject, baseline_for, subject_of

DEFAULT_BATCH_SIZE = 10

#: The rows that the model was trained on, the file that has since taken their place, or another file.
Questions = Literal["training", "changed", "held-out"]


class Options(BaseModel):
    """What a user can choose about an eval, besides its judge."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    limit: int | None = Field(default=None, ge=1, description="Ask the first N questions.")
    sample: int | None = Field(default=None, ge=1, description="Ask N at random, the same for every model.")
    batch_size: int = Field(default=DEFAULT_BATCH_SIZE, ge=1, le=25, description="Answers in one judge request.")
    dataset: str | None = Field(default=None, min_length=1, description="A file of held-out questions.")
    baseline: str | None = Field(default=None, min_length=1, description="`base`, or a model to compare with.")

    @model_validator(mode="after")
    def _chooses_one_way(self) -> Self:
        if self.limit and self.sample:
            raise ValueError("limit takes the first questions and sample draws them at random. Give only one")
        return self


@dataclass(frozen=True)
class Plan:
    """What a run froze. The dataset has `size` rows, and the model was trained on `trained_on` of those chosen."""

    model_id: int
    model: Subject
    baseline: Subject | None
    dataset: str
    dataset_id: str
    questions: Questions
    size: int
    limit: int | None
    sample: int | None
    batch_size: int
    trained_on: int

    @property
    def is_partial(self) -> bool:
        """Whether only the start of the dataset could be had."""
        return self.dataset_id.endswith(part_of(""))

    @property
    def scope(self) -> str:
        """Such as "the first 50 of 200 training questions"."""
        if self.limit or self.sample:
            amount = f"the first {self.limit} of" if self.limit else f"a sample of {self.sample} of"
        else:
            amount = "the first" if self.is_partial else "all"
        kind = "training questions" if self.questions == "training" else f"questions of {Path(self.dataset).name}"
        return f"{amount} {self.size} {kind}" + ("" if self.questions == "training" else f" ({self.questions})")

    def examples(self, database: Database) -> dict[int, Example]:
        """The chosen examples by their row, from 1."""
        return _chosen(load_examples(database, self.dataset_id), self.limit, self.sample)


def plan_run(project: Project, database: Database, model: TrainedModel, options: Options) -> str:
    """Freeze a plan, and return its run's name: the model's key, with a suffix if any option is set."""
    trained = load_examples(database, model.registration.dataset_sha256)
    questions: Questions
    if options.dataset:
        path = Path(options.dataset)
        dataset, (dataset_id, examples) = within(project, path), keep_dataset(database, path)
        questions = "training" if dataset_id == model.registration.dataset_sha256 else "held-out"
    else:
        dataset, (dataset_id, examples) = model.registration.dataset, _training_examples(project, database, model)
        questions = "training" if dataset_id.startswith(model.registration.dataset_sha256) else "changed"
    limit, sample = (count if count and count < len(examples) else None for count in (options.limit, options.sample))
    trained = trained or load_examples(database, part_of(model.registration.dataset_sha256))
    seen = {example.question for example in trained}
    overlap = sum(example.question in seen for example in _chosen(examples, limit, sample).values())
    baseline = baseline_for(project, database, model, options.baseline) if options.baseline else None
    plan = Plan(
        model.id,
        subject_of(model),
        baseline,
        dataset,
        dataset_id,
        questions,
        len(examples),
        limit,
        sample,
        options.batch_size,
        overlap,
    )
    if _is_plain(plan):
        first = add_run(database, "training", model.key, asdict(plan))
        if _identity(_plan(first.manifest)) == _identity(plan):
            return first.name
    return add_run(database, "training", _name(model, plan), asdict(plan)).name


def load_plan(database: Database, run: str) -> Plan:
    """A run's plan."""
    return _plan(get_run(database, "training", run).manifest)


def model_ids(database: Database) -> dict[str, int]:
    """The model of each run key. A model's own key counts before its plan is frozen."""
    keys = {model.key: model.id for model in list_models(database)}
    return keys | {run.name: run.manifest["model_id"] for run in list_runs(database, "training")}


def open_eval(project: Project, database: Database, run: str, choice: JudgeChoice) -> tuple[Judging, Profile]:
    """The eval of a run under a judge, created if it is new."""
    if not list_runs(database, "training", run):  # a model's key, chosen in Dagster
        for model in list_models(database):
            if model.key == run:
                plan_run(project, database, model, Options())
    get_run(database, "training", run)
    judge_profile(project, database, run, choice)
    return pin_judge(project, database, "training", run, choice, {})


def judge_profile(project: Project, database: Database, run: str, choice: JudgeChoice) -> Profile:
    """The judge's profile. Only its own answers pin it, so a wrong address can be mended after the model was asked."""
    try:
        return choose_profile(project, database, "training", run, choice)[0]
    except GbError:
        for judging in list_judgings(database, "training", run, choice.key):
            if judging.status != "running":
                clear_unjudged(database, judging.id, JUDGE_STAGE)
    return choose_profile(project, database, "training", run, choice)[0]


def _training_examples(project: Project, database: Database, model: TrainedModel) -> tuple[str, list[Example]]:
    """The dataset as it was in training if that was ever seen, or else as it is now."""

    def kept(sha256: str) -> tuple[str, list[Example]] | None:
        return next(((one, rows) for one in (sha256, part_of(sha256)) if (rows := load_examples(database, one))), None)

    known = model.registration
    if found := kept(known.dataset_sha256):
        return found
    if known.source != "gligabao":
        return keep_dataset(database, project.root / known.dataset)
    url = known.profile["base_url"]
    if dataset := remote_datasets(url).get(known.dataset):
        keep_remote_dataset(database, url, dataset)
        if found := kept(dataset.sha256):
            return found
    raise GbError(f"{known.dataset} is no longer on {url}. Upload it again, or give a copy with --dataset.")


def _chosen(examples: list[Example], limit: int | None, sample: int | None) -> dict[int, Example]:
    rows = list(enumerate(examples, 1))
    if sample:  # ordered by hash, a larger sample holds every smaller one
        return dict(sorted(sorted(rows, key=lambda row: sha256_json(tuple(row[1])))[:sample]))
    return dict(rows[:limit])


def _is_plain(plan: Plan) -> bool:
    chosen = plan.limit or plan.sample or plan.baseline or plan.questions == "held-out"
    return not chosen and plan.batch_size == DEFAULT_BATCH_SIZE


def _identity(plan: Plan) -> str:
    baseline = plan.baseline and [plan.baseline.name, *plan.baseline.identity()]
    return sha256_json([plan.model_id, plan.dataset_id, plan.limit, plan.sample, plan.batch_size, baseline])


def _name(model: TrainedModel, plan: Plan) -> str:
    words = [
        plan.limit and f"first{plan.limit}",
        plan.sample and f"sample{plan.sample}",
        plan.questions != "training" and plan.questions,
        plan.baseline and "baseline",
    ]
    readable = "-".join(word for word in (model.key, *words) if word)
    return f"{readable[:53].rstrip('.-')}.{_identity(plan)[:10]}"


def _plan(manifest: dict[str, Any]) -> Plan:
    fields: dict[str, Any] = {side: manifest[side] and Subject(**manifest[side]) for side in ("model", "baseline")}
    return Plan(**manifest | fields)
