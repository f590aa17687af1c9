"""Every eval in one list, for `gb runs` and the home page."""

from collections import defaultdict
from dataclasses import dataclass, field
from urllib.parse import quote

from gb_orchestration.store.attempts import costs
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import Judging, Kind, Run, Status, list_judgings, list_runs


@dataclass(frozen=True)
class Entry:
    """One run under one judge. A `generation` is the making of a grading run's responses by the model in `judge`.

    `report` is a path under `gb serve`. An unknown cost is null.
    """

    kind: Kind
    run: str
    judge: str | None
    status: Status
    updated_at: float
    id: int | None = None
    headline: str | None = None
    counts: dict[str, int | float] = field(default_factory=dict)
    cost_usd: float | None = 0.0
    error: str | None = None
    report: str | None = None
    dagster_run_id: str | None = None

    @property
    def counts_text(self) -> str:
        """Such as `1,200 tasks, 3 failed`."""
        return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in self.counts.items())


def list_entries(database: Database) -> list[Entry]:
    """The most recently active run first. A run's entries are together: its judges, then its generations."""
    judgings = list_judgings(database)
    runs = {(run.kind, run.name): run for run in list_runs(database)}
    groups: dict[tuple[Kind, str], list[Entry]] = defaultdict(list)
    for judging in judgings:
        key: tuple[Kind, str] = ("grading" if judging.kind == "generation" else judging.kind, judging.run)
        groups[key].append(_entry(database, judging, runs.get(key)))
    for run in runs.values():
        if run.kind == "grading" and all(entry.kind != "grading" for entry in groups[run.kind, run.name]):
            groups[run.kind, run.name].append(
                Entry("grading", run.name, None, "pending", run.created_at, headline="No judge yet", report=_page(run))
            )
    latest_first = sorted(groups.values(), key=lambda group: -max(entry.updated_at for entry in group))
    return [entry for group in latest_first for entry in sorted(group, key=lambda entry: entry.kind == "generation")]


def _entry(database: Database, judging: Judging, run: Run | None) -> Entry:
    summary = judging.summary
    return Entry(
        judging.kind,
        judging.run,
        judging.judge,
        judging.status,
        judging.updated_at,
        id=judging.id,
        headline=summary.get("headline"),
        counts=summary.get("counts") or {},
        cost_usd=_cost(database, judging),
        error=summary.get("error"),
        report=f"/training/{judging.id}" if judging.kind == "training" else _page(run),
        dagster_run_id=judging.dagster_run_id,
    )


def _cost(database: Database, judging: Judging) -> float | None:
    summed: float | None = judging.summary.get("cost_usd", 0.0 if judging.status == "pending" else None)
    if "cost_usd" in judging.summary and (summed is None or judging.status == "complete"):
        return summed
    # A summary is written at the end, so it misses what a stopped or running eval has paid since.
    recorded, _ = costs(database, judging.id)
    if recorded is None:
        return None
    return max(recorded, summed or 0) or summed


def _page(run: Run | None) -> str | None:
    if run is None:  # the responses are still being made
        return None
    folder, name = ("runs", run.name) if run.kind == "grading" else ("knowledge", run.manifest.get("experiment"))
    return f"/{folder}/{quote(name, safe='')}" if name else None
