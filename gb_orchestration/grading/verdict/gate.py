"""The gate: a candidate passes only on evidence that it is not worse than the baseline by more than a margin."""

from dataclasses import dataclass

from gb_orchestration.errors import GbError
from gb_orchestration.files.values import excerpt
from gb_orchestration.grading.verdict.correction import doubt
from gb_orchestration.grading.verdict.figures import JudgeVerdict, Verdict
from gb_orchestration.grading.verdict.sentences import counted, seen_from, span
from gb_orchestration.stats.intervals import Estimate

MIN_PROMPTS = 10


@dataclass(frozen=True)
class Rule:
    """What a candidate must show."""

    candidate: str
    baseline: str
    judge: str | None
    margin: float
    min_coverage: float


@dataclass(frozen=True)
class JudgeGate:
    """The rule under one judge. `win_rate` is the candidate's, and `corrected` says whether people corrected it."""

    passed: bool
    reason: str
    win_rate: Estimate | None = None
    corrected: bool = False
    n: int = 0
    coverage: float = 0.0


@dataclass(frozen=True)
class Gate:
    """Without a judge in the rule, every judge of the run must pass."""

    passed: bool
    sentence: str
    rule: Rule
    judges: dict[str, JudgeGate]
    caveats: list[str]

    @property
    def reasons(self) -> list[str]:
        """Why each judge passes or fails."""
        return [f"{name} {'passes' if one.passed else 'fails'}: {one.reason}." for name, one in self.judges.items()]


def apply_gate(verdict: Verdict, rule: Rule) -> Gate:
    """The one rule behind `gb gate` and the asset check."""
    _check(verdict, rule)
    judges = [one for one in verdict.judges.values() if rule.judge in (None, one.name)]
    outcomes = {one.name: _under(one, rule) for one in judges}
    failing = [name for name, one in outcomes.items() if not one.passed]
    claim = f"{rule.candidate} is no worse than {rule.baseline}, within a margin of {rule.margin:g}"
    if not outcomes:
        sentence = f"Failed: run {verdict.run} has no judge yet."
    elif not failing:
        sentence = f"Passed: under {' and '.join(outcomes)}, the evidence shows that {claim}."
    else:
        choice = " Every judge must pass, unless --judge names one." * (len(failing) < len(outcomes))
        sentence = f"Failed: under {' and '.join(failing)}, the evidence does not show that {claim}.{choice}"
    caveats = verdict.notes + [caveat for one in judges for caveat in one.caveats]
    caveats += [f"People have not checked the judge {one.name}." for one in judges if not one.human]
    return Gate(bool(outcomes) and not failing, sentence, rule, outcomes, caveats)


def _check(verdict: Verdict, rule: Rule) -> None:
    for role, model in (("candidate", rule.candidate), ("baseline", rule.baseline)):
        if model not in verdict.models:
            known = ", ".join(map(excerpt, verdict.models))
            raise GbError(f"The {role} {excerpt(model)} is not in run {verdict.run}, whose models are {known}.")
    if rule.candidate == rule.baseline:
        raise GbError("The candidate and the baseline are the same model. Name two.")
    if rule.judge is not None and rule.judge not in verdict.judges:
        known = ", ".join(verdict.judges) or "none yet"
        raise GbError(f"Run {verdict.run} has no judge {excerpt(rule.judge)}. Its judges are: {known}.")
    if not 0 <= rule.margin <= 0.5:
        raise GbError(f"{rule.margin} cannot be the margin. Give a share from 0 to 0.5, such as 0.05 for 5 points.")
    if not 0 <= rule.min_coverage <= 1:
        raise GbError(f"{rule.min_coverage} cannot be the least coverage. Give a share from 0 to 1, such as 0.95.")


def _under(judge: JudgeVerdict, rule: Rule) -> JudgeGate:
    matchup = next((one for one in judge.pairs if {*one.models} == {rule.candidate, rule.baseline}), None)
    if matchup is None or matchup.win_rate is None:
        return JudgeGate(False, "no verdict: it has not compared these two models on any task")
    rate = seen_from(rule.candidate, matchup, matchup.corrected.win_rate if matchup.corrected else matchup.win_rate)
    floor, kind = 0.5 - rule.margin, "human-corrected win rate" if matchup.corrected else "win rate"
    figure = f"the candidate's {kind} is {span(rate)}"
    faults = []
    if judge.withheld:
        faults.append(f"no verdict: it {judge.withheld}")
    if rate.clusters < MIN_PROMPTS:
        faults.append(
            f"too little evidence: {counted(rate.clusters, 'distinct prompt')}, and a gate needs {MIN_PROMPTS}"
        )
    if matchup.coverage < rule.min_coverage:
        scored = f"{matchup.n:,} of {matchup.counts.total:,} tasks; {matchup.counts.gaps}"
        faults.append(f"coverage is {matchup.coverage:.1%} ({scored}), below {rule.min_coverage:.1%}")
    if rate.low <= floor:
        faults.append(f"{figure}, and its lower bound is not above {floor:.1%}")
    elif doubted := doubt(matchup, rule.candidate, rate.low - floor):
        faults.append(
            f"{figure}, but {doubted}, which would take its lower bound under {floor:.1%}. The rate is not corrected, "
            f"since {matchup.why_not_corrected}: label what `gb queue` lists, from the top"
        )
    tasks = counted(matchup.corrected.n if matchup.corrected else matchup.n, "task")
    reason = "; ".join(faults) or f"{figure} on {tasks}, and its lower bound is above {floor:.1%}"
    return JudgeGate(not faults, reason, rate, matchup.corrected is not None, matchup.n, matchup.coverage)
