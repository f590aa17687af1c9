"""The task table: a row for each pair, with both responses' grades and each judge's preference."""

from dataclasses import dataclass

import numpy as np

from gb_orchestration.grading.answers import Answers, Status
from gb_orchestration.grading.run import UNPAIRED
from gb_orchestration.grading.verdict.between import verdict_codes
from gb_orchestration.grading.verdict.build import Review
from gb_orchestration.grading.verdict.grades import was_asked
from gb_orchestration.grading.verdict.layout import Rows
from gb_orchestration.report.grading.table import Table, table
from gb_orchestration.report.wording import MISSING

# What a cell without an answer says, by status.
GAPS = [{Status.FAILED: "failed", Status.PENDING: "pending"}.get(status, MISSING) for status in Status]


@dataclass(frozen=True)
class Column:
    """`cells` are in hundredths, or minus the status. For a choice they hold the probability of `labels[choices]`."""

    header: str
    judge: str
    question: str
    on_pairs: bool
    cells: Rows
    labels: tuple[str, ...]
    choices: Rows | None

    def text(self, row: int) -> str:
        """Such as `0.94` or `A 0.86`."""
        if (cell := int(self.cells[row])) < 0:
            return GAPS[-cell]
        return f"{cell / 100:.2f}" if self.choices is None else f"{self.labels[self.choices[row]]} {cell / 100:.2f}"


def task_columns(review: Review) -> list[Column]:
    """Every judge's grades of the two responses, then every judge's answers about the pair."""
    layout, graded, compared = review.layout, [], []
    sides = {"A ": layout.a, "B ": layout.b} if (layout.b != UNPAIRED).any() else {"": layout.a}
    for judge, results in review.results.judges.items():
        for name, answers in results.answers.items():
            if not was_asked(answers):
                continue
            if answers.on_pairs:
                header = f"{name.capitalize()} ({judge})"
                compared.append(_column(header, judge, name, answers, np.arange(len(layout.a))))
            elif answers.question.type != "choice" or len(results.answers) == 1:
                graded += [_column(f"{side}{name}", judge, name, answers, rows) for side, rows in sides.items()]
    return graded + compared


def grading_judge(review: Review, columns: list[Column]) -> str | None:
    """The judge whose grades the table starts with: the lead, if it gave any."""
    judges = [one.judge for one in columns if not one.on_pairs]
    return review.verdict.lead if review.verdict.lead in judges else next(iter(judges), None)


def fixed_sides(review: Review) -> str | None:
    """Which model is A and which is B, if that is so in every row."""
    layout, models = review.layout, review.verdict.models
    of_a, of_b = (np.unique(layout.model[side[side != UNPAIRED]]) for side in (layout.a, layout.b))
    if len(of_a) > 1 or len(of_b) > 1:
        return None
    return f"A is {models[of_a[0]]}, and B is {models[of_b[0]]}." if len(of_b) else f"The model is {models[0]}."


def first_tasks(review: Review, count: int) -> Table:
    """The table's first rows."""
    snapshot, columns, sides = review.layout.snapshot, task_columns(review), fixed_sides(review)
    judge = grading_judge(review, columns)
    columns = [one for one in columns if one.on_pairs or one.judge == judge]
    rows = []
    for row, pair in enumerate(snapshot.pairs[:count]):
        models = (MISSING if side == UNPAIRED else snapshot.responses[side].model for side in pair)
        cells = {"Task ": snapshot.tasks[snapshot.pair_task[row]].id} | (
            {} if sides else dict(zip("AB", models, strict=True))
        )
        rows.append(cells | {one.header: one.text(row) for one in columns})
    note = f"{sides or ''}{f' The grades are by {judge}.' if judge else ''}".strip()
    return table(f"Tasks: the first {len(rows)} of {len(snapshot.pairs):,} rows", rows if columns else [], note)


def _column(header: str, judge: str, name: str, answers: Answers, rows: Rows) -> Column:
    choices = verdict_codes(answers) if answers.question.type == "choice" else None
    values = answers.values if choices is None else answers.p[np.arange(len(choices)), choices]
    cells = np.where(answers.answered, np.rint(values * 100), -answers.status).astype(np.intp)[rows]
    cells[rows == UNPAIRED] = -Status.NOT_ASKED
    picked = None if choices is None else choices[rows]
    return Column(header, judge, name, answers.on_pairs, cells, answers.question.labels, picked)
