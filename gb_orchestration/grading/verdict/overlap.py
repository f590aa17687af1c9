"""What two runs share, and what differs between them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gb_orchestration.grading.answers import Floats
from gb_orchestration.grading.results import JudgeResults
from gb_orchestration.grading.tasks import Task
from gb_orchestration.grading.verdict.build import Review
from gb_orchestration.grading.verdict.sentences import counted
from gb_orchestration.grading.workflow import Workflow


class Overlap:
    """`models` and `judges` map the new run's names to the old run's. `old_row` is each new response's row, or -1."""

    def __init__(self, new: Review, old: Review) -> None:
        self.new, self.old = new, old
        self._now, self._then = now, then = new.layout.snapshot, old.layout.snapshot
        self.models = {model: model for model in now.models if model in then.models}
        self._added = [model for model in now.models if model not in then.models]
        self._removed = [model for model in then.models if model not in now.models]
        if len(self._added) == len(self._removed) == 1:
            self.models[self._added[0]] = self._removed[0]
        earlier = [then.positions.get(task.id, -1) for task in now.tasks]
        self._same_id = sum(at >= 0 for at in earlier)
        earlier = [
            at if at >= 0 and _content(task) == _content(then.tasks[at]) else -1
            for task, at in zip(now.tasks, earlier, strict=True)
        ]
        self.shared = sum(at >= 0 for at in earlier)
        rows = {(then.response_task[row], one.model): row for row, one in enumerate(then.responses)}
        keys = (
            (earlier[now.response_task[row]], self.models.get(one.model, "")) for row, one in enumerate(now.responses)
        )
        self.old_row = np.array([rows.get(key, -1) for key in keys])
        self.rows = np.flatnonzero(self.old_row >= 0)
        self.old_rows = self.old_row[self.rows]
        self.judges = dict(self._comparable_judges())

    def same_text(self, row: int) -> bool:
        """Whether a shared response is as it was."""
        return self._now.responses[row].text == self._then.responses[int(self.old_row[row])].text

    def same_question(self, name: str) -> bool:
        """Whether both runs ask a question in the same words."""
        now, then = (_questions(one.results.run.workflow) for one in (self.new, self.old))
        return name in now and now[name] == then.get(name)

    def old_outcomes(self, for_a: Floats) -> Floats:
        """The old run's outcomes by the new run's pairs and their A, or NaN."""
        known = dict(zip(self._then.pairs, for_a.tolist(), strict=True))
        known |= {(b, a): 1 - outcome for (a, b), outcome in known.items()}
        layout = self.new.layout
        pairs = zip(self.old_row[layout.a].tolist(), self.old_row[layout.b].tolist(), strict=True)
        return np.where(layout.comparable, [known.get(pair, np.nan) for pair in pairs], np.nan)

    def changed(self) -> Iterator[str]:
        """A sentence for each difference in tasks, models, rubric and judges."""
        now, then = self._now, self._then
        tasks = {
            "added": len(now.tasks) - self._same_id,
            "removed": len(then.tasks) - self._same_id,
            "edited, and so not compared": self._same_id - self.shared,
        }
        if any(tasks.values()):
            yield f"Tasks: {', '.join(f'{count:,} {how}' for how, count in tasks.items() if count)}."
        if len(self._added) == len(self._removed) == 1:
            yield f"Models: {self._added[0]} is compared with {self._removed[0]}, whose place it takes."
        else:
            yield from (f"Models: {model} was added." for model in self._added)
            yield from (f"Models: {model} was removed." for model in self._removed)
        for model in self.models:
            rows = np.intersect1d(self.new.layout.by_model[model], self.rows).tolist()
            if rewritten := sum(not self.same_text(row) for row in rows):
                yield f"Responses: {model} answers {rewritten:,} of {counted(len(rows), 'shared task')} differently."
        yield from self._changed_definition()
        yield from self._changed_judges()

    def _changed_definition(self) -> Iterator[str]:
        now, then = self.new.results.run.workflow, self.old.results.run.workflow
        if now.rubric != then.rubric:
            yield "Rubric: it was edited, so a change in a judge's figures may come from the rubric and not the models."
        if edited := [name for name in _questions(now) | _questions(then) if not self.same_question(name)]:
            yield f"Questions: the runs do not ask {', '.join(edited)} alike, so those are not compared."

    def _changed_judges(self) -> Iterator[str]:
        new, old = self.new.verdict, self.old.verdict
        for name, judge in new.judges.items():
            if name not in self.judges:
                yield f"Judge: {name} is not compared, since {self._why_not(name)}."
                continue
            earlier = old.judges[self.judges[name]]
            if judge.model is None:
                yield f"Judge: {name} was imported into both runs, and only its name says that it is the same judge."
            if judge.model_versions != earlier.model_versions:
                before, after = (", ".join(one.model_versions) or "unknown" for one in (earlier, judge))
                yield f"Judge: the version of {name} went from {before} to {after}, which may itself move its figures."
        gone = (name for name in old.judges if name not in (*self.judges.values(), *new.judges))
        yield from (f"Judge: {name} judged only {old.run}." for name in gone)

    def _why_not(self, name: str) -> str:
        old = self.old.verdict
        if self.new.verdict.judges[name].withheld or (name in old.judges and old.judges[name].withheld):
            return "it gets no verdict"
        if name not in old.judges:
            command = f"replay {old.run}" if self.new.verdict.judges[name].model else f"import {old.run} FILE"
            return f"it has not judged {old.run}. Add it with `gb {command} --judge {name}`"
        now, then = (_identity(one.results.judges[name]) for one in (self.new, self.old))
        fields = (
            f"{field} went from {then.get(field)} to {now.get(field)}"
            for field in now | then
            if now.get(field) != then.get(field)
        )
        return f"its {', '.join(fields)}"

    def _comparable_judges(self) -> Iterator[tuple[str, str]]:
        new, old = (
            {
                name: _identity(judge)
                for name, judge in one.results.judges.items()
                if not one.verdict.judges[name].withheld
            }
            for one in (self.new, self.old)
        )
        for name, identity in new.items():
            if twins := [earlier for earlier, its in old.items() if its == identity]:
                yield name, name if name in twins else twins[0]


def _content(task: Task) -> tuple[Any, ...]:
    return task.prompt, task.criteria, task.reference, task.checks


def _questions(workflow: Workflow) -> dict[str, Any]:
    return {
        name: (question.wire, workflow.on_pairs(stage), stage.state_path)
        for stage in workflow.evaluated
        for name, question in stage.questions.items()
    }


def _identity(judge: JudgeResults) -> dict[str, Any]:
    return judge.plan.profile.identity() if judge.plan.profile else {"import": judge.judging.judge}
