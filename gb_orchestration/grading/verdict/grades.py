"""Each model's own grades, and the paired differences between two sets of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gb_orchestration.grading.answers import Answers, Floats, Status
from gb_orchestration.grading.results import JudgeResults
from gb_orchestration.grading.verdict.figures import CHECKS, PASSED, PREFERENCE, Counts, Difference, Grade
from gb_orchestration.grading.verdict.layout import Flags, Layout, Rows
from gb_orchestration.grading.workflow import picks_a_side
from gb_orchestration.stats.intervals import Estimate, mean_interval, paired_difference, share_interval, sign_test
from gb_orchestration.stats.sampling import ROUNDING, UNIT, Bounds


@dataclass(frozen=True)
class Measure:
    """A number for each row, or NaN: 0 or 1 for a share, and otherwise a level within `bounds`."""

    values: Floats
    bounds: Bounds = UNIT

    @property
    def is_share(self) -> bool:
        """Whether its mean is a share."""
        return self.bounds == UNIT

    def mean(self, rows: Rows, clusters: Rows) -> Estimate | None:
        """The mean over those of the rows that have a value."""
        rows = rows[~np.isnan(self.values[rows])]
        if self.is_share:
            return share_interval(self.values[rows], clusters[rows])
        return mean_interval(self.values[rows], clusters[rows], self.bounds)


def preference_of(judge: JudgeResults) -> Answers | None:
    """The answers to which response is better, if the workflow asks that."""
    answers = judge.answers.get(PREFERENCE)
    return answers if answers and answers.on_pairs and picks_a_side(answers.question) else None


def hard_outcomes(answers: Answers) -> Floats:
    """A's outcome by the likeliest verdict: 1, 0, a half for neither, and NaN without an answer."""
    return np.where(answers.answered, 0.5 + ((answers.verdicts == "A") * 1.0 - (answers.verdicts == "B")) / 2, np.nan)


def within_limit(judge: JudgeResults, tasks: Rows) -> Flags:
    """Whether each of these task positions is in the judge's scope."""
    return tasks < (judge.plan.scope.limit or len(judge.plan.run.snapshot.tasks))


def measures(layout: Layout, judge: JudgeResults) -> dict[str, Measure]:
    """Every number that a judge gives a single response, and `passed` where the run has code checks."""
    asked = {name: one for name, one in judge.answers.items() if not one.on_pairs and one.question.type != "choice"}
    found = {name: _measure(one) for name, one in asked.items()}
    if judge.passed is not None and not np.isnan(layout.checks).all():
        found[PASSED] = Measure(np.where(within_limit(judge, layout.response_task), judge.passed, np.nan))
    return found


def count(statuses: NDArray[np.integer], unpaired: int) -> Counts:
    """Statuses, counted."""
    tally = np.bincount(statuses, minlength=len(Status)).tolist()
    order = (Status.ANSWERED, Status.FAILED, Status.ABSTAINED, Status.PENDING, Status.NOT_ASKED)
    scored, failed, abstained, pending, not_asked = (tally[status] for status in order)
    return Counts(scored, failed, abstained, pending, not_asked, unpaired)


def model_grades(layout: Layout, judge: JudgeResults) -> dict[str, dict[str, Grade]]:
    """Each model's grade on each question that the judge was asked about single responses."""
    asked = {name: one for name, one in judge.answers.items() if not one.on_pairs and was_asked(one)}
    asked = dict(sorted(asked.items(), key=lambda one: one[1].question.type == "choice"))
    passed = measures(layout, judge).get(PASSED)
    grades = {}
    for model, all_rows in layout.by_model.items():
        in_scope = all_rows[within_limit(judge, layout.response_task[all_rows])]
        rows = in_scope[layout.has_text[in_scope]]
        missing = len(in_scope) - len(rows)
        grades[model] = {name: grade(one, rows, layout.response_cluster, missing) for name, one in asked.items()}
        if passed and judge.plan.correctness and judge.plan.correctness[1] in asked:
            statuses = np.where(np.isnan(passed.values), asked[judge.plan.correctness[1]].status, Status.ANSWERED)
            grades[model][PASSED] = Grade(
                True, count(statuses[rows], missing), passed.mean(rows, layout.response_cluster)
            )
    return grades


def check_grades(layout: Layout) -> dict[str, Grade]:
    """The share of each model's responses that pass their code checks. Empty for a run without checks."""
    if (unchecked := np.isnan(layout.checks)).all():
        return {}
    statuses, checks = np.where(unchecked, Status.NOT_ASKED, Status.ANSWERED), Measure(layout.checks)
    return {
        model: Grade(
            True,
            count(statuses[rows[layout.has_text[rows]]], int((~layout.has_text[rows]).sum())),
            checks.mean(rows, layout.response_cluster),
        )
        for model, rows in layout.by_model.items()
    }


def grade(answers: Answers, rows: Rows, clusters: Rows, unpaired: int) -> Grade:
    """One question's figures over some rows."""
    counts, scored, kind = count(answers.status[rows], unpaired), rows[answers.answered[rows]], answers.question.type
    if kind == "choice":
        verdicts = answers.verdicts[scored]
        shares = {label: share_interval(verdicts == label, clusters[scored]) for label in answers.question.labels}
        return Grade(True, counts, options={label: share for label, share in shares.items() if share})
    mean = _measure(answers).mean(scored, clusters)
    if kind == "score":
        return Grade(False, counts, mean, levels=len(answers.question.labels))
    return Grade(True, counts, mean, mean_interval(answers.values[scored], clusters[scored]))


def difference(first: Floats, second: Floats, clusters: Rows, bounds: Bounds = UNIT) -> Difference | None:
    """The mean of `first - second` where both have a value. The sign test counts each prompt once."""
    both = ~np.isnan(first - second)
    if not (mean := paired_difference(first[both], second[both], clusters[both], bounds)):
        return None
    by_prompt = np.bincount(clusters[both], (first - second)[both])
    gains, losses = int((by_prompt > ROUNDING).sum()), int((by_prompt < -ROUNDING).sum())
    return Difference(bounds == UNIT, mean.n, mean, gains, losses, sign_test(gains, losses))


def with_checks(layout: Layout, found: dict[str, Measure]) -> dict[str, Measure]:
    """A judge's measures, and the code checks."""
    return {CHECKS: Measure(layout.checks)} | found


def was_asked(answers: Answers) -> bool:
    """Whether the question was in scope for any row."""
    return bool((answers.status != Status.NOT_ASKED).any())


def _measure(answers: Answers) -> Measure:
    if answers.question.type == "noul":
        return Measure(np.where(answers.answered, answers.values > 0.5, np.nan))
    return Measure(answers.values, (1, len(answers.question.labels)))
