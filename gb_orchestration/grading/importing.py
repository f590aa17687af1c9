"""Adding verdicts that were recorded elsewhere to a run, as one more judge."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gb_orchestration.errors import GbError
from gb_orchestration.files.hashing import sha256_file, sha256_json
from gb_orchestration.grading.content import turned
from gb_orchestration.grading.plan import Plan, Scope, pair_item
from gb_orchestration.grading.run import GradingRun
from gb_orchestration.grading.verdict_cells import Unreadable
from gb_orchestration.grading.verdict_files import SWAPPED, Subject, Verdict, VerdictFile, VerdictSource
from gb_orchestration.grading.workflow import Evaluate, picks_a_side
from gb_orchestration.project import checked_name
from gb_orchestration.store.attempts import Outcome, record
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import add_judging, update_judging

REASONS_NAMED = 5


@dataclass(frozen=True)
class Imported:
    """How many verdicts were read to each question, and what the user should know about the rest."""

    verdicts: dict[str, int]
    notes: list[str]


def import_verdicts(database: Database, run: GradingRun, judge: str, source: VerdictSource) -> Imported:
    """Store a file's verdicts under a new judge. The same verdicts again change nothing."""
    checked_name(judge, "judge")
    workflow = run.workflow
    on_pairs, on_responses = (
        {
            name: one
            for stage in workflow.evaluated
            if workflow.on_pairs(stage) == pairs
            for name, one in stage.questions.items()
        }
        for pairs in (True, False)
    )
    file = VerdictFile(run, source, on_pairs, on_responses)
    plan = Plan(run, Scope(both_orders=bool(file.swapped), only=tuple(file.questions)), None)
    _check_orders(file, plan)
    verdicts = file.verdicts(range(len(file.table.rows)))
    read = Counter(subject.question for subject, one in verdicts.items() if not isinstance(one.answer, Unreadable))
    _check_mostly_readable(file, verdicts, read.total())

    outcomes = {stage.id: list(_outcomes(plan, stage, verdicts)) for stage in workflow.evaluated}
    every = [outcome for its in outcomes.values() for outcome in its]
    digest = sha256_json([(one.stage, one.item, one.value) for one in every])
    manifest = {
        "workflow_version": run.manifest["workflow_version"],
        "snapshot": run.manifest["snapshot"],
        "parent": None,
        "imported": {"name": source.path.name, "sha256": sha256_file(source.path), "verdicts_sha256": digest},
        **plan.scope.entries(),
    }
    judging = add_judging(database, "grading", run.name, judge, manifest)
    if judging.manifest.get("imported", {}).get("verdicts_sha256") != digest:
        raise GbError(f"Run {run.name} already has other verdicts under {judge}. Give these a new name with --judge.")
    counts = sum((_counts(plan, stage, verdicts) for stage in workflow.evaluated), Counter[str]())
    if judging.status == "pending":
        with database.write() as connection:
            record(connection, judging.id, [], every)
        status = "incomplete" if counts["failed"] or counts["pending"] else "complete"
        update_judging(database, judging, status=status, summary={"counts": dict(counts), "cost_usd": None})
    return Imported(dict(read), _notes(file, verdicts, counts["pending"]))


def _check_orders(file: VerdictFile, plan: Plan) -> None:
    for stage in plan.run.workflow.evaluated:
        for name in plan.questions(stage):
            if plan.in_both_orders(stage) != (name in file.swapped):
                raise GbError(
                    f"{file.table.path}: a {SWAPPED} column is needed for every question that is asked in both orders, "
                    f"and for no other. Add or remove {name}{SWAPPED}."
                )


def _check_mostly_readable(file: VerdictFile, verdicts: Mapping[Subject, Verdict], read: int) -> None:
    """So many unreadable cells mean a missing `--values`, and the judge's name should not be spent on that."""
    unreadable = [one for one in verdicts.values() if isinstance(one.answer, Unreadable) and not one.answer.blank]
    if len(unreadable) > read:
        raise GbError(
            f"Most verdicts cannot be read: {_reasons(file, unreadable)}. Say what the values mean, as in "
            "--values 1=A,2=B,0=tie, with nothing after the = for one that means no answer. Nothing was stored."
        )
    if not read:
        raise GbError(f"{file.table.path} holds no verdict on this run's responses. Nothing was stored.")


def _outcomes(plan: Plan, stage: Evaluate, verdicts: Mapping[Subject, Verdict]) -> Iterator[Outcome]:
    values: dict[tuple[int, bool], dict[str, Any]] = {}
    for (name, row, a_first), (answer, _) in verdicts.items():
        if question := stage.questions.get(name):
            if isinstance(answer, Unreadable):
                answer = {"failed": answer.reason}
            elif not a_first and picks_a_side(question):  # an outcome names the slots as they were shown
                answer = answer | {"p": [answer["p"][question.labels.index(turned(one))] for one in question.labels]}
            values.setdefault((row, a_first), {})[name] = answer
    on_pairs = plan.run.workflow.on_pairs(stage)
    for (row, a_first), value in sorted(values.items()):
        item = pair_item(row, a_first) if on_pairs else str(row)
        if any("p" in answer for answer in value.values()):
            yield Outcome(stage.id, item, "answered", value=value, cost_usd=None)
        else:
            yield Outcome(stage.id, item, "failed", reason=next(iter(value.values()))["failed"], cost_usd=None)


def _counts(plan: Plan, stage: Evaluate, verdicts: Mapping[Subject, Verdict]) -> Counter[str]:
    """A stage's responses or pairs by how they ended."""
    names = plan.questions(stage)
    cells = Counter(subject.row for subject in verdicts if subject.question in names)
    failed = {
        subject.row
        for subject, one in verdicts.items()
        if subject.question in names and isinstance(one.answer, Unreadable)
    }
    whole = len(names) * (1 + plan.in_both_orders(stage))
    rows = plan.rows(stage) if names else ()
    return Counter("failed" if row in failed else "answered" if cells[row] == whole else "pending" for row in rows)


def _notes(file: VerdictFile, verdicts: Mapping[Subject, Verdict], absent: int) -> list[str]:
    notes = []
    if unanswered := [one for one in verdicts.values() if isinstance(one.answer, Unreadable)]:
        notes.append(f"{len(unanswered):,} could not be read, and count as unanswered: {_reasons(file, unanswered)}.")
    if absent:
        notes.append(
            f"The file has no verdict on {absent:,} of the run's pairs or responses: they count as unanswered."
        )
    return notes + file.notes()


def _reasons(file: VerdictFile, verdicts: list[Verdict]) -> str:
    """The commonest reasons, each with the first place that has it."""
    places: dict[str, list[int]] = {}
    for answer, index in verdicts:
        if isinstance(answer, Unreadable):
            places.setdefault(answer.reason, []).append(index)
    commonest = sorted(places.items(), key=lambda item: -len(item[1]))[:REASONS_NAMED]
    return "; ".join(f"{reason} ({len(rows):,}, first at {file.table.where(rows[0])})" for reason, rows in commonest)
