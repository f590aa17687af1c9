"""What people's labels do to a judge's win rate: correct it or, where they cannot yet, put it in doubt."""

import numpy as np

from gb_orchestration.grading.answers import Floats
from gb_orchestration.grading.labels import LABELS_NEEDED, HumanLabels
from gb_orchestration.grading.verdict.figures import Corrected, Matchup
from gb_orchestration.grading.verdict.layout import Layout, Meeting, Rows
from gb_orchestration.stats.combining import stratified
from gb_orchestration.stats.intervals import Estimate, paired_difference
from gb_orchestration.stats.ppi import corrected_mean

LABELS_TO_DOUBT = 10


class PairLabels:
    """Labels by row of `snapshot.pairs`: A's outcome or NaN, the same for random labels, and each `stratum` or -1."""

    def __init__(self, labels: HumanLabels, size: int) -> None:
        self.labels = labels
        self.stratum, self.win, self.random_win = np.full(size, -1), np.full(size, np.nan), np.full(size, np.nan)
        self.win[list(labels.win)] = list(labels.win.values())
        for number, sample in enumerate(labels.samples):
            self.stratum[sample.population] = number
            self.random_win[sample.rows] = self.win[sample.rows]


def corrected_rate(
    layout: Layout, meeting: Meeting, outcomes: Floats, asked: Rows, people: PairLabels
) -> tuple[Corrected | None, str | None]:
    """People's win rate over the `asked` positions of a meeting, or what it lacks."""
    judged, human = outcomes[asked], meeting.for_first(people.random_win)[asked]
    strata, clusters = people.stratum[meeting.rows[asked]], layout.pair_cluster[meeting.rows[asked]]
    labelled, answered = ~np.isnan(human), ~np.isnan(judged)
    if not answered.any():
        return None, "the judge has not compared these two models"
    if (labels := int(labelled.sum())) < LABELS_NEEDED:
        return None, f"it needs {LABELS_NEEDED} random labels on these two models, and has {labels}"
    sampled = np.unique(strata[labelled])
    if outside := int((~np.isin(strata, sampled)).sum()):
        return None, f"{outside:,} of the {len(judged):,} pairs had no chance to be drawn for a label"
    # A judge seldom fails at random, so its failures stay in. Any constant serves: their labels correct it.
    judged = np.where(answered, judged, judged[answered].mean())
    parts = [strata == stratum for stratum in sampled]
    rates = [
        corrected_mean(judged[part], np.flatnonzero(labelled[part]), human[part & labelled], clusters[part])
        for part in parts
    ]
    independent = sum(len(np.unique(clusters[part])) for part in parts) == len(np.unique(clusters))
    rate = stratified([one for one in rates if one], [int(part.sum()) for part in parts], independent)
    return Corrected(labels, len(judged), rate), None


def label_gaps(layout: Layout, meeting: Meeting, outcomes: Floats, people: PairLabels) -> dict[str, Estimate]:
    """How much more the judge gives the first model than people do, on the `random` labels and on `all`."""
    gaps = {}
    for kind, win in (("random", people.random_win), ("all", people.win)):
        human = meeting.for_first(win)
        both = ~np.isnan(outcomes - human)
        gap = paired_difference(outcomes[both], human[both], layout.pair_cluster[meeting.rows[both]])
        if gap and gap.n >= LABELS_TO_DOUBT:
            gaps[kind] = gap
    return gaps


def doubt(matchup: Matchup, model: str, lead: float) -> str | None:
    """How labels that do not correct the rate could undo a model's `lead`, if they could.

    Where they are enough for a correction, they must rule that out, so that one new task or one skipped pair cannot
    bring back a result that they overturned.
    """
    for kind, gap in matchup.label_gaps.items() if not matchup.corrected else ():
        seen, most = (gap.value, gap.high) if model == matchup.models[0] else (-gap.value, -gap.low)
        enough = gap.n >= LABELS_NEEDED
        if (most if enough else seen) >= lead:
            labels = f"{gap.n:,} {'random ' * (kind == 'random')}labels"
            size = f"may be up to {most * 100:.1f}" if enough else f"is {seen * 100:.1f}"
            return f"on {labels} the judge {size} points kinder to {model} than people are"
    return None
