"""Splitting a stage's calls into shards that separate processes ask."""

import itertools
import math
import zlib
from dataclasses import dataclass

from gb_orchestration.grading.plan import Plan
from gb_orchestration.grading.run import load_run
from gb_orchestration.grading.stages import ask_calls
from gb_orchestration.grading.workflow import Evaluate
from gb_orchestration.models.calls import Call
from gb_orchestration.models.engine import unanswered
from gb_orchestration.models.loop import run_async
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.progress import Tally
from gb_orchestration.store.database import Database
from gb_orchestration.store.runs import list_judgings, working_on_shard

REQUESTS_PER_SHARD = 50  # fewer would not repay a worker's start


@dataclass(frozen=True)
class Split:
    """A judging's stage in `count` shards, under one cap. `owner` holds the judging meanwhile."""

    judging_id: int
    owner: str
    stage: str
    count: int
    max_cost_usd: float


def shard_count(database: Database, plan: Plan, stage: Evaluate, most: int) -> int:
    """How many shards the requests still to send deserve. None to send is 0."""
    assert plan.profile
    most = 1 if plan.profile.batch else most  # the provider spreads a batch by itself
    to_send = itertools.islice(unanswered(database, plan.profile, plan.calls(stage)), most * REQUESTS_PER_SHARD)
    return math.ceil(sum(1 for _ in to_send) / REQUESTS_PER_SHARD)


def ask_shard(database: Database, split: Split, number: int) -> None:
    """Ask what is unanswered in one shard. They are numbered from 1."""
    (judging,) = list_judgings(database, judging_id=split.judging_id)
    plan = Plan.of(load_run(database, judging.run), judging.manifest)
    stage = plan.run.workflow.stage(split.stage)
    assert plan.profile and isinstance(stage, Evaluate)
    mine = bytes(_shard_of(call, split.count) == number for call in plan.calls(stage))
    tally = Tally(f"{judging.judge}: {stage.id}, shard {number} of {split.count}", sum(mine))
    profile, calls = _share_of_limits(plan.profile, split.count), itertools.compress(plan.calls(stage), mine)
    with working_on_shard(database, judging, split.owner, number):
        run_async(ask_calls(database, judging, profile, calls, split.max_cost_usd, tally))


def _shard_of(call: Call, count: int) -> int:
    """By content, so that identical requests meet in one engine, which sends them once."""
    return zlib.crc32(call.request.content()) % count + 1


def _share_of_limits(profile: Profile, count: int) -> Profile:
    declared = {"requests_per_minute": profile.requests_per_minute, "tokens_per_minute": profile.tokens_per_minute}
    return profile.model_copy(update={name: limit / count for name, limit in declared.items() if limit})
