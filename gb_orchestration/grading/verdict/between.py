"""Agreement between judges, and between labellers."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from gb_orchestration.grading.answers import Answers
from gb_orchestration.grading.labels import HumanLabels
from gb_orchestration.grading.results import JudgeResults
from gb_orchestration.grading.verdict.figures import Agreement, LabellerAgreement
from gb_orchestration.grading.verdict.layout import Layout, Rows
from gb_orchestration.models.questions import Question
from gb_orchestration.stats.agreement import agreement_rate, cohen_kappa, confusion


def judge_agreement(layout: Layout, judges: Mapping[str, JudgeResults]) -> Iterator[Agreement]:
    """Each two judges on each question that both answered, by their likeliest answers."""
    if len(judges) < 2:
        return
    codes = {
        name: {asked: verdict_codes(one) for asked, one in judge.answers.items()} for name, judge in judges.items()
    }
    for first, second in itertools.combinations(judges, 2):
        for name, answers in judges[first].answers.items():
            if not (both := answers.answered & judges[second].answers[name].answered).any():
                continue
            clusters = (layout.pair_cluster if answers.on_pairs else layout.response_cluster)[both]
            said, words = (codes[first][name][both], codes[second][name][both]), answer_words(answers.question)
            table = replace(confusion(*said, range(len(words))), classes=words)
            rate, kappa = agreement_rate(*said, clusters), cohen_kappa(*said, clusters)
            yield Agreement((first, second), name, len(clusters), rate, kappa, table)


def labeller_agreement(layout: Layout, labels: HumanLabels) -> Iterator[LabellerAgreement]:
    """Each two labellers on the pairs that both labelled."""
    for (first, ones), (second, others) in itertools.combinations(labels.by_labeller.items(), 2):
        if rows := sorted(ones.keys() & others.keys()):
            said, clusters = ([ones[row] for row in rows], [others[row] for row in rows]), layout.pair_cluster[rows]
            rate, kappa = agreement_rate(*said, clusters), cohen_kappa(*said, clusters)
            yield LabellerAgreement((first, second), len(rows), rate, kappa)


def answer_words(question: Question) -> tuple[str, ...]:
    """A question's answers as a reader knows them. Levels count from 1."""
    if question.type == "score":
        return tuple(str(level) for level in range(1, len(question.labels) + 1))
    return ("no", "yes") if question.type == "noul" else question.labels


def verdict_codes(answers: Answers) -> Rows:
    """The position of each row's likeliest answer among the question's labels, or -1."""
    positions = {label: position for position, label in enumerate(answers.question.labels)} | {None: -1}
    return np.fromiter(map(positions.__getitem__, answers.verdicts.tolist()), np.intp)
