"""Running an eval: ask the model, and judge each batch as soon as its answers are in."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

from gb_orchestration.errors import GbError
from gb_orchestration.files.hashing import sha256_json
from gb_orchestration.models.budget import Cap
from gb_orchestration.models.engine import Engine, open_engine
from gb_orchestration.models.loop import run_async
from gb_orchestration.models.prices import required_price
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.progress import Tally
from gb_orchestration.project import Project
from gb_orchestration.store.database import Database, StorageError
from gb_orchestration.store.leases import Busy, lease
from gb_orchestration.store.runs import Judging, update_judging, working_on
from gb_orchestration.training.batches import Batches
from gb_orchestration.training.cases import read_cases, read_controls
from gb_orchestration.training.controls import controls_for
from gb_orchestration.training.plans import load_plan
from gb_orchestration.training.results import read_result
from gb_orchestration.training.scoring import Scorer
from gb_orchestration.training.stages import Side, response_stage
from gb_orchestration.training.subjects import Subject, profile_to_ask

TURN_SECONDS = 0.5


def evaluate(
    project: Project,
    database: Database,
    judging: Judging,
    max_cost: float,
    other_caps: Sequence[Cap] = (),
    dagster_run_id: str | None = None,
) -> None:
    """Do what is left of an eval, and store its status and summary however it ends."""
    with working_on(database, judging, dagster_run_id):
        try:
            run_async(_Evaluation(project, database, judging, max_cost, other_caps).run())
        except BaseException:
            with suppress(StorageError):
                update_judging(database, judging, summary=read_result(database, judging.id).summary())
            raise
        result = read_result(database, judging.id)
        status = "complete" if result.is_finished else "incomplete"
        update_judging(database, judging, status=status, summary=result.summary())


@dataclass
class _Evaluation:
    project: Project
    database: Database
    judging: Judging
    max_cost: float
    other_caps: Sequence[Cap]

    def __post_init__(self) -> None:
        self.plan = load_plan(self.database, self.judging.run)
        self.examples = self.plan.examples(self.database)
        self.judge = Profile(**self.judging.manifest["profile"])

    async def run(self) -> None:
        sides: dict[Side, Subject] = {"model": self.plan.model}
        if self.plan.baseline:
            sides["baseline"] = self.plan.baseline
        required_price(self.judge)
        # An engine for each side, so that one model's server is stopped before the next is started.
        for side, subject in sides.items():
            tally = Tally(f"Answers and scores of {subject.name}", 2 * len(self.examples))
            async with open_engine(self.database, self.judging.id, self.max_cost, tally, self.other_caps) as engine:
                await self._evaluate(engine, side, subject)

    async def _evaluate(self, engine: Engine, side: Side, subject: Subject) -> None:
        scorer = Scorer(self.database, self.judging.id, engine, self.judge)
        size = self.plan.batch_size if scorer.judge.takes_batches else 1
        known = read_cases(self.database, self.judging.id, side, self.examples)
        batches = Batches(scorer, engine.tally, size)
        try:
            async with _turn_to_ask(self.database, subject):
                profile = profile_to_ask(self.project, self.database, subject, self.examples)
                if side == "model":  # they need no answers, so a judge that cannot be used shows at once
                    controls = read_controls(self.database, self.judging.id, controls_for(self.examples))
                    batches.judge_controls(controls)
                batches.expect(side, known)
                await self._ask(engine, profile, subject, side, batches)
        except GbError as stop:
            batches.judging.stops.append(stop)
        except BaseException:
            batches.judging.cancel()
            raise
        await batches.judging.drain()

    async def _ask(self, engine: Engine, profile: Profile, subject: Subject, side: Side, batches: Batches) -> None:
        calls = subject.calls(response_stage(side), self.examples)
        asking = asyncio.create_task(engine.ask_all(profile, calls, batches.add))
        batches.judging.on_stop = asking.cancel  # answers that nothing can judge are not worth waiting for
        try:
            await asyncio.wait([asking])
        finally:
            asking.cancel()
        if not asking.cancelled():
            asking.result()


@asynccontextmanager
async def _turn_to_ask(database: Database, subject: Subject) -> AsyncIterator[None]:
    """Evals of one model take turns, so that the second reuses the first's responses and one server runs at a time."""
    with ExitStack() as held:
        while True:
            with suppress(Busy):
                held.enter_context(lease(database, f"asking/{sha256_json(subject.identity())}", subject.name))
                break
            await asyncio.sleep(TURN_SECONDS)
        yield
