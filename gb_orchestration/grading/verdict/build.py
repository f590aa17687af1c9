"""Putting a run's verdict together."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gb_orchestration.grading.generation import Contestant, contestants
from gb_orchestration.grading.judges import changes_from_parent
from gb_orchestration.grading.labels import HumanLabels, human_labels
from gb_orchestration.grading.results import JudgeResults, Results, load_results
from gb_orchestration.grading.verdict import between, caveats, grades, sentences
from gb_orchestration.grading.verdict.correction import PairLabels
from gb_orchestration.grading.verdict.figures import JudgeVerdict, Verdict
from gb_orchestration.grading.verdict.layout import Layout
from gb_orchestration.grading.verdict.matchups import matchups, ratings
from gb_orchestration.grading.verdict.report_card import report_card
from gb_orchestration.grading.verdict.version import inputs_version
from gb_orchestration.grading.workflow import picks_a_side
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import list_judgings
from gb_orchestration.store.verdicts import HEADLINE_INPUTS, set_headline


@dataclass(frozen=True)
class Review:
    """A verdict, with what it was worked out from. `version` is None while a judge is at work."""

    verdict: Verdict
    results: Results
    layout: Layout
    labels: HumanLabels
    version: str | None


def review_run(database: Database, name: str) -> Review:
    """A run's verdict, complete or not. It is worked out again only when a judge or a label has changed."""
    version = inputs_version(database, name)
    return _remembered(database, name, version) if version else _review(database, name, None)


def record_headlines(database: Database, review: Review) -> None:
    """Keep each judge's sentence for lists of runs."""
    for name, judge in review.verdict.judges.items():
        set_headline(database, review.results.judges[name].judging, sentences.short_headline(judge), review.version)


def refresh_headlines(database: Database) -> None:
    """Record again the headlines of every run that has gained a judge or labels, which carry over between runs."""
    recorded: dict[str, set[str | None]] = {}
    for judging in list_judgings(database, "grading"):
        recorded.setdefault(judging.run, set()).add(judging.summary.get(HEADLINE_INPUTS))
    for name, versions in recorded.items():
        if (version := inputs_version(database, name)) and versions != {version}:
            record_headlines(database, review_run(database, name))


def _review(database: Database, name: str, version: str | None) -> Review:
    results = load_results(database, name)
    run, layout = results.run, Layout(results.run.snapshot)
    labels, generation = human_labels(database, run), contestants(database, name)
    people = PairLabels(labels, len(layout.a))
    judges = {key: _judge(database, layout, one, people, generation) for key, one in results.judges.items()}
    lead = sentences.lead_judge(judges.values())
    nobody = f"No verdict: run {name} has no judge yet. Add one with `gb replay {name} --judge NAME`."
    sentence, disagree = sentences.run_sentence(lead, judges) if lead else (nobody, False)
    verdict = Verdict(
        run=name,
        sentence=sentence,
        lead=lead.name if lead else None,
        judges_disagree=disagree,
        notes=list(caveats.run_notes(run, layout, labels, generation)),
        tasks=len(run.snapshot.tasks),
        models=run.snapshot.models,
        snapshot=run.manifest["snapshot"],
        workflow_version=run.manifest["workflow_version"],
        judges=judges,
        checks=grades.check_grades(layout),
        labelled=len(labels.win),
        randomly_labelled=sum(len(sample.rows) for sample in labels.samples),
        split_labels=labels.split,
        labellers=list(between.labeller_agreement(layout, labels)),
        agreement=list(between.judge_agreement(layout, results.judges)),
        generation=generation,
    )
    return Review(verdict, results, layout, labels, version)


_remembered = functools.lru_cache(maxsize=2)(_review)


def _judge(
    database: Database, layout: Layout, judge: JudgeResults, people: PairLabels, generation: Sequence[Contestant]
) -> JudgeVerdict:
    card, profile, parent = report_card(layout, judge, people), judge.plan.profile, judge.judging.manifest.get("parent")
    in_scope = grades.within_limit(judge, layout.pair_task)
    pairs, unpaired = np.flatnonzero(in_scope & layout.comparable), int((in_scope & ~layout.comparable).sum())

    def distinct(column: str) -> list[str]:
        found = set().union(*(getattr(one, column)[one.answered].tolist() for one in judge.answers.values()))
        return sorted(found - {None})

    verdict = JudgeVerdict(
        name=judge.judging.judge,
        sentence="",
        caveats=[],
        withheld=card.withheld,
        complete=judge.complete,
        limit=judge.plan.scope.limit,
        cost_usd=judge.cost_usd if profile else None,
        spent_usd=judge.spent_usd,
        model=profile.model if profile else None,
        model_versions=distinct("model_version"),
        methods=distinct("method"),
        parent=parent["judge"] if parent else None,
        changes_from_parent=changes_from_parent(database, judge.judging),
        pairs=matchups(layout, judge, people, trusted=not card.withheld),
        models=grades.model_grades(layout, judge),
        pair_questions={
            name: grades.grade(one, pairs, layout.pair_cluster, unpaired)
            for name, one in judge.answers.items()
            if one.on_pairs and not picks_a_side(one.question) and grades.was_asked(one)
        },
        ratings=ratings(layout, judge),
        first_slot=card.first_slot,
        position_bias=card.leans(),
        order_agreement=card.order_agreement,
        longer_wins=card.longer_wins,
        human=card.human,
        correct_accuracy=card.correct_accuracy,
    )
    return replace(
        verdict,
        sentence=sentences.judge_sentence(verdict, len(people.labels.win)),
        caveats=list(caveats.judge_caveats(layout, judge, verdict, card, generation)),
    )
