"""What a run would ask and cost, without asking."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gb_orchestration.grading.generation import contestant_profile, generation_calls
from gb_orchestration.grading.judges import ScopeChanges, check_ready
from gb_orchestration.grading.run import GradingRun, Snapshot
from gb_orchestration.grading.tasks import Response, Task
from gb_orchestration.models.cache import chunks, look_up
from gb_orchestration.models.calls import Call
from gb_orchestration.models.engine import unanswered
from gb_orchestration.models.pinning import JudgeChoice
from gb_orchestration.models.prices import likely_usage, price_of, requests_for
from gb_orchestration.models.profile import Profile
from gb_orchestration.project import Project
from gb_orchestration.store.database import Database, open_database

TYPICAL_RESPONSE = "word " * 300


@dataclass(frozen=True)
class Forecast:
    """The requests that one profile would be sent. Answers that are stored already are left out."""

    name: str
    role: str
    requests: int
    cost_usd: float | None


def forecast(
    project: Project, run: GradingRun, choices: Sequence[JudgeChoice], changes: ScopeChanges, generating: bool
) -> list[Forecast]:
    """A line for each model that would write responses, and for each judge."""
    database = open_database(project)
    plans = check_ready(project, database, run, choices, changes)
    models = run.manifest["generated_models"] if generating else []
    writers = {model: contestant_profile(project, database, run.name, model) for model in models}
    tasks = run.snapshot.tasks[: changes.get("limit")]
    lines = [_line(database, name, "responses", one, generation_calls(tasks)) for name, one in writers.items()]
    if writers:
        run = _with_likely_responses(database, run, writers)
    for name, plan in plans.items():
        assert plan.profile
        calls = (call for stage in run.workflow.evaluated for call in replace(plan, run=run).calls(stage))
        lines.append(_line(database, name, "judge", plan.profile, calls))
    return lines


def _line(database: Database, name: str, role: str, profile: Profile, calls: Iterable[Call]) -> Forecast:
    price = price_of(profile)
    requests, usd = 0, 0.0
    for call in unanswered(database, profile, calls):
        requests += requests_for(profile, call.request)
        usd += price.cost(likely_usage(profile, call.request)) if price else 0.0
    return Forecast(name, role, requests, usd if price or not requests else None)


def _with_likely_responses(database: Database, run: GradingRun, writers: dict[str, Profile]) -> GradingRun:
    """The run with each stored response in place, and one of a typical length for each that is still to come."""
    calls = list(generation_calls(run.snapshot.tasks))
    texts = {}
    for model, profile in writers.items():
        for chunk in chunks(calls):
            for call, key, known, _ in look_up(database, None, profile, chunk):
                texts[int(call.item), model] = known.value["text"] if known else f"{key} {TYPICAL_RESPONSE}"

    def filled(position: int, task: Task) -> Task:
        responses = [
            Response(one.model, texts[position, one.model].encode()) if one.model in writers else one
            for one in task.responses
        ]
        return replace(task, responses=responses)

    return replace(run, snapshot=Snapshot([filled(*numbered) for numbered in enumerate(run.snapshot.tasks)]))
