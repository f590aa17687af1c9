"""Each pair of models under one judge: the win rate, its correction by people, and what follows from it."""

import numpy as np

from gb_orchestration.grading.answers import Answers, Floats, Status
from gb_orchestration.grading.labels import LABELS_NEEDED, HumanLabels
from gb_orchestration.grading.results import JudgeResults
from gb_orchestration.grading.verdict import grades
from gb_orchestration.grading.verdict.figures import Corrected, Counts, Finding, Grade, Matchup
from gb_orchestration.grading.verdict.layout import Layout, Meeting, Rows
from gb_orchestration.grading.workflow import picks_a_side
from gb_orchestration.stats.bias import length_controlled_win_rate
from gb_orchestration.stats.combining import one_of_many, stratified
from gb_orchestration.stats.intervals import Estimate, mean_interval, tasks_to_settle
from gb_orchestration.stats.ppi import corrected_mean
from gb_orchestration.stats.ratings import Rating, bradley_terry


class RandomLabels:
    """The random samples by row of `snapshot.pairs`: each row's `stratum` or -1, and A's outcome `win` or NaN."""

    def __init__(self, labels: HumanLabels, size: int) -> None:
        self.labels = labels
        self.stratum, self.win = np.full(size, -1), np.full(size, np.nan)
        for number, sample in enumerate(labels.samples):
            self.stratum[sample.population] = number
            self.win[sample.rows] = [labels.win[row] for row in sample.rows]


def matchups(layout: Layout, judge: JudgeResults, random: RandomLabels, trusted: bool) -> list[Matchup]:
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
        human, strata = meeting.for_first(random.win)[scored], random.stratum[meeting.rows][scored]
        corrected, why_not = _corrected(outcomes[scored], human, strata, clusters[scored])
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


def _counts(layout: Layout, judge: JudgeResults, meeting: Meeting, answers: Answers | None) -> Counts:
    rows = meeting.rows[layout.comparable[meeting.rows] & grades.within_limit(judge, layout.pair_task[meeting.rows])]
    unpaired = int(grades.within_limit(judge, meeting.tasks).sum()) - len(np.unique(layout.pair_task[rows]))
    return grades.count(answers.status[rows] if answers else np.full(len(rows), Status.NOT_ASKED), unpaired)


def _picked(layout: Layout, judge: JudgeResults, meeting: Meeting, answers: Answers) -> Grade:
    scored = answers.answered[meeting.rows]
    rate = mean_interval(meeting.for_first(answers.values)[scored], layout.pair_cluster[meeting.rows][scored])
    return Grade(True, _counts(layout, judge, meeting, answers), rate)


def _corrected(judged: Floats, human: Floats, strata: Rows, clusters: Rows) -> tuple[Corrected | None, str | None]:
    """The corrected rate, or what it lacks."""
    labelled = ~np.isnan(human)
    if (labels := int(labelled.sum())) < LABELS_NEEDED:
        return None, f"it needs {LABELS_NEEDED} random labels on judged pairs of these two models, and has {labels}"
    sampled = np.unique(strata[labelled])
    if outside := int((~np.isin(strata, sampled)).sum()):
        return None, f"{outside:,} of the {len(judged):,} judged pairs had no chance to be drawn for a label"
    parts = [strata == stratum for stratum in sampled]
    rates = [
        corrected_mean(judged[part], np.flatnonzero(labelled[part]), human[part & labelled], clusters[part])
        for part in parts
    ]
    independent = sum(len(np.unique(clusters[part])) for part in parts) == len(np.unique(clusters))
    rate = stratified([one for one in rates if one], [int(part.sum()) for part in parts], independent)
    return Corrected(labels, rate), None


def _finding(rate: Estimate | None) -> Finding:
    if rate is None:
        return Finding.NONE
    if not rate.excludes(0.5):
        return Finding.UNSETTLED
    return Finding.BETTER if rate.value > 0.5 else Finding.WORSE
