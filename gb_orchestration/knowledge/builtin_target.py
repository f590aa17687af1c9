"""The built-in memory as a target, with any profile at any stage."""

import itertools
from collections.abc import Mapping, Sequence

from gb_orchestration.errors import GbError
from gb_orchestration.knowledge.cases import Case
from gb_orchestration.knowledge.observations import Graph, Stored
from gb_orchestration.knowledge.target import Attempt, Memory, Target, Unsupported
from gb_orchestration.memory.asking import Asker, Models
from gb_orchestration.memory.chunks import CHUNK_TOKENS
from gb_orchestration.memory.dataset import Dataset
from gb_orchestration.memory.prompts import PROMPTS
from gb_orchestration.memory.query import query
from gb_orchestration.memory.remember import remember
from gb_orchestration.memory.requests import Remembered
from gb_orchestration.memory.stages import stage_profiles
from gb_orchestration.models.prices import required_price
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import can
from gb_orchestration.project import Project


class BuiltinTarget(Target):
    """A stage's model is the variant's for that stage, else the case's, else the base profile."""

    concurrency = 128
    title = "the built-in memory"

    def __init__(
        self,
        project: Project,
        base: str,
        models: Mapping[str, str],
        reasoning: Mapping[str, str],
        cases: Sequence[Case],
    ) -> None:
        self._profiles: dict[str, dict[str, Profile]] = {}
        for choices, case in {_choices(case): case for case in cases}.items():
            profiles = stage_profiles(project, base, {**case.models, **models}, reasoning)
            # Gligabao's files set every level to none, which must not undo the level being tested.
            self._profiles[choices] = {
                stage: Profile(**profile.model_dump() | {"reasoning": profile.reasoning or case.reasoning.get(stage)})
                for stage, profile in profiles.items()
            }
        for profiles in self._profiles.values():
            if "web_search" in models and not can(profiles["web_search"], "web_search"):
                raise GbError(f"{models['web_search']} cannot search the web. Use a Claude or GPT model for that.")
            for profile in set(profiles.values()):
                profile.api_key()
                required_price(profile)
        self.identity = PROMPTS, [[one.identity() for one in chosen.values()] for chosen in self._profiles.values()]

    def memory(self, attempt: Attempt) -> Memory:
        """A dataset in this process. A resumed attempt rebuilds it from the replies already paid for."""
        profiles = self._profiles[_choices(attempt.case)]
        if attempt.case.searches_the_web and not can(searcher := profiles["web_search"], "web_search"):
            raise Unsupported(f"{searcher.model} cannot search the web. Name another with --models web_search=PROFILE")
        for item in attempt.case.remember:
            if item.gligabao_only:
                raise Unsupported(item.gligabao_only)
        work = attempt.work
        return _BuiltinMemory(attempt, Models(profiles, work.engine, work.database, work.judging_id))


def _choices(case: Case) -> str:
    return repr((case.models, case.reasoning))


class _BuiltinMemory(Memory):
    def __init__(self, attempt: Attempt, models: Models) -> None:
        self._attempt = attempt
        self._models = models
        self._dataset = Dataset()
        self._names = (f"{attempt.name}/{number}" for number in itertools.count(1))

    async def remember(self, item: Remembered) -> Stored:
        size = self._attempt.case.chunk_size or CHUNK_TOKENS
        with self._attempt.recording("gb-remember", item.text) as trajectory:
            asker = Asker(self._models, next(self._names), trajectory)
            reply = await remember(self._dataset, asker, item, self._attempt.work.now, size)
        return Stored.model_validate({"chunk_size": size, "chunks": [], "web_searches": [], "series": [], **reply})

    async def query(self, question: str) -> str:
        with self._attempt.recording("gb-query", question) as trajectory:
            asker = Asker(self._models, next(self._names), trajectory)
            return str((await query(self._dataset, asker, question, self._attempt.work.now))["answer"])

    async def graph(self) -> Graph:
        return Graph.model_validate(self._dataset.graph())
