"""Each pair of models under one judge: the win rate, its correction by people, and what follows from it."""

import numpy as np

from gb_orchestration.grading.answers import Answers, Status
from gb_orchestration.grading.results import JudgeResults
from gb_orchestration.grading.verdict import grades
from gb_orchestration.grading.verdict.correction import PairLabels, corrected_rate, label_gaps
from gb_orchestration.grading.verdict.figures import Counts, Finding, Grade, Matchup
from gb_orchestration.grading.verdict.layout import Layout, Meeting, Rows
from gb_orchestration.grading.workflow import picks_a_side
from gb_orchestration.stats.bias import length_controlled_win_rate
from gb_orchestration.stats.combining import one_of_many
from gb_orchestration.stats.intervals import Estimate, mean_interval, tasks_to_settle
from gb_orchestration.stats.ratings import Rating, bradley_terry


def matchups(layout: Layout, judge: JudgeResults, people: PairLabels, trusted: bool) -> list[Matchup]:
    """A matchup for each pair of models that met. A judge that is not `trusted` finds nothing."""
    preference, nothing = grades.preference_of(judge), np.full(len(layout.a), np.nan)
    soft, hard = (preference.values, grades.hard_outcomes(preference)) if preference else (nothing, nothing)
    measures = grades.with_checks(layout, grades.measures(layout, judge))
    sided = {
        name: one
        for name, one in judge.answers.items()
        if one.on_pairs and one is not preference and picks_a_side(one.question) and grades.was_asked(one)
    }

    def matchup(meeting: Meeting) -> Matchup:
        outcomes, clusters = meeting.for_first(soft), layout.pair_cluster[meeting.rows]
        scored = ~np.isnan(outcomes)
        win_rate = mean_interval(outcomes[scored], clusters[scored])
        corrected, why_not = corrected_rate(layout, meeting, outcomes, _asked(layout, judge, meeting), people)
        best = corrected.win_rate if corrected else win_rate
        decided_by = one_of_many(best, len(layout.meetings)) if best and trusted else None
        counts, verdicts = _counts(layout, judge, meeting, preference), meeting.for_first(hard)
        lengths = layout.length[meeting.first[scored]], layout.length[meeting.second[scored]]
        differences = {
            name: grades.difference(one.values[meeting.first], one.values[meeting.second], clusters, one.bounds)
            for name, one in measures.items()
        }
        return Matchup(
            meeting.models,
            counts.scored,
            win_rate,
            corrected,
            why_not,
            decided_by,
            _finding(decided_by),
            tasks_to_settle(decided_by) if decided_by else None,
            counts,
            coverage=counts.scored / max(counts.total, 1),
            wins=int((verdicts == 1).sum()),
            ties=int((verdicts == 0.5).sum()),
            losses=int((verdicts == 0).sum()),
            length_controlled=length_controlled_win_rate(outcomes[scored], *lengths, clusters[scored]),
            label_gaps=label_gaps(layout, meeting, outcomes, people),
            differences={name: one for name, one in differences.items() if one},
            other_questions={name: _picked(layout, judge, meeting, one) for name, one in sided.items()},
        )

    return [matchup(meeting) for meeting in layout.meetings]


def ratings(layout: Layout, judge: JudgeResults) -> tuple[tuple[Rating, ...], ...] | None:
    """Bradley-Terry ratings, in groups that comparisons link, for a run with more than two models."""
    preference, models = grades.preference_of(judge), np.array(layout.snapshot.models, dtype=object)
    if preference is None or len(models) <= 2 or not (rows := np.flatnonzero(preference.answered)).size:
        return None
    first, second = (models[layout.model[side[rows]]].tolist() for side in (layout.a, layout.b))
    rated = bradley_terry(first, second, preference.values[rows], layout.pair_cluster[rows])
    return rated.groups if rated else None


def _asked(layout: Layout, judge: JudgeResults, meeting: Meeting) -> Rows:
    return np.flatnonzero(layout.comparable[meeting.rows] & grades.within_limit(judge, layout.pair_task[meeting.rows]))


def _counts(layout: Layout, judge: JudgeResults, meeting: Meeting, answers: Answers | None) -> Counts:
    rows = meeting.rows[_asked(layout, judge, meeting)]
    unpaired = int(grades.within_limit(judge, meeting.tasks).sum()) - len(np.unique(layout.pair_task[rows]))
    return grades.count(answers.status[rows] if answers else np.full(len(rows), Status.NOT_ASKED), unpaired)


def _picked(layout: Layout, judge: JudgeResults, meeting: Meeting, answers: Answers) -> Grade:
    scored = answers.answered[meeting.rows]
    rate = mean_interval(meeting.for_first(answers.values)[scored], layout.pair_cluster[meeting.rows][scored])
    return Grade(True, _counts(layout, judge, meeting, answers), rate)


def _finding(rate: Estimate | None) -> Finding:
    if rate is None:
        return Finding.NONE
    if not rate.excludes(0.5):
        return Finding.UNSETTLED
    return Finding.BETTER if rate.value > 0.5 else Finding.WORSE
