"""Getting a score for every item of a batch, or a reason why not."""

import asyncio
from collections.abc import Mapping
from typing import Any

from gb_orchestration.errors import Incomplete
from gb_orchestration.files.hashing import sha256_json
from gb_orchestration.models.calls import Call
from gb_orchestration.models.engine import Engine
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.questions import Abstention, InvalidAnswer
from gb_orchestration.store.attempts import Outcome, record
from gb_orchestration.store.database import Database
from gb_orchestration.training.judges import Batch, Item, Score, judge_for
from gb_orchestration.training.stages import JUDGE_STAGE, Side, score_stage

# A judge that numbers its entries from 0 or 1 then matches nothing, instead of the wrong items.
FIRST_ID = 100
CUT_OFF = "the reply ran out of tokens before its first score"
BATCHES_AT_ONCE, HOPELESS_BATCHES = 64, 3


def scored_key(response: str) -> str:
    """Ties a score to the response that it is for."""
    return sha256_json(response)


class Scorer:
    """Asks the judge, stores each score, and asks again for what is missing."""

    def __init__(self, database: Database, judging_id: int, engine: Engine, profile: Profile) -> None:
        self.judge = judge_for(profile)
        self._database = database
        self._judging_id = judging_id
        self._engine = engine
        self._profile = profile
        self._room = asyncio.Semaphore(BATCHES_AT_ONCE)
        self._failed_in_a_row = 0
        self._last_error = ""

    async def score(self, side: Side, items: Mapping[int, Item]) -> None:
        """End every item, by row, as scored, abstained or failed."""
        batch = {FIRST_ID + row: item for row, item in items.items()}
        async with self._room:
            if self._failed_in_a_row >= HOPELESS_BATCHES * (1 if len(batch) > 1 else 10):
                raise Incomplete(
                    f"{self._profile.model} gave no score for {self._failed_in_a_row} batches in a row: "
                    f"{self._last_error}. What was done is kept. Mend that or use another judge, and run it again."
                )
            failure = await self._ask(side, batch)
            scored = failure is None or await self._narrow(side, batch, failure)
        self._failed_in_a_row = 0 if scored else self._failed_in_a_row + 1

    async def _ask(self, side: Side, batch: Batch) -> Outcome | None:
        """Store what one reply scores, and go on to the rest. Returns the failure if nothing was scored."""

        def check(reply: Any) -> None:
            if not self.judge.scores(batch, reply):
                cut_off = reply.get("stop") == "truncated"
                raise InvalidAnswer(CUT_OFF if cut_off else "the reply has no score from 0 to 5 for any id asked")

        name = f"{side} {' '.join(str(number - FIRST_ID) for number in batch)}"
        call = Call(JUDGE_STAGE, name, self.judge.request(batch), check, keep_truncated=True)
        outcome = await self._engine.ask(self._profile, call)
        if outcome.status != "answered":
            return outcome
        scores = self.judge.scores(batch, outcome.value)
        self._store(side, batch, scores, outcome.model_version)
        missing = {number: item for number, item in batch.items() if number not in scores}
        if missing and (failure := await self._ask(side, missing)):
            await self._narrow(side, missing, failure)
        return None

    async def _narrow(self, side: Side, batch: Batch, failure: Outcome) -> bool:
        """Halve a failed batch, so that one bad or long item does not take the others with it. True if any scored."""
        if len(batch) == 1:
            self._fail(side, batch, failure)
            return False
        pairs = list(batch.items())
        halves = [dict(pairs[: len(pairs) // 2]), dict(pairs[len(pairs) // 2 :])]
        failures = [await self._ask(side, half) for half in halves]
        scored = None in failures
        for half, failed in zip(halves, failures, strict=True):
            if failed is None:
                continue
            # The engine gives up early on a request that is too long or is refused. Those are worth halving again.
            if scored or failed.reason == CUT_OFF or len(failed.attempts) < self._profile.max_attempts:
                scored |= await self._narrow(side, half, failed)
            else:
                self._fail(side, half, failed)
        return scored

    def _fail(self, side: Side, batch: Batch, failure: Outcome) -> None:
        self._last_error = failure.reason or ""
        self._store(side, batch, dict.fromkeys(batch, self._last_error), None)

    def _store(
        self, side: Side, batch: Batch, results: Mapping[int, Score | Abstention | str], version: str | None
    ) -> None:
        ended = []
        for number, result in results.items():
            key = scored_key(batch[number].answer)
            outcome = Outcome(score_stage(side), str(number - FIRST_ID), "failed", key, model_version=version)
            if isinstance(result, Score):
                outcome.status, outcome.value = "answered", vars(result)
            elif isinstance(result, Abstention):
                outcome.status, outcome.reason = "abstained", result.reason
            else:
                outcome.reason = result
            ended.append(outcome)
        with self._database.write() as connection:
            record(connection, self._judging_id, [], ended)
        self._engine.tally.done += len(ended)
        self._engine.tally.failed += sum(outcome.status != "answered" for outcome in ended)
