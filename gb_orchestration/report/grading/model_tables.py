"""The tables that say how the models did."""

from collections.abc import Sequence

from gb_orchestration.grading.verdict.against import Against
from gb_orchestration.grading.verdict.figures import CHECKS, Difference, Grade, JudgeVerdict, Matchup, Verdict
from gb_orchestration.grading.verdict.sentences import counted
from gb_orchestration.grading.verdict.slices import Slice
from gb_orchestration.models.progress import dollars
from gb_orchestration.report.grading.table import Table, table
from gb_orchestration.report.wording import MISSING, number, number_interval, percent, percent_interval
from gb_orchestration.stats.intervals import Estimate

OPTIONS_SHOWN = 2
EQUAL_LENGTH = "At equal length"


def all_of(verdict: Verdict) -> list[Table]:
    """Every table of the models' figures, the main ones first."""
    choices = [one for judge in verdict.judges.values() for one in options(judge)]
    tables = [win_rates(verdict), ratings(verdict), model_grades(verdict), code_checks(verdict), *choices]
    return [*tables, differences(verdict), other_questions(verdict), generation(verdict)]


def win_rates(verdict: Verdict) -> Table:
    """Each pair of models under each judge that compared them."""
    pairs = [(judge, one) for judge in verdict.judges.values() for one in judge.pairs if one.n]
    note = "The first model's mean of P(win) + P(tie)/2, with its 95% interval."
    if (comparisons := max((len(judge.pairs) for judge, _ in pairs), default=0)) > 1:
        note += f" Findings use wider intervals, which hold for all {comparisons} pairs at once."
    return table("Win rates", (_win_row(judge, one) for judge, one in pairs), note)


def model_grades(verdict: Verdict) -> Table:
    """Each model's grades under each judge."""
    rows = []
    for judge in verdict.judges.values():
        for model, grades in judge.models.items():
            if any(one.counts.scored for one in grades.values()):
                # The space keeps a question apart from a header of the same name.
                cells = {f"{question} ": _grade_cell(one) for question, one in grades.items()}
                rows.append({"Judge": judge.name, "Model": model} | cells)
    graded = [one for judge in verdict.judges.values() for its in judge.models.values() for one in its.values()]
    note = "A yes-or-no question shows the share judged yes"
    note += ", and a scale starts at 1." if any(one.levels and one.mean for one in graded) else "."
    note += " To have passed, a response must satisfy the judge and its code checks." * bool(verdict.checks)
    return table("Each model", rows, note)


def code_checks(verdict: Verdict) -> Table:
    """How many of each model's responses pass their code checks."""
    rows = (
        {
            "Model": model,
            "Pass": percent_interval(one.mean),
            "Checked": f"{one.counts.scored:,} of {one.counts.total:,}",
        }
        for model, one in verdict.checks.items()
    )
    return table("Code checks", rows)


def options(judge: JudgeVerdict) -> list[Table]:
    """For each choice, such as the failure mode, how often each option was the likeliest for each model."""
    shares: dict[str, dict[str, dict[str, str]]] = {}
    for model, grades in [*judge.models.items(), ("All pairs", judge.pair_questions)]:
        for question, grade in grades.items():
            for option, share in (grade.options or {}).items():
                cell = f"{percent_interval(share)}\n{round(share.value * share.n):,} of {share.n:,}"
                shares.setdefault(question, {}).setdefault(option, {"Answer ": option})[model] = cell
    return [table(f"{question}, by {judge.name}", rows.values()) for question, rows in shares.items()]


def differences(verdict: Verdict) -> Table:
    """The first model's grades less the second's, on the same tasks."""
    rows = {
        (question == CHECKS or judge.name, one.models, question): {
            "Judge": "code" if question == CHECKS else judge.name,
            "Models": " vs ".join(one.models),
            "Question": question,
            **_difference_cells("Difference", paired),
        }
        for judge in verdict.judges.values()
        for one in judge.pairs
        for question, paired in one.differences.items()
    }
    return table(
        "Paired differences", rows.values(), "The first model less the second, on tasks where both have a grade."
    )


def other_questions(verdict: Verdict) -> Table:
    """A workflow's own questions about pairs."""
    rows = []
    for judge in verdict.judges.values():
        found = [("All pairs", *one) for one in judge.pair_questions.items()]
        found += [
            ("{} is picked over {}".format(*one.models), *its)
            for one in judge.pairs
            for its in one.other_questions.items()
        ]
        rows += [
            {"Judge": judge.name, "Question": name, "Of": of, "Figure": _grade_cell(one)} for of, name, one in found
        ]
    return table("Other questions about pairs", rows)


def ratings(verdict: Verdict) -> Table:
    """Bradley-Terry ratings."""
    rows = (
        {
            "Judge": judge.name,
            "Group": str(position) if len(judge.ratings or ()) > 1 else MISSING,
            "Model": one.model,
            "Rating": f"{one.value:.0f}" + (f" ({one.low:.0f} to {one.high:.0f})" if one.se else ""),
            "Comparisons": f"{one.n:,}{', undefeated' * one.undefeated}{', winless' * one.winless}",
        }
        for judge in verdict.judges.values()
        if not judge.withheld
        for position, group in enumerate(judge.ratings or (), 1)
        for one in group
    )
    return table(
        "Ratings", rows, "Bradley-Terry, by the judge alone: the mean is 1000, and 400 points are odds of 10 to 1."
    )


def generation(verdict: Verdict) -> Table:
    """What each generated model's responses took."""
    rows = (
        {
            "Model": one.model,
            **{name.capitalize(): f"{count:,}" for name, count in one.counts.items()},
            "Tokens in": "unknown" if one.input_tokens is None else f"{one.input_tokens:,}",
            "Tokens out": "unknown" if one.output_tokens is None else f"{one.output_tokens:,}",
            "Cost": dollars(one.cost_usd),
            "Median latency": MISSING if one.median_seconds is None else f"{one.median_seconds:.2f} s",
        }
        for one in verdict.generation
    )
    return table("Writing the responses", rows)


def slices(found: Sequence[Slice]) -> list[Table]:
    """A table for each column and judge."""
    rows: dict[tuple[str, str], list[dict[str, str]]] = {}
    for one in found:
        cells = {" vs ".join(rate.models): _with_n(rate.win_rate, True) for rate in one.pairs}
        cells |= {
            f"{model}: {question}": _with_n(mean, question in one.shares)
            for model, means in one.models.items()
            for question, mean in means.items()
        }
        if cells:
            rows.setdefault((one.column, one.judge), []).append({"Value": one.value, "Tasks": f"{one.tasks:,}"} | cells)
    note = "By the judge alone. Among many slices, some differ by chance."
    return [table(f"By {column}, under {judge}", its, note) for (column, judge), its in rows.items()]


def changes(against: Against) -> Table:
    """Each figure's paired change since the old run."""
    rows = (
        {
            "Judge": one.judge or "code",
            "Model": f"{one.model} vs {one.rival}" if one.rival else one.model,
            "Figure": one.question,
            "Before": (percent if one.paired.is_share else number)(one.before),
            "After": (percent if one.paired.is_share else number)(one.after),
            **_difference_cells("Change", one.paired),
        }
        for one in against.changes
    )
    return table(f"Change since {against.run}", rows, "Paired, on the tasks that both runs graded.")


def worse(against: Against, most: int) -> Table:
    """The first of the tasks that got worse."""
    rows = (
        {
            "Task": one.task_id,
            "Model": one.model,
            "Response": "the same" if one.same_response else "changed",
            "What fell": "; ".join(one.falls),
        }
        for one in against.worse[:most]
    )
    more = f"The first {most} of {len(against.worse):,}. `gb report --json` has them all." * (len(against.worse) > most)
    return table("Tasks that got worse", rows, more)


def _win_row(judge: JudgeVerdict, one: Matchup) -> dict[str, str]:
    corrected = one.corrected
    return {
        "Judge": judge.name,
        "Models": " vs ".join(one.models),
        "Win rate": f"{percent_interval(one.win_rate)}\n{one.wins:,} won, {one.ties:,} tied, {one.losses:,} lost",
        "Corrected by people": f"{percent_interval(corrected.win_rate)}\n{corrected.labels:,} random labels"
        if corrected
        else MISSING,
        EQUAL_LENGTH: percent_interval(one.length_controlled),
        "Scored": f"{one.n:,} of {one.counts.total:,}\n{one.counts.gaps}".strip(),
        "Finding": one.finding.value,
    }


def _grade_cell(grade: Grade) -> str:
    if not grade.counts.scored:
        return MISSING
    commonest = sorted((grade.options or {}).items(), key=lambda one: -one[1].value)[:OPTIONS_SHOWN]
    figure = ", ".join(f"{option} {share.value:.0%}" for option, share in commonest if share.value)
    figure = figure or (percent_interval if grade.is_share else number_interval)(grade.mean)
    return f"{figure}\n{grade.counts.scored:,} scored{', ' * bool(grade.counts.gaps)}{grade.counts.gaps}"


def _difference_cells(header: str, paired: Difference) -> dict[str, str]:
    gap, p = paired.difference, paired.p_value
    value, low, high = (
        f"{one * 100:+.1f}" if paired.is_share else f"{one:+.2f}" for one in (gap.value, gap.low, gap.high)
    )
    test = "no change" if p is None else "p < 0.0001" if p < 0.0001 else f"p = {p:.2g}"
    return {
        header: f"{value}{' points' * paired.is_share} ({low} to {high})\n{counted(paired.n, 'task')}",
        "Sign test": f"{test}\n{paired.gains:,} up, {paired.losses:,} down",
    }


def _with_n(estimate: Estimate, is_share: bool) -> str:
    value, _, interval = (percent_interval if is_share else number_interval)(estimate).partition(" ")
    return f"{value}\n{interval[1:-1]}, n = {estimate.n:,}"
