"""The tables that say how far the judges can be trusted."""

from gb_orchestration.grading.verdict.figures import JudgeVerdict, Verdict
from gb_orchestration.grading.verdict.sentences import counted
from gb_orchestration.models.progress import dollars
from gb_orchestration.report.grading.table import Table, table
from gb_orchestration.report.wording import MISSING, number_interval, percent, percent_interval
from gb_orchestration.stats.agreement import Confusion
from gb_orchestration.stats.intervals import Estimate


def report_card(judge: JudgeVerdict) -> Table:
    """One judge's cost, leanings and record against people."""
    first_slot, human = percent_interval(judge.first_slot), judge.human
    versions = ", ".join(judge.model_versions)
    lines = {
        "Model": f"{judge.model}\nreported as {versions or 'no version'}" if judge.model else "imported",
        "Probabilities": ", ".join(judge.methods).replace("_", " ") or MISSING,
        "Cost": f"{dollars(judge.cost_usd)}, of which this run spent {dollars(judge.spent_usd)}"
        if judge.model
        else "unknown",
        "Replay of": _parent(judge),
        "First slot wins": f"{first_slot}{': position bias' * bool(judge.position_bias)}"
        if judge.first_slot
        else "not measured",
        "Same verdict in both orders": percent_interval(judge.order_agreement),
        "Longer response wins": percent_interval(judge.longer_wins),
        "Against people": "not checked",
    }
    if human:
        labels = f"{counted(human.n, 'random label')} from {counted(human.population, 'pair')}"
        unanswered = f", and {human.unanswered:,} more that it did not answer" * bool(human.unanswered)
        by_order = human.accuracy_by_order and "{} with A first, {} with B first".format(
            *map(percent, human.accuracy_by_order)
        )
        lines |= {
            "Against people": f"{human.skill}\n{labels}{unanswered}",
            "Accuracy": _share_of(human.accuracy),
            "Accuracy by order": f"{percent(human.mean_order_accuracy)} on average\n{by_order}"
            if by_order
            else MISSING,
            "Kappa": number_interval(human.kappa),
            "Brier score (0 to 2)": number_interval(human.brier),
        }
    lines["Accuracy on correct"] = _share_of(judge.correct_accuracy)
    return Table(
        f"Report card: {judge.name}", ("Figure", "Value"), [line for line in lines.items() if line[1] != MISSING]
    )


def agreement(verdict: Verdict) -> Table:
    """Each two judges, and each two labellers."""
    found = [(one.judges, one.question, one.n, one.rate, one.kappa) for one in verdict.agreement]
    found += [(one.labellers, "human labels", one.n, one.rate, one.kappa) for one in verdict.labellers]
    rows = (
        {
            "Between": " and ".join(two),
            "On": on,
            "Items": f"{n:,}",
            "Agreement": percent_interval(rate),
            "Kappa": number_interval(kappa),
        }
        for two, on, n, rate, kappa in found
    )
    return table("Agreement", rows, "Two judges that agree may both be wrong." * bool(verdict.agreement))


def confusions(verdict: Verdict) -> list[Table]:
    """Each two judges' answers to each question, crossed."""
    return [confusion(f"Confusion on {one.question}", *one.judges, one.confusion) for one in verdict.agreement]


def confusion(title: str, down: str, across: str, counts: Confusion) -> Table:
    """A confusion table, without the answers that neither side gave."""
    used = [at for at, row in enumerate(counts.counts) if any(row) or any(other[at] for other in counts.counts)]
    rows = [[str(counts.classes[row]), *(f"{counts.counts[row][at]:,}" for at in used)] for row in used]
    return Table(title, [f"{down} ↓ {across} →", *(str(counts.classes[at]) for at in used)], rows)


def _share_of(share: Estimate | None) -> str:
    return f"{percent_interval(share)}\n{round(share.value * share.n):,} of {share.n:,}" if share else MISSING


def _parent(judge: JudgeVerdict) -> str:
    changed = "; ".join(f"{field}: {old} → {new}" for field, (old, new) in judge.changes_from_parent.items())
    return f"{judge.parent}\n{changed or 'nothing changed'}" if judge.parent else MISSING
