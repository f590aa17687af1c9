"""What one judge is asked about a run."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

from gb_orchestration.errors import GbError
from gb_orchestration.grading.run import GradingRun
from gb_orchestration.grading.tasks import Task
from gb_orchestration.grading.workflow import DEFAULT_RUBRIC, Evaluate
from gb_orchestration.models.calls import Call, Judgement
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.questions import MEETS_CRITERIA, REFERENCE_CRITERION, Question

PROMPT_CRITERION = "The response does what `task.prompt` asks."
PREFERENCE_WORDING = (
    "Considering `task.prompt`, `task.criteria` and both responses in `responses`, which response is the better answer?"
)
CANNOT_ANSWER = "an entailment model checks stated criteria and references, and is at chance on other questions"


@dataclass(frozen=True)
class Scope:
    """How much of a run a judge is asked: the first `limit` tasks, and the questions in `only`, or all."""

    limit: int | None = None
    both_orders: bool = False
    only: tuple[str, ...] = ()

    @classmethod
    def of(cls, manifest: Mapping[str, Any]) -> Self:
        """The scope in a judging's manifest."""
        return cls(manifest["limit"], manifest["both_orders"], tuple(manifest["only"]))

    def entries(self) -> dict[str, Any]:
        """The scope as manifest entries."""
        return asdict(self) | {"only": list(self.only)}


def pair_item(pair: int, a_first: bool) -> str:
    """The item id of a pair shown in one order. A response's item id is its row."""
    return f"{pair}:{'ab' if a_first else 'ba'}"


@dataclass(frozen=True)
class Plan:
    """A run, a scope and a profile. Imported verdicts have no profile."""

    run: GradingRun
    scope: Scope
    profile: Profile | None

    def __post_init__(self) -> None:
        names = [name for stage in self.run.workflow.evaluated for name in stage.questions]
        if unknown := [name for name in self.scope.only if name not in names]:
            raise GbError(f"--only {unknown[0]}: the workflow's questions are {', '.join(names)}.")
        if self.scope.limit is not None and self.scope.limit < 1:
            raise GbError("The limit must be 1 or more.")

    @classmethod
    def of(cls, run: GradingRun, manifest: Mapping[str, Any]) -> Self:
        """The plan in a judging's manifest."""
        return cls(run, Scope.of(manifest), Profile(**manifest["profile"]) if "profile" in manifest else None)

    @cached_property
    def by_entailment(self) -> bool:
        """Whether the judge can only check criteria."""
        return self.profile is not None and self.profile.resolved_mode == "entailment"

    @cached_property
    def correctness(self) -> tuple[Evaluate, str] | None:
        """The stage and name of the question whether a response meets its criteria."""
        workflow = self.run.workflow
        stages = (stage for stage in workflow.evaluated if not workflow.on_pairs(stage) and not stage.state_path)
        found = ((stage, name) for stage in stages for name, one in stage.questions.items() if one == MEETS_CRITERIA)
        return next(found, None)

    def questions(self, stage: Evaluate) -> dict[str, Question]:
        """A stage's questions that are in scope."""
        only = {*self.scope.only}
        if (
            only
            and self.correctness
            and any(name in only for one in self.run.workflow.evaluated for name in self._derivable(one))
        ):
            only.add(self.correctness[1])
        return {name: question for name, question in stage.questions.items() if not only or name in only}

    def derived(self, stage: Evaluate) -> list[str]:
        """The questions in scope that are worked out from `correct` and the code checks."""
        return [name for name in self._derivable(stage) if name in self.questions(stage)]

    def sent(self, stage: Evaluate) -> dict[str, Question]:
        """The questions in scope that go to the model."""
        questions = self.questions(stage).items()
        return {name: one for name, one in questions if not self.by_entailment or (stage, name) == self.correctness}

    def rows(self, stage: Evaluate) -> list[int]:
        """The responses or pairs that a stage can ask about."""
        snapshot, limit = self.run.snapshot, self.scope.limit or len(self.run.snapshot.tasks)
        if self.run.workflow.on_pairs(stage):
            return [row for row, task in enumerate(snapshot.pair_task) if task < limit and snapshot.comparable[row]]
        tasks = enumerate(snapshot.response_task)
        return [row for row, task in tasks if task < limit and not snapshot.responses[row].problem]

    def a_first(self, stage: Evaluate) -> list[bool]:
        """Whether each pair shows its first response first, in the order that is always asked."""
        snapshot = self.run.snapshot
        shuffled = self.profile is not None and not self.by_entailment and self.run.workflow.shuffles(stage)
        return snapshot.a_first if shuffled else [True] * len(snapshot.pairs)

    def in_both_orders(self, stage: Evaluate) -> bool:
        """Whether each pair is also asked the other way round."""
        return self.scope.both_orders and not self.by_entailment and self.run.workflow.shuffles(stage)

    def count(self, stage: Evaluate) -> int:
        """How many calls a stage makes."""
        return sum(1 for _ in self._asked(stage)) * (1 + self.in_both_orders(stage))

    def calls(self, stage: Evaluate) -> Iterator[Call]:
        """A stage's calls. The judge sees no model's name, no task id and no other grade."""
        snapshot, on_pairs = self.run.snapshot, self.run.workflow.on_pairs(stage)
        a_first, both = self.a_first(stage) if on_pairs else [], self.in_both_orders(stage)
        rubric = self.run.workflow.rubric
        shows_rubric = rubric != DEFAULT_RUBRIC or "rubric" in stage.wording or "rubric" in stage.state_path

        def call(item: str, task: Task, questions: Mapping[str, Question], shown: dict[str, Any]) -> Call:
            state: Any = {"task": _task_state(task, stage), **({"rubric": rubric} if shows_rubric else {}), **shown}
            for step in stage.state_path:
                state = state[step]
            return Call(stage.id, item, Judgement(state, questions))

        for row, task, questions in self._asked(stage):
            if not on_pairs:
                yield call(str(row), task, questions, {"response": {"text": snapshot.responses[row].text}})
                continue
            for order in (a_first[row], not a_first[row])[: 1 + both]:
                slots = zip("AB", snapshot.pairs[row][:: 1 if order else -1], strict=True)
                shown = [{"label": label, "text": snapshot.responses[one].text} for label, one in slots]
                yield call(pair_item(row, order), task, questions, {"responses": shown})

    def _asked(self, stage: Evaluate) -> Iterator[tuple[int, Task, dict[str, Question]]]:
        snapshot, questions = self.run.snapshot, self.sent(stage)
        without_standard = {name: one for name, one in questions.items() if one != MEETS_CRITERIA}
        positions = snapshot.pair_task if self.run.workflow.on_pairs(stage) else snapshot.response_task
        for row in self.rows(stage) if questions else ():
            task = snapshot.tasks[positions[row]]
            if asked := questions if task.has_standard else without_standard:
                yield row, task, asked

    def _derivable(self, stage: Evaluate) -> list[str]:
        if not (self.by_entailment and self.run.workflow.on_pairs(stage)):
            return []
        return [
            name
            for name, one in stage.questions.items()
            if one.instructions == PREFERENCE_WORDING and {*one.labels} == {"A", "B", "tie"}
        ]


def _task_state(task: Task, stage: Evaluate) -> dict[str, Any]:
    criteria = task.criteria or [REFERENCE_CRITERION if task.reference else PROMPT_CRITERION]
    state: dict[str, Any] = {"prompt": task.prompt, "criteria": criteria}
    if task.reference:
        state["reference"] = task.reference
    for name in stage.task_fields:
        state[name] = task.carried.get(name, task.id if name == "id" else None)
    return state
