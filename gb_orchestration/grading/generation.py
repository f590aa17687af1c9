"""Asking models for the responses, when the user has only prompts."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import median

from gb_orchestration.errors import GbError
from gb_orchestration.files.values import flaw
from gb_orchestration.grading.checking import run_checks
from gb_orchestration.grading.run import GradingRun, load_run, load_snapshot
from gb_orchestration.grading.tasks import Response, Task, snapshot_sha256
from gb_orchestration.models.calls import Call, Chat, Completion
from gb_orchestration.models.engine import open_engine
from gb_orchestration.models.loop import run_async
from gb_orchestration.models.pinning import JudgeChoice, choose_profile, pin_judge
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.progress import Tally
from gb_orchestration.models.provider import can
from gb_orchestration.models.questions import InvalidAnswer
from gb_orchestration.project import Project
from gb_orchestration.store.attempts import Outcome, costs, read_outcomes
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import Judging, list_judgings, update_judging, working_on
from gb_orchestration.store.snapshots import extend_run, save_snapshot

STAGE = "generate"


@dataclass(frozen=True)
class Contestant:
    """What one model's responses took. Token counts and costs are None where the provider gave none."""

    model: str
    profile: Profile
    counts: dict[str, int]
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    spent_usd: float | None
    median_seconds: float | None


def contestant_profile(project: Project, database: Database, run: str, model: str) -> Profile:
    """The profile that writes a model's responses."""
    profile, _ = choose_profile(project, database, "generation", run, JudgeChoice(model))
    if not can(profile, "chat"):
        raise GbError(f"--model {model}: {profile.model} answers typed questions only, and cannot write responses.")
    return profile


def generation_calls(tasks: list[Task]) -> Iterator[Call]:
    """A call for each task. Tasks that repeat a prompt are sampled afresh."""
    repeats = Counter[str]()
    for position, task in enumerate(tasks):
        request = Chat(task.messages or [{"role": "user", "content": task.prompt}])
        yield Call(STAGE, str(position), request, _storable, salt=f"repeat {repeats[task.prompt]}")
        repeats[task.prompt] += 1


def generate(
    project: Project,
    database: Database,
    run: GradingRun,
    limit: int | None,
    max_cost: float,
    dagster_run_id: str | None,
) -> None:
    """Ask each model for the responses that it has not given yet. A limit of 0 is all tasks, and None the last one."""
    if limit is None:
        limit = next((one.manifest.get("limit") for one in list_judgings(database, "generation", run.name)), 0)
    tasks = run.snapshot.tasks[: limit or None]

    async def ask(judging: Judging, profile: Profile) -> None:
        async with open_engine(
            database, judging.id, max_cost, Tally(f"{judging.judge}: {STAGE}", len(tasks))
        ) as engine:
            await engine.ask_all(profile, generation_calls(tasks))

    for model in run.manifest["generated_models"]:
        judging, profile = pin_judge(project, database, "generation", run.name, JudgeChoice(model), {"limit": limit})
        with working_on(database, judging, dagster_run_id):
            update_judging(database, judging, manifest=judging.manifest | {"limit": limit})
            run_async(ask(judging, profile))
            figures = _contestant(database, judging)
            summary = {"counts": figures.counts, "cost_usd": figures.cost_usd}
            update_judging(
                database, judging, status="incomplete" if figures.counts["failed"] else "complete", summary=summary
            )


def add_generated(database: Database, run: GradingRun) -> GradingRun:
    """Move a run to a snapshot that has the responses generated so far. Those it had are never replaced."""
    if not run.manifest["generated_models"]:
        return run
    generated = {
        (int(outcome.item), judging.judge): outcome
        for judging in list_judgings(database, "generation", run.name)
        for outcome in read_outcomes(database, judging.id, STAGE)
    }
    tasks = []
    for position, task in enumerate(load_snapshot(database, run.manifest["snapshot"]).tasks):
        responses = [_filled(one, generated.get((position, one.model))) for one in task.responses]
        tasks.append(replace(task, responses=responses))
        run_checks(tasks[-1])
    sha256 = snapshot_sha256(tasks)
    save_snapshot(database, sha256, (task.record() for task in tasks))
    extend_run(database, run.name, run.manifest | {"snapshot": sha256})
    return load_run(database, run.name)


def contestants(database: Database, run: str) -> list[Contestant]:
    """The figures of each model whose responses were generated."""
    return [_contestant(database, judging) for judging in list_judgings(database, "generation", run)]


def _contestant(database: Database, judging: Judging) -> Contestant:
    outcomes = list(read_outcomes(database, judging.id, STAGE))
    answered = [outcome for outcome in outcomes if outcome.status == "answered"]
    unfinished = Counter(outcome.reason for outcome in outcomes if outcome.reason in ("truncated", "refused"))
    counts = {
        "generated": len(answered),
        "truncated": unfinished["truncated"],
        "refused": unfinished["refused"],
        "failed": len(outcomes) - len(answered) - unfinished.total(),
    }
    return Contestant(
        judging.judge,
        Profile(**judging.manifest["profile"]),
        counts,
        _total([outcome.input_tokens for outcome in answered]),
        _total([outcome.output_tokens for outcome in answered]),
        *costs(database, judging.id),
        median(outcome.seconds for outcome in answered) if answered else None,
    )


def _total(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


def _filled(response: Response, outcome: Outcome | None) -> Response:
    if outcome is None or response.problem is None:
        return replace(response)
    if outcome.status == "answered":
        return Response(response.model, outcome.value["text"].encode())
    return Response(
        response.model, b"", problem=outcome.reason if outcome.reason in ("truncated", "refused") else "failed"
    )


def _storable(completion: Completion) -> None:
    if problem := flaw(completion["text"]):
        raise InvalidAnswer(problem)
