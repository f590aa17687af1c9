"""What must be said beside a figure."""

from collections.abc import Iterator, Sequence

import numpy as np

from gb_orchestration.grading.answers import Status
from gb_orchestration.grading.generation import Contestant
from gb_orchestration.grading.labels import HumanLabels
from gb_orchestration.grading.results import JudgeResults, mixtures
from gb_orchestration.grading.run import GradingRun
from gb_orchestration.grading.verdict.defaults import MIN_COVERAGE
from gb_orchestration.grading.verdict.figures import CHECKS, Finding, JudgeVerdict, Matchup
from gb_orchestration.grading.verdict.grades import hard_outcomes, preference_of
from gb_orchestration.grading.verdict.layout import Layout
from gb_orchestration.grading.verdict.report_card import ReportCard
from gb_orchestration.grading.verdict.sentences import counted, span

PAIRS_NAMED = 3
MOSTLY_TIES = 0.9
UNEVEN_SAMPLING = 2


def run_notes(run: GradingRun, layout: Layout, labels: HumanLabels, generation: Sequence[Contestant]) -> Iterator[str]:
    """What is true of the run under any judge."""
    yield from run.manifest["notes"]
    for one in generation:
        if lost := ", ".join(
            f"{count:,} {name}" for name, count in one.counts.items() if count and name != "generated"
        ):
            yield f"Some responses of {one.model} are missing ({lost}). They are not graded, and count as unpaired."
    tasks, prompts = len(run.snapshot.tasks), int(layout.response_cluster.max()) + 1
    if prompts < tasks:
        yield f"The {tasks:,} tasks have {counted(prompts, 'distinct prompt')}. Intervals count each prompt once."
    if 0 < (sampled := sum(len(one.population) for one in labels.samples)) < (pairs := int(layout.comparable.sum())):
        yield f"The random labels were drawn from {sampled:,} of the {pairs:,} pairs, and check a judge only on those."
    rates = [len(one.rows) / len(one.population) for one in labels.samples]
    if rates and max(rates) > UNEVEN_SAMPLING * min(rates):
        yield (
            f"The random labels cover {max(rates):.0%} of one part of the run and {min(rates):.1%} of another. "
            "Corrected rates weigh each part by its size, but accuracy and kappa lean to the first."
        )
    if mirrored := int((layout.comparable & (layout.model[layout.a] == layout.model[layout.b])).sum()):
        yield f"Win rates leave out {counted(mirrored, 'pair')} with the same model on both sides."


def judge_caveats(
    layout: Layout, judge: JudgeResults, verdict: JudgeVerdict, card: ReportCard, generation: Sequence[Contestant]
) -> Iterator[str]:
    """What weakens one judge's figures. Each sentence names the judge."""
    name, tasks = verdict.name, len(layout.snapshot.tasks)
    if verdict.withheld:
        yield f"{name} gets no verdict, so do not rely on its figures: it {verdict.withheld}."
    if card.leans():
        yield f"{name} has a position bias: it {card.slot_habit}. {_position_mend(card)}"
    if verdict.limit and verdict.limit < tasks:
        yield f"{name} was asked about only the first {verdict.limit:,} of {tasks:,} tasks, which are no random sample."
    yield from _unanswered(name, judge)
    yield from (f"Under {name}, {sentence}" for sentence in mixtures(judge.answers))
    if rival := _contestant(judge, layout.snapshot.models, generation):
        yield f"The judge {name} is also a contestant, as {rival}, and judges tend to favour their own responses."
    if "derived" in verdict.methods:
        yield f"{name} does not compare responses: its preference is derived from correctness and the code checks."
    if verdict.model is None and card.first_slot is None and any(one.n for one in verdict.pairs):
        yield f"{name} was imported with one order, so any position bias is unmeasured and is inside its win rate."
    yield from _against_checks(layout, judge, name)
    about_pairs = [sentence for one in verdict.pairs if one.decided_by for sentence in _about_pair(verdict, one)]
    yield from about_pairs[:PAIRS_NAMED]
    if len(about_pairs) > PAIRS_NAMED:
        yield f"{name} has {counted(len(about_pairs) - PAIRS_NAMED, 'more remark')} like these: see its win rates."
    if verdict.human and (raw := [one for one in verdict.pairs if one.decided_by and not one.corrected]):
        more = f" Nor is it for {counted(len(raw) - 1, 'other pair')} of models." * (len(raw) > 1)
        pair = " and ".join(raw[0].models)
        yield f"The win rate under {name} is not corrected by people for {pair}: {raw[0].why_not_corrected}.{more}"
    if verdict.ratings and len(verdict.ratings) > 1:
        yield f"{name} rates {len(verdict.ratings)} groups of models that never met, whose ratings cannot be compared."


def _position_mend(card: ReportCard) -> str:
    if card.order_agreement:
        return f"Its verdict flips with the order on {1 - card.order_agreement.value:.1%} of pairs; both are averaged."
    return "A coin sets the order, so this pulls win rates towards 50%. --both-orders counts the flips."


def _unanswered(name: str, judge: JudgeResults) -> Iterator[str]:
    for status, verb in ((Status.FAILED, "failed"), (Status.PENDING, "has no answer"), (Status.ABSTAINED, "abstained")):
        found = {question: np.flatnonzero(one.status == status) for question, one in judge.answers.items()}
        if found := {question: rows for question, rows in found.items() if rows.size}:
            question, rows = next(iter(found.items()))
            reasons = judge.answers[question].reasons
            reason, lead_in = reasons.get(int(rows[0])), ". The first reason" * (len(set(reasons.values())) > 1)
            where = ", ".join(f"{question} ({len(rows):,})" for question, rows in found.items())
            because = f"{lead_in}: {reason[:200].rstrip('.')}" if reason else ""
            yield f"{name} {verb} on {where}, which its figures leave out{because}."


def _contestant(judge: JudgeResults, models: list[str], generation: Sequence[Contestant]) -> str | None:
    own = {judge.judging.judge.lower(), *([_bare(judge.plan.profile.model)] if judge.plan.profile else [])}
    written_by = {one.model: _bare(one.profile.model) for one in generation}
    return next((model for model in models if {_bare(model), written_by.get(model)} & own), None)


def _bare(model: str) -> str:
    return model.rpartition("/")[2].lower()


def _against_checks(layout: Layout, judge: JudgeResults, name: str) -> Iterator[str]:
    if preference := preference_of(judge):
        gap = layout.checks[layout.a] - layout.checks[layout.b]
        deciding = preference.answered & (np.abs(gap) == 1)
        if wrong := int((deciding & ((hard_outcomes(preference) - 0.5) * gap < 0)).sum()):
            yield (
                f"{name} prefers the response that fails its code checks in {wrong:,} of the "
                f"{counted(int(deciding.sum()), 'pair')} where only one passes."
            )


def _about_pair(verdict: JudgeVerdict, one: Matchup) -> Iterator[str]:
    assert one.win_rate and one.decided_by
    (first, second), name = one.models, verdict.name
    lead, decisive = one.decided_by.value - 0.5, one.finding is not Finding.UNSETTLED
    if one.coverage < MIN_COVERAGE:
        yield f"{name} compared {first} and {second} on only {one.coverage:.1%} of their tasks ({one.counts.gaps})."
    if (checks := one.differences.get(CHECKS)) and checks.difference.excludes(0):
        ahead = checks.difference.value
        if ahead * lead <= 0 or not decisive:
            yield f"Code checks favour {one.models[ahead < 0]} by {abs(ahead) * 100:.1f} points, and {name} does not."
    if one.corrected and not one.corrected.win_rate.low <= one.win_rate.value <= one.corrected.win_rate.high:
        kind_to = one.models[one.win_rate.value < one.corrected.win_rate.value]
        alone = f"alone, it gives {first} {one.win_rate.value:.1%} against {second}"
        yield f"{name} is kinder to {kind_to} than people are: {alone}."
    controlled, longer = one.length_controlled, verdict.longer_wins
    by_length = controlled and not (controlled.excludes(0.5) and (controlled.value - 0.5) * lead > 0)
    if controlled and by_length and decisive and not one.corrected and longer and longer.low > 0.5:
        yield f"Length may explain what {name} finds: at equal length {first} wins {span(controlled)} against {second}."
    if one.ties >= MOSTLY_TIES * one.n:
        yield f"{name} calls {one.ties:,} of {one.n:,} pairs of {first} and {second} a tie, which counts as 50%."
