"""The main figures within each value of a carried column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gb_orchestration.errors import GbError
from gb_orchestration.files.values import as_text, excerpt
from gb_orchestration.grading.verdict import grades
from gb_orchestration.grading.verdict.build import Review
from gb_orchestration.grading.verdict.layout import Rows
from gb_orchestration.stats.intervals import Estimate, mean_interval

MOST_VALUES = 20
MOST_COLUMNS = 8
EMPTY, REST = "(empty)", "(the rest)"


@dataclass(frozen=True)
class Grouping:
    """A column's values, and the position among them of each response's."""

    column: str
    values: list[str]
    codes: Rows


@dataclass(frozen=True)
class SliceRate:
    """The first model's win rate within a slice, by the judge alone."""

    models: tuple[str, str]
    n: int
    win_rate: Estimate


@dataclass(frozen=True)
class Slice:
    """One value of a column under one judge. `models` has each model's mean on each question, a share or a level."""

    column: str
    value: str
    judge: str
    tasks: int
    pairs: list[SliceRate]
    models: dict[str, dict[str, Estimate]]
    shares: list[str]


def groupings(review: Review, columns: Sequence[str] = ()) -> list[Grouping]:
    """The columns named or, by default, the first few whose values repeat. Many numbers fall into quarters."""
    snapshot = review.results.run.snapshot
    of_tasks = list(dict.fromkeys(name for task in snapshot.tasks for name in task.carried))
    known = list(dict.fromkeys([*of_tasks, *(name for one in snapshot.responses for name in one.carried)]))
    if unknown := [column for column in columns if column not in known]:
        listed = ", ".join(map(excerpt, known)) or "none"
        raise GbError(f"--by {unknown[0]}: run {review.verdict.run} has no such column. It carries: {listed}.")
    found: list[Grouping] = []
    for column in dict.fromkeys(columns) or of_tasks:
        own = [task.carried.get(column) for task in snapshot.tasks]
        cells = [
            one.carried.get(column, own[at]) for one, at in zip(snapshot.responses, snapshot.response_task, strict=True)
        ]
        texts = [as_text(cell).strip() or EMPTY for cell in cells]
        tally = Counter(texts)
        if columns or (1 < len(tally) <= len(own) / 2 and len(found) < MOST_COLUMNS):
            found.append(_quarters(column, texts, tally) or _commonest(column, texts, tally))
    return found


def slices(review: Review, columns: Sequence[Grouping]) -> list[Slice]:
    """Each trusted judge's figures for each value. A pair is in a slice when both of its responses are."""
    layout, found = review.layout, []
    for name, judge in review.results.judges.items():
        if review.verdict.judges[name].withheld:
            continue
        preference, measures = grades.preference_of(judge), grades.measures(layout, judge)
        shares = [question for question, measure in measures.items() if measure.is_share]
        outcomes = [(one, one.for_first(preference.values)) for one in layout.meetings] if preference else []
        for grouping in columns:
            for code, value in enumerate(grouping.values):
                inside, rates = grouping.codes == code, []
                for meeting, outcome in outcomes:
                    kept = inside[meeting.first] & inside[meeting.second] & ~np.isnan(outcome)
                    if rate := mean_interval(outcome[kept], layout.pair_cluster[meeting.rows[kept]]):
                        rates.append(SliceRate(meeting.models, rate.n, rate))
                means = {
                    model: {
                        question: mean
                        for question, measure in measures.items()
                        if (mean := measure.mean(rows[inside[rows]], layout.response_cluster))
                    }
                    for model, rows in layout.by_model.items()
                }
                tasks = int(np.count_nonzero(np.bincount(layout.response_task[inside])))
                found.append(Slice(grouping.column, value, name, tasks, rates, means, shares))
    return found


def _commonest(column: str, texts: list[str], tally: Counter[str]) -> Grouping:
    values = sorted(text for text, _ in tally.most_common(MOST_VALUES))
    codes = {value: code for code, value in enumerate(values)}
    rest = [REST] * (len(tally) > len(values))
    return Grouping(column, values + rest, np.array([codes.get(text, len(values)) for text in texts]))


def _quarters(column: str, texts: list[str], tally: Counter[str]) -> Grouping | None:
    if len(tally) <= MOST_VALUES:
        return None
    try:
        numbers: Any = np.array([np.nan if text == EMPTY else float(text) for text in texts])
    except ValueError:
        return None
    known = np.isfinite(numbers)
    quarter = np.searchsorted(np.quantile(numbers[known], (0.25, 0.5, 0.75)), numbers)
    used, codes = np.unique(np.where(known, quarter, 4), return_inverse=True)
    spans = (numbers[codes == code] for code in range(len(used)))
    return Grouping(
        column, [f"{one.min():g} to {one.max():g}" if np.isfinite(one[0]) else EMPTY for one in spans], codes
    )
