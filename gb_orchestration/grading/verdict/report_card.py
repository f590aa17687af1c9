"""How far a judge can be trusted: its leanings, and its record against people."""

from dataclasses import dataclass

import numpy as np

from gb_orchestration.grading.answers import Answers
from gb_orchestration.grading.results import JudgeResults
from gb_orchestration.grading.verdict.correction import PairLabels
from gb_orchestration.grading.verdict.figures import HumanCheck
from gb_orchestration.grading.verdict.grades import hard_outcomes, preference_of
from gb_orchestration.grading.verdict.layout import Layout, Rows
from gb_orchestration.stats import agreement, bias
from gb_orchestration.stats.agreement import Skill
from gb_orchestration.stats.intervals import Estimate

SIDES = ("A", "tie", "B")
# How far the first slot's share of verdicts lies from a half when it is worth saying, and when it is most of them.
SLOT_LEANING, SLOT_DECIDES = 0.02, 0.3


@dataclass(frozen=True)
class ReportCard:
    """`first_slot` is the share of verdicts for the response shown first, with ties as halves."""

    first_slot: Estimate | None = None
    order_agreement: Estimate | None = None
    longer_wins: Estimate | None = None
    human: HumanCheck | None = None
    correct_accuracy: Estimate | None = None
    #: What labels show of its answers to `correct`, where its verdict rests on those alone.
    correct_skill: Skill = Skill.UNKNOWN

    def leans(self, by: float = SLOT_LEANING) -> bool | None:
        """Whether the judge favours a slot. None where the order shown is unknown or never varied."""
        if self.first_slot is None:
            return None
        return self.first_slot.excludes(0.5) and abs(self.first_slot.value - 0.5) >= by

    @property
    def slot_habit(self) -> str:
        """Such as `picks the response shown first 97.0% of the time`."""
        assert self.first_slot
        share = self.first_slot.value
        return (
            f"picks the response shown {'first' if share > 0.5 else 'second'} {max(share, 1 - share):.1%} of the time"
        )

    @property
    def withheld(self) -> str | None:
        """Why the judge gets no verdict. Labels that show skill outweigh a slot habit that two orders cancel."""
        human = self.human
        skill, accuracy = (human.skill, human.accuracy) if human else (self.correct_skill, self.correct_accuracy)
        if accuracy and skill is Skill.CHANCE:
            record = f"it agrees with people on {accuracy.value:.1%} of {accuracy.n:,} random labels"
            return f"is no better than chance ({record})"
        if skill is not Skill.BETTER and self.leans(SLOT_DECIDES):
            return f"{self.slot_habit}, so its win rate reflects position bias and not the models"
        return None


def report_card(layout: Layout, judge: JudgeResults, people: PairLabels) -> ReportCard:
    """One judge's card."""
    correct_accuracy, correct_skill = _on_correctness(layout, judge, people)
    if (preference := preference_of(judge)) is None or not preference.answered.any():
        return ReportCard(correct_accuracy=correct_accuracy, correct_skill=correct_skill)
    rows = np.flatnonzero(preference.answered)
    clusters, lengths = layout.pair_cluster[rows], (layout.length[side[rows]] for side in (layout.a, layout.b))
    first_slot = order_agreement = None
    if orders := _by_order(preference, rows):
        first_slot = bias.first_slot_in_both_orders(*orders, clusters)
        order_agreement = agreement.agreement_rate(*orders, clusters)
    elif preference.a_first is not None:
        first_slot = bias.first_slot_rate(hard_outcomes(preference)[rows], preference.a_first[rows], clusters)
    longer_wins = bias.longer_win_rate(preference.values[rows], next(lengths), next(lengths), clusters)
    human = _human_check(layout, preference, people)
    correct_skill = correct_skill if judge.plan.by_entailment else Skill.UNKNOWN
    return ReportCard(first_slot, order_agreement, longer_wins, human, correct_accuracy, correct_skill)


def _by_order(preference: Answers, rows: Rows) -> tuple[np.ndarray, np.ndarray] | None:
    """A's outcomes when it was shown first, and when it was shown second."""
    if preference.orders is None or preference.a_first is None:
        return None
    asked, swapped = (hard_outcomes(order)[rows] for order in preference.orders)
    return np.where(preference.a_first[rows], asked, swapped), np.where(preference.a_first[rows], swapped, asked)


def _human_check(layout: Layout, preference: Answers, people: PairLabels) -> HumanCheck | None:
    truth_of = people.labels.truth
    drawn = np.array(
        [row for row in np.flatnonzero(~np.isnan(people.random_win)).tolist() if row in truth_of], dtype=np.intp
    )
    if not (rows := drawn[preference.answered[drawn]]).size:
        return None
    truth, said, clusters = (
        [truth_of[row] for row in rows.tolist()],
        preference.verdicts[rows],
        layout.pair_cluster[rows],
    )
    shares = dict(zip(preference.question.labels, preference.shares[rows].T, strict=True))
    # A workflow may have other words for neither side, or none.
    said = np.where(np.isin(said, ("A", "B")), said, "tie")
    stated = np.column_stack([shares["A"], np.clip(1 - shares["A"] - shares["B"], 0, 1), shares["B"]])
    by_order = None
    if orders := _by_order(preference, rows):
        with_a_first, with_b_first = (float(np.mean(order == people.random_win[rows])) for order in orders)
        by_order = with_a_first, with_b_first
    return HumanCheck(
        n=len(rows),
        unanswered=len(drawn) - len(rows),
        population=int((people.stratum >= 0).sum()),
        accuracy=agreement.agreement_rate(truth, said, clusters),
        accuracy_by_order=by_order,
        mean_order_accuracy=sum(by_order) / 2 if by_order else None,
        kappa=agreement.cohen_kappa(truth, said, clusters),
        brier=agreement.brier_score(stated, truth, SIDES, clusters),
        skill=agreement.skill_against_chance(said, truth, clusters),
        confusion=agreement.confusion(truth, said, SIDES),
        calibration=agreement.calibration_bins(
            stated[said[:, None] == np.array(SIDES)], said == np.array(truth), clusters
        ),
    )


def _on_correctness(layout: Layout, judge: JudgeResults, people: PairLabels) -> tuple[Estimate | None, Skill]:
    """Agreement with people on `correct`: over the random pairs' responses, or over all if every one is labelled."""
    if not (judge.plan.correctness and (labelled := people.labels.correct)):
        return None, Skill.UNKNOWN
    correct, drawn = judge.answers[judge.plan.correctness[1]], ~np.isnan(people.random_win)
    rows = np.flatnonzero(correct.answered)
    if not all(row in labelled for row in rows.tolist()):
        rows = np.intersect1d(rows, np.concatenate([layout.a[drawn], layout.b[drawn]]))
        rows = np.intersect1d(rows, list(labelled))
    truth = [labelled[row] for row in rows.tolist()]
    said, clusters = correct.values[rows] > 0.5, layout.response_cluster[rows]
    return agreement.agreement_rate(truth, said, clusters), agreement.skill_against_chance(said, truth, clusters)
