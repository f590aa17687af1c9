"""Everything that the judges have said about a run, so far."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gb_orchestration.grading.answers import Answers, Floats, Status, read_answers
from gb_orchestration.grading.plan import Plan
from gb_orchestration.grading.run import GradingRun, load_run
from gb_orchestration.store.attempts import costs
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import Judging, list_judgings


@dataclass(frozen=True)
class JudgeResults:
    """One judge's answers, by question."""

    judging: Judging
    plan: Plan
    answers: dict[str, Answers]
    cost_usd: float | None
    spent_usd: float | None

    @property
    def complete(self) -> bool:
        """Whether nothing is failed or still to ask."""
        return not any(np.isin(one.status, (Status.FAILED, Status.PENDING)).any() for one in self.answers.values())

    @cached_property
    def passed(self) -> Floats | None:
        """1 for each response that its checks and the judge both pass, 0 if not, and NaN where that is unknown."""
        if self.plan.correctness is None:
            return None
        correct, snapshot = self.answers[self.plan.correctness[1]], self.plan.run.snapshot
        checks = np.array([response.passes_checks for response in snapshot.responses], dtype=float)
        judged = np.where(correct.answered, (correct.values > 0.5) & (checks != 0), np.nan)
        has_standard = np.array([task.has_standard for task in snapshot.tasks])[snapshot.response_task]
        return np.where(has_standard | correct.answered, judged, checks)


@dataclass(frozen=True)
class Results:
    """A run and its judges, oldest first."""

    run: GradingRun
    judges: dict[str, JudgeResults]


def load_results(database: Database, name: str) -> Results:
    """A run's results, complete or not."""
    run = load_run(database, name)
    judgings = list_judgings(database, "grading", name)
    return Results(run, {judging.judge: load_judge(database, run, judging) for judging in judgings})


def load_judge(database: Database, run: GradingRun, judging: Judging) -> JudgeResults:
    """One judge's results."""
    plan = Plan.of(run, judging.manifest)
    answers: dict[str, Answers] = {}
    for stage in run.workflow.evaluated:
        answers |= read_answers(database, judging.id, plan, stage)
    return JudgeResults(judging, plan, answers, *costs(database, judging.id))


def mixtures(answers: dict[str, Answers]) -> list[str]:
    """A sentence for each column that mixes model versions or ways of getting probabilities."""
    sentences = []
    for name, one in answers.items():
        for what, column in (("model versions", one.model_version), ("methods", one.method)):
            found = column[one.answered].tolist()
            if len(kinds := dict.fromkeys(found)) > 1:
                sentences.append(
                    f"{name} mixes {what}: {', '.join(f'{kind} ({found.count(kind):,})' for kind in kinds)}."
                )
    return sentences
