"""When each fact was true, worked out from all reports of it, so that the order of their arrival does not matter."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass
class Report:
    """What one text said about one fact. `rivals` are the reports that cannot be true at the same time."""

    id: int
    source_id: int
    relation: str
    target_id: int
    description: str
    reported_at: str
    stated_start: str | None = None
    stated_end: str | None = None
    artifact_id: int = 0
    created_at: str = ""
    rivals: list[int] = field(default_factory=list)
    withdrawn_at: str | None = None
    #: The first and last moments that its dates could mean.
    start_within: tuple[str, str] | None = None
    end_within: tuple[str, str] | None = None

    @property
    def fact(self) -> tuple[int, str, int]:
        """What is claimed, without the dates."""
        return self.source_id, self.relation, self.target_id

    @property
    def has_ended(self) -> bool:
        """Whether it tells of an end that had come, and not of a planned one."""
        return self.stated_end is not None and self.stated_end <= self.reported_at

    @property
    def start(self) -> str | None:
        """The earliest time that it shows the fact to be true. A fact that had ended may give none."""
        # A start after the end is a model's guess from the reference time. The end is what the text said.
        if self.stated_start and self.stated_start <= (self.stated_end or self.stated_start):
            return self.stated_start
        return None if self.has_ended else self.reported_at

    @property
    def told(self) -> tuple[str, int]:
        """Its place in the order of telling. Arrival decides only between texts of the same time."""
        return self.reported_at, self.id


@dataclass
class Spell:
    """One unbroken time for which a fact was true. `expired_at` is when another report was found to end it."""

    reports: list[Report]
    invalid_at: str | None = None
    expired_at: str | None = None

    @property
    def id(self) -> int:
        """The id of the report that was stored first."""
        return min(report.id for report in self.reports)

    @property
    def valid_at(self) -> str | None:
        """When it began, if known."""
        return self.reports[0].start


def spells(reports: Iterable[Report]) -> list[Spell]:
    """Every spell of every fact, by id. A withdrawn fact has a spell of no length."""
    standing: dict[int, Report] = {}
    by_fact: dict[tuple[tuple[int, str, int], str | None], list[Report]] = defaultdict(list)
    for report in sorted(reports, key=_place_in_time):
        by_fact[report.fact, report.withdrawn_at].append(report)
        if not report.withdrawn_at:
            standing[report.id] = report
    found: list[Spell] = []
    for (_, withdrawn_at), told in by_fact.items():
        if withdrawn_at:
            found.append(Spell(told, told[0].start or told[0].stated_end, withdrawn_at))
            continue
        for index, report in enumerate(told):
            if index and _continues(found[-1], report):
                found[-1].reports.append(report)
            else:
                found.append(Spell([report]))
            _close(found[-1], standing)
    return sorted(found, key=lambda spell: spell.id)


def contradict(first: Iterable[Report], second: Iterable[Report]) -> None:
    """Note that two facts exclude each other. Whichever starts later ends the other."""
    others = list(second)
    for one in first:
        for other in others:
            if one.fact != other.fact and other.id not in one.rivals:
                one.rivals.append(other.id)
                other.rivals.append(one.id)


def correct(new: Report, existing: list[Report]) -> None:
    """Let the later of two accounts replace the earlier: its dates if the fact is the same, or else all of it."""
    latest = max(existing, key=lambda report: report.reported_at)
    right, wrong = (new, existing) if new.reported_at >= latest.reported_at else (latest, [new])
    began = min((report.start for report in wrong if report.start), default=None)
    for report in wrong:
        if report.fact != right.fact:
            report.withdrawn_at = new.created_at
            continue
        if right.stated_start and report.start and (report.stated_start or report.start < right.stated_start):
            report.stated_start, report.start_within = right.stated_start, right.start_within
        if right.stated_end and report.stated_end:
            report.start_within = report.start_within if report.start else None
            report.stated_start, report.stated_end, report.end_within = report.start, right.stated_end, right.end_within
    if began and not right.stated_start and (not right.stated_end or began <= right.stated_end):
        right.stated_start = began


def place_vague_dates(reports: Iterable[Report]) -> None:
    """Put a date such as "in June" at its first moment, or at its last if the first is before what it ended."""
    placed: dict[int, Report] = {}
    by_fact: dict[tuple[int, str, int], list[Report]] = defaultdict(list)
    for report in sorted((one for one in reports if not one.withdrawn_at), key=lambda one: one.told):
        if report.end_within:
            report.stated_end = report.end_within[0]
        if report.start_within:
            first, last = report.start_within
            rivals = (placed[one].start for one in report.rivals if one in placed)
            too_early = any(first < start <= last for start in rivals if start) and last <= (report.stated_end or last)
            report.stated_start = last if too_early else first
        if report.end_within and _ends_too_early(report, by_fact[report.fact], *report.end_within):
            report.stated_end = report.end_within[1]
        placed[report.id] = report
        by_fact[report.fact].append(report)


def _ends_too_early(report: Report, earlier: list[Report], first: str, last: str) -> bool:
    if any(one.start < first for one in (*earlier, report) if one.start):
        # A stated start within the period may then be a return, after this end.
        return any(first <= one.start <= last for one in earlier if one.start and not one.stated_start)
    began_within = report.stated_start is not None and first <= report.stated_start < last
    return began_within or any(one.start <= last for one in earlier if one.start)


def _place_in_time(report: Report) -> tuple[str | None, bool, tuple[str, int]]:
    """At the same moment an end comes before a stated start, so that leaving and rejoining on one day stay apart."""
    return report.start or report.stated_end, bool(report.start and report.stated_start), report.told


def _continues(spell: Spell, report: Report) -> bool:
    if spell.invalid_at is None:
        return True
    if report.start is None:  # it only says when the fact ended
        return spell.invalid_at == report.stated_end or not any(one.has_ended for one in spell.reports)
    retold = report.start == spell.valid_at and report.stated_end == spell.invalid_at
    return retold or report.start < spell.invalid_at


def _close(spell: Spell, standing: Mapping[int, Report]) -> None:
    first = spell.reports[0]
    ends = [report for report in spell.reports if report.stated_end]
    closer = max(ends, key=lambda report: (report.reported_at, report.artifact_id, report.stated_end), default=None)
    end = closer.stated_end if closer else None
    # An end that was seen beats one that is inferred, which beats one that was only planned.
    if first.start and not (closer and closer.has_ended):
        for rival in (standing[one] for report in spell.reports for one in report.rivals if one in standing):
            if rival.start is None or (rival.start, rival.told) <= (first.start, first.told):
                continue
            if end is None or rival.start < end:
                closer, end = rival, rival.start
    spell.invalid_at = end
    told_apart = closer is not None and closer.id != spell.id
    spell.expired_at = max(closer.created_at, first.created_at) if closer and told_apart else None
