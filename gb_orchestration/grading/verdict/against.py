"""One run against an earlier one: what changed, by how much, and which tasks got worse."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gb_orchestration.grading.answers import Floats
from gb_orchestration.grading.results import JudgeResults
from gb_orchestration.grading.verdict import grades
from gb_orchestration.grading.verdict.build import Review
from gb_orchestration.grading.verdict.figures import CHECKS, PASSED, PREFERENCE, Difference
from gb_orchestration.grading.verdict.grades import Measure
from gb_orchestration.grading.verdict.overlap import Overlap
from gb_orchestration.grading.verdict.sentences import counted, span
from gb_orchestration.stats.combining import one_of_many

WIN_RATE = "win rate"
LEVELS_WORSE = 1.0
_OUTCOMES = {1.0: "win", 0.5: "tie", 0.0: "loss"}


@dataclass(frozen=True)
class Change:
    """One figure on the shared tasks, new minus old. Code checks have no judge, and only a win rate a `rival`."""

    judge: str | None
    model: str
    rival: str | None
    question: str
    before: float
    after: float
    paired: Difference


@dataclass(frozen=True)
class WorseTask:
    """How a model fell on a task. With the `same_response`, it is the judge or the rival that changed."""

    task_id: str
    model: str
    same_response: bool
    falls: list[str]


@dataclass(frozen=True)
class Against:
    """`judges` maps each judge of the new run to the old run's that it can be compared with."""

    run: str
    sentence: str
    changed: list[str]
    shared_tasks: int
    judges: dict[str, str]
    changes: list[Change]
    worse: list[WorseTask]


def compare_runs(new: Review, old: Review) -> Against:
    """Tasks match by id and content, models by name, and judges by every field that can change an answer."""
    overlap = Overlap(new, old)
    falls: dict[int, list[str]] = {}
    rows, old_rows = overlap.rows, overlap.old_rows
    for row in rows[~new.layout.has_text[rows] & old.layout.has_text[old_rows]].tolist():
        if (problem := new.layout.snapshot.responses[row].problem) in ("failed", "truncated", "refused"):
            falls[row] = [f"its generation is now {problem}"]
    changes = list(_measured(overlap, None, CHECKS, Measure(new.layout.checks), Measure(old.layout.checks), falls))
    for name, earlier in overlap.judges.items():
        now, then = new.results.judges[name], old.results.judges[earlier]
        before = grades.measures(old.layout, then)
        for question, measure in grades.measures(new.layout, now).items():
            if question in before and (question == PASSED or overlap.same_question(question)):
                changes += _measured(
                    overlap, name, question, measure, before[question], falls if question != PASSED else {}
                )
        if overlap.same_question(PREFERENCE):
            changes += _preferred(overlap, name, now, then, falls)
    snapshot = new.layout.snapshot
    worse = [
        WorseTask(
            snapshot.tasks[snapshot.response_task[row]].id, snapshot.responses[row].model, overlap.same_text(row), how
        )
        for row, how in sorted(falls.items(), key=lambda one: (overlap.same_text(one[0]), -len(one[1]), one[0]))
    ]
    sentence = _sentence(overlap, changes, worse)
    return Against(old.verdict.run, sentence, list(overlap.changed()), overlap.shared, overlap.judges, changes, worse)


def _change(
    judge: str | None,
    models: tuple[str, str | None],
    question: str,
    now: Floats,
    then: Floats,
    paired: Difference | None,
) -> Iterator[Change]:
    if paired:
        both = ~np.isnan(now - then)
        yield Change(judge, *models, question, float(then[both].mean()), float(now[both].mean()), paired)


def _measured(
    overlap: Overlap, judge: str | None, question: str, new: Measure, old: Measure, falls: dict[int, list[str]]
) -> Iterator[Change]:
    layout = overlap.new.layout
    for model in overlap.models:
        rows = np.intersect1d(layout.by_model[model], overlap.rows, assume_unique=True)
        now, then = new.values[rows], old.values[overlap.old_row[rows]]
        paired = grades.difference(now, then, layout.response_cluster[rows], new.bounds)
        yield from _change(judge, (model, None), question, now, then, paired)
        for at in np.flatnonzero(then - now >= LEVELS_WORSE - 1e-9).tolist():
            fall = "yes to no" if new.is_share else f"{then[at]:.2f} to {now[at]:.2f}"
            how = f"{question} {fall} ({judge})" if judge else "it now fails its code checks"
            falls.setdefault(int(rows[at]), []).append(how)


def _preferred(
    overlap: Overlap, judge: str, new: JudgeResults, old: JudgeResults, falls: dict[int, list[str]]
) -> Iterator[Change]:
    current, earlier = grades.preference_of(new), grades.preference_of(old)
    if not (current and earlier):
        return
    soft, hard = overlap.old_outcomes(earlier.values), overlap.old_outcomes(grades.hard_outcomes(earlier))
    hard_now = grades.hard_outcomes(current)
    for meeting in overlap.new.layout.meetings:
        now, then = meeting.for_first(current.values), meeting.for_first(soft)
        paired = grades.difference(now, then, overlap.new.layout.pair_cluster[meeting.rows])
        yield from _change(judge, meeting.models, WIN_RATE, now, then, paired)
        now, then = meeting.for_first(hard_now), meeting.for_first(hard)
        for at in np.flatnonzero(np.abs(now - then) > 0).tolist():
            side = int(now[at] > then[at])
            loser, winner = (int(rows[at]) for rows in (meeting.first, meeting.second)[:: -1 if side else 1])
            # Losing to a rival that improved is no regression.
            if not overlap.same_text(loser) or overlap.same_text(winner):
                was, is_now = (_OUTCOMES[abs(side - outcome[at])] for outcome in (then, now))
                falls.setdefault(loser, []).append(f"{was} to {is_now} against {meeting.models[1 - side]} ({judge})")


def _sentence(overlap: Overlap, changes: list[Change], worse: list[WorseTask]) -> str:
    start = f"Against {overlap.old.verdict.run}"
    if not changes:
        lacking = "no task" if not overlap.shared else "no model" if not overlap.models else "no judge's answers"
        return f"{start}, nothing can be compared: the two runs share {lacking}."
    count = len({one.task_id for one in worse})
    tally = f"{start}, {count:,} of {counted(overlap.shared, 'shared task')} got worse"
    # Among many figures, one would often move by chance.
    moved = [one for one in changes if one_of_many(one.paired.difference, len(changes), (-np.inf, np.inf)).excludes(0)]
    if not moved:
        return f"{tally}, and no overall figure has moved by more than chance would explain."
    # A model's own fall says more than a win rate, whose fall is also the rival's rise.
    most = min(
        moved,
        key=lambda one: (one.paired.difference.value > 0 and not one.rival, bool(one.rival), one.paired.p_value or 0),
    )
    gap = most.paired.difference
    figure = f"for {most.model}, {f'the win rate against {most.rival}' if most.rival else most.question}"
    judge = f" under {most.judge}" if most.judge else ""
    way = "fell" if gap.value < 0 else "rose"
    return f"{tally}; {figure} {way}{judge}, a paired change of {span(gap, most.paired.is_share)}."
