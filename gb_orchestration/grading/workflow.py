"""Workflow definitions, in the `jevreduce.local.v1` format."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from gb_orchestration.errors import GbError
from gb_orchestration.files.documents import DOCUMENT_SUFFIXES, read_model
from gb_orchestration.files.hashing import sha256_json
from gb_orchestration.models.questions import Question
from gb_orchestration.project import BUILTIN, Project

DEFAULT_WORKFLOW = "grading"
DEFAULT_RUBRIC = (
    "Unusable: wrong or harmful. Poor: partly right, needs rework. Acceptable: right, rough. "
    "Good: right and clean. Excellent: right, clean, and handles the edge cases."
)

Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$")]
_EXPORTED_BESIDE_QUESTIONS = ("a", "b", "passed", "method", "model_version", "problem", "shown_first")
_NAMES_A_SLOT = re.compile(
    r"(?<![A-Za-z])(B|A(?! [a-z]))(?![A-Za-z])|(?i:response a\b|\b(first|second) (response|one))|\[[01]\]"
)
_STATE_PATHS = {False: ("task", "response", "response/text", "rubric"), True: ("task", "responses", "rubric")}


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Evaluate(_Part):
    """One request for each response or, after a group stage, for each pair. The judge key beats `model`."""

    id: Name
    input: str
    kind: Literal["evaluate"]
    name: str = ""
    model: str | None = None
    questions: dict[Name, Question] = Field(min_length=1)
    state_path: list[str] = []

    @cached_property
    def wording(self) -> str:
        """All the text of its questions."""
        return " ".join(str(question.wire) for question in self.questions.values())

    @cached_property
    def task_fields(self) -> list[str]:
        """The other fields of the task that its questions name, such as `task.context`."""
        named = dict.fromkeys(re.findall(r"`task\.(\w+)`", self.wording))
        return [name for name in named if name not in ("prompt", "criteria", "reference")]


class Group(_Part):
    """Joins each task's responses into pairs, with no model call."""

    id: Name
    input: str
    kind: Literal["group"]
    name: str = ""
    key: tuple[Literal["task_id"]]


Stage = Annotated[Evaluate | Group, Field(discriminator="kind")]


def picks_a_side(question: Question) -> bool:
    """Whether a question chooses between the two responses, so that its answer can be mapped back."""
    return question.type == "choice" and {"A", "B"} <= {*question.labels}


class Workflow(_Part):
    """Stages in order, each reading the source or an earlier stage."""

    name: str
    schema_version: Literal["jevreduce.local.v1"]
    sources: dict[str, str] = Field(min_length=1, max_length=1)
    stages: list[Stage] = Field(min_length=1)
    rubric: str = Field(default=DEFAULT_RUBRIC, min_length=1)

    @model_validator(mode="after")
    def _is_connected(self) -> Self:
        inputs = [f"source:{name}" for name in self.sources]
        taken = {*_EXPORTED_BESIDE_QUESTIONS}
        for index, stage in enumerate(self.stages):
            if stage.input not in inputs:
                raise ValueError(f"stages.{index}.input: {stage.input!r} is not one of {', '.join(inputs)}")
            if stage.id.replace("-", "_") in (one.replace("-", "_") for one in inputs):
                raise ValueError(f"stages.{index}.id: another stage is called {stage.id}")
            inputs.append(stage.id)
            if isinstance(stage, Evaluate):
                self._check_stage(stage, f"stages.{index}", taken)
        if not self.evaluated:
            raise ValueError("stages: there is no evaluate stage, so nothing would be asked")
        return self

    def _check_stage(self, stage: Evaluate, field: str, taken: set[str]) -> None:
        for name in stage.questions:
            if name in taken:
                raise ValueError(f"{field}.questions.{name}: another column has that name. Rename the question")
            taken.add(name)
        paths = _STATE_PATHS[self.on_pairs(stage)]
        if stage.state_path and "/".join(stage.state_path) not in paths:
            raise ValueError(f"{field}.state_path: use [], or one of {[path.split('/') for path in paths]}")
        if not self.shuffles(stage):
            return
        for name, question in stage.questions.items():
            others = [label for label in question.labels if label not in ("A", "B")]
            if _NAMES_A_SLOT.search(str(others if picks_a_side(question) else question.wire)):
                raise ValueError(
                    f"{field}.questions.{name}: it names a response by its place, but this stage varies the order, "
                    "and only the options A and B can be mapped back. Give the question a stage of its own"
                )

    @cached_property
    def version(self) -> str:
        """The hash of the definition. Any edit makes another version."""
        return sha256_json(self.model_dump(mode="json"))

    @cached_property
    def evaluated(self) -> list[Evaluate]:
        """The stages that call the judge."""
        return [stage for stage in self.stages if isinstance(stage, Evaluate)]

    def stage(self, stage_id: str) -> Stage | None:
        """The stage with this id."""
        return next((stage for stage in self.stages if stage.id == stage_id), None)

    def on_pairs(self, stage: Stage) -> bool:
        """Whether a stage's units are pairs, and not single responses."""
        source = self.stage(stage.input)
        return isinstance(stage, Group) or (source is not None and self.on_pairs(source))

    def shuffles(self, stage: Evaluate) -> bool:
        """Whether a stage varies which response is shown first."""
        return self.on_pairs(stage) and any(map(picks_a_side, stage.questions.values()))


def workflow_files(project: Project) -> dict[str, Path]:
    """The built-in workflow and those in `assets/workflows/`, by the file's name."""
    files = {DEFAULT_WORKFLOW: BUILTIN / "workflows" / f"{DEFAULT_WORKFLOW}.json"}
    own: set[str] = set()
    for path in sorted((project.root / "assets" / "workflows").glob("[!.]*")):
        if path.suffix.lower() in DOCUMENT_SUFFIXES:
            name = _identifier(path.stem)
            if name in own:
                raise GbError(f"{path} and {files[name]} are both the workflow {name}. Rename one.")
            own.add(name)
            files[name] = path
    return files


def load_workflow(project: Project, name: str) -> tuple[str, Workflow]:
    """A workflow as its file has it now, with the name that its assets carry."""
    files = workflow_files(project)
    key = _identifier(Path(name).stem if name.lower().endswith(DOCUMENT_SUFFIXES) else name)
    if key not in files:
        raise GbError(
            f"There is no workflow named {name!r}. Use one of {', '.join(files)}, or add it to assets/workflows/."
        )
    return key, read_model(files[key], Workflow)


def workflow_is_edited(project: Project, name: str, version: str) -> bool:
    """Whether a workflow's file is no longer that version."""
    try:
        return load_workflow(project, name)[1].version != version
    except GbError:
        return True


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)
