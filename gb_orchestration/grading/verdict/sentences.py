"""The one sentence of a verdict."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from gb_orchestration.grading.verdict.correction import doubt
from gb_orchestration.grading.verdict.defaults import MIN_COVERAGE
from gb_orchestration.grading.verdict.figures import CHECKS, Finding, JudgeVerdict, Matchup
from gb_orchestration.stats.agreement import Skill
from gb_orchestration.stats.intervals import Estimate

_RELATIONS = {
    Finding.BETTER: "is better than",
    Finding.WORSE: "is worse than",
    Finding.UNSETTLED: "is not yet distinguishable from",
}
_OPPOSITES = {Finding.BETTER: Finding.WORSE, Finding.WORSE: Finding.BETTER}


def counted(count: int, noun: str) -> str:
    """Such as `1,200 tasks`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def span(estimate: Estimate, is_share: bool = True) -> str:
    """Such as `61.0% (95% interval 58.2% to 63.8%)`."""
    value, low, high = (
        f"{one:{'.1%' if is_share else '.2f'}}" for one in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value} (95% interval {low} to {high})"


def seen_from(model: str, matchup: Matchup, rate: Estimate) -> Estimate:
    """A matchup's rate from the side of either of its models."""
    if model == matchup.models[0]:
        return rate
    return Estimate(1 - rate.value, 1 - rate.high, 1 - rate.low, rate.se, rate.n, rate.clusters)


def judge_sentence(judge: JudgeVerdict, labelled: int) -> str:
    """What one judge finds, how sure that is, and whether people have checked the judge."""
    if judge.withheld:
        return f"No verdict: the judge {judge.name} {judge.withheld}."
    decided = [one for one in judge.pairs if one.decided_by]
    if not decided:
        finding = _without_preference(judge)
    elif len(judge.pairs) == 1:
        finding = _duel(judge.name, decided[0], decided[0].models[0])
    else:
        finding = _contest(judge, decided)
    return f"{finding}; {_checked(judge, labelled)}."


def short_headline(judge: JudgeVerdict) -> str:
    """The sentence without what lists of runs have no room for."""
    return judge.sentence.replace(f" according to the judge {judge.name}", "").replace("95% interval ", "")


def lead_judge(judges: Iterable[JudgeVerdict]) -> JudgeVerdict | None:
    """The judge with the best standing, and the oldest of equals. What it finds plays no part."""
    judges = list(judges)
    scored = {judge.name: sum(one.n for one in judge.pairs) for judge in judges}

    def standing(judge: JudgeVerdict) -> tuple[bool, ...]:
        return (
            not judge.withheld,
            any(one.decided_by for one in judge.pairs),
            scored[judge.name] >= MIN_COVERAGE * max(scored.values()),
            judge.human is not None and judge.human.skill is Skill.BETTER,
            any(grade.counts.scored for grades in judge.models.values() for grade in grades.values())
            or scored[judge.name] > 0,
            "derived" not in judge.methods,
        )

    return max(judges, key=standing, default=None)


def run_sentence(lead: JudgeVerdict, judges: Mapping[str, JudgeVerdict]) -> tuple[str, bool]:
    """The lead judge's sentence with the others' dissent, and whether there is any."""
    dissent, agreeing, opposed = [], [], False
    for judge in judges.values():
        both = [two for two in zip(lead.pairs, judge.pairs, strict=True) if two[0].decided_by and two[1].decided_by]
        if differing := [theirs for ours, theirs in both if ours.finding != theirs.finding]:
            opposite = [theirs for ours, theirs in both if _OPPOSITES.get(ours.finding) is theirs.finding]
            named, opposed = (opposite or differing)[0], opposed or bool(opposite)
            first, second = named.models
            more = f" (and differs on {counted(len(differing) - 1, 'more pair')})" * (len(differing) > 1)
            dissent.append(f"{judge.name} finds that {first} {_RELATIONS[named.finding]} {second}{more}")
        elif both and judge is not lead:
            agreeing.append(judge.name)
    if opposed:
        return f"The judges disagree: {', '.join(dissent)}, while {_lowered(lead.sentence)}", True
    if dissent:
        return f"{lead.sentence[:-1]}; the judges disagree, as {', and '.join(dissent)}.", True
    if agreeing:
        return f"{lead.sentence[:-1]}; {' and '.join(agreeing)} find{'s' * (len(agreeing) == 1)} the same.", False
    return lead.sentence, False


def _lowered(sentence: str) -> str:
    return f"of {sentence[3:]}" if sentence.startswith("Of ") else sentence


def _finding_for(model: str, matchup: Matchup) -> Finding:
    return matchup.finding if model == matchup.models[0] else _OPPOSITES.get(matchup.finding, matchup.finding)


def _other(model: str, matchup: Matchup) -> str:
    return matchup.models[model == matchup.models[0]]


def _duel(judge: str, matchup: Matchup, model: str) -> str:
    relation = f"{_RELATIONS[_finding_for(model, matchup)]} {_other(model, matchup)}"
    return f"{model} {relation} according to the judge {judge}: its {_evidence(matchup, model)}"


def _contest(judge: JudgeVerdict, decided: list[Matchup]) -> str:
    """The model with the best record, against the rival that it is least sure to beat."""
    leader = _leader(judge, decided)
    met = [one for one in decided if leader in one.models]
    closest = min(met, key=lambda one: seen_from(leader, one, one.decided_by).low if one.decided_by else 0)
    finding, rival = _finding_for(leader, closest), _other(leader, closest)
    if finding is not Finding.BETTER:
        standing = f"has the best record but {_RELATIONS[finding]} {rival}"
    elif len(met) == len(judge.models) - 1:
        standing = "is better than every other"
    else:
        standing = f"is better than the {len(met)} that it was compared with"
    evidence = _evidence(closest, leader, f", allowing for {len(judge.pairs)} comparisons,")
    against = f"against {rival}{', its closest rival,' * (finding is Finding.BETTER)}"
    finds = f"{leader} {standing} according to the judge {judge.name}"
    return f"Of {len(judge.models)} models, {finds}: {against} its {evidence}"


def _leader(judge: JudgeVerdict, decided: list[Matchup]) -> str:
    """Most findings of better less those of worse. Then the rating or, since it ignores labels, the corrected rates."""
    points, margins = Counter[str](), defaultdict[str, float](float)
    for one in decided:
        assert one.decided_by
        for model in one.models:
            points[model] += {Finding.BETTER: 1, Finding.WORSE: -1}.get(_finding_for(model, one), 0)
            margins[model] += seen_from(model, one, one.decided_by).value - 0.5
    if not any(one.corrected for one in decided):
        margins.update((rating.model, rating.value) for group in judge.ratings or () for rating in group)
    return max(points, key=lambda model: (points[model], margins[model]))


def _evidence(matchup: Matchup, model: str, adjusted: str = "") -> str:
    assert matchup.decided_by
    total, n = matchup.counts.total, matchup.corrected.n if matchup.corrected else matchup.n
    tasks = counted(total, "task")
    if n < total:
        tasks = f"{'only ' * (n < MIN_COVERAGE * total)}{n:,} of {tasks}"
    kind = "human-corrected win rate" if matchup.corrected else "win rate"
    evidence = f"{kind}{adjusted} is {span(seen_from(model, matchup, matchup.decided_by))} on {tasks}"
    if matchup.finding is not Finding.UNSETTLED:
        doubted = _doubted_finding(matchup)
        return f"{evidence}, though {doubted}, which would undo that" if doubted else evidence
    if matchup.decided_by.se is None:
        return f"{evidence}, and one prompt cannot say how many more would settle it"
    if (more := matchup.more_to_settle) is None:
        return f"{evidence}, with no lead that more tasks would confirm"
    about = counted(round(more, 2 - len(str(more))), "more labelled task" if matchup.corrected else "more task")
    return f"{evidence}, and about {about} would settle it"


def _doubted_finding(matchup: Matchup) -> str | None:
    """How labels that do not correct the rate could undo a finding of better or worse."""
    if not matchup.decided_by or matchup.finding is Finding.UNSETTLED:
        return None
    winner = matchup.models[matchup.finding is Finding.WORSE]
    return doubt(matchup, winner, seen_from(winner, matchup, matchup.decided_by).low - 0.5)


def _without_preference(judge: JudgeVerdict) -> str:
    name = judge.name
    if len(judge.pairs) == 1:
        (first, second), found = judge.pairs[0].models, judge.pairs[0].differences
        for question in (one for one in found if one != CHECKS):
            gap, is_share = found[question].difference, found[question].is_share
            relation = (
                "higher than" if gap.low > 0 else "lower than" if gap.high < 0 else "not yet distinguishable from"
            )
            return (
                f"On {question}, {first} is {relation} {second} according to the judge {name}, which gave no "
                f"preference: the paired difference is {span(gap, is_share)} on {counted(gap.n, 'task')}"
            )
    graded = [(model, question, one) for model, its in judge.models.items() for question, one in its.items()]
    for model, question, one in graded if len(judge.models) == 1 else ():
        if one.mean:
            return (
                f"With no other model to compare, {model} scores {span(one.mean, one.is_share)} on {question} "
                f"according to the judge {name}, over {one.counts.scored:,} of {counted(one.counts.total, 'response')}"
            )
    if not judge.pairs:
        return f"No verdict from the judge {name}: no task has responses from two models"
    return f"No verdict: the judge {name} has not said of any task which response is better"


def _checked(judge: JudgeVerdict, labelled: int) -> str:
    if judge.human and judge.human.accuracy:
        labels = counted(judge.human.n, "random label")
        record = f"the judge agrees with people on {judge.human.accuracy.value:.1%} of {labels}"
        return record + ", too few to show that it beats chance" * (judge.human.skill is Skill.UNKNOWN)
    if judge.correct_accuracy and not any(one.n for one in judge.pairs):
        accuracy = judge.correct_accuracy
        return f"the judge agrees with people on {accuracy.value:.1%} of {counted(accuracy.n, 'labelled response')}"
    if labelled:
        return (
            f"people have not checked the judge, for want of a random sample among their {counted(labelled, 'label')}"
        )
    return "people have not checked the judge"
