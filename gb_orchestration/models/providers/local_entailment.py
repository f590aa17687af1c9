"""An entailment model as a judge of one question: does the response meet its criteria, or match its reference?"""

import asyncio
from collections.abc import Sequence
from typing import Any

import orjson

from gb_orchestration.models.calls import Exchange, Judgement, Reply, Usage
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import Provider
from gb_orchestration.models.providers.distributions import yes_or_no
from gb_orchestration.models.providers.local_batching import Batcher, Steps, on_model_thread
from gb_orchestration.models.providers.local_claims import Claim, Unjudgeable, claims_for
from gb_orchestration.models.providers.local_loading import Loaded, entailment_label
from gb_orchestration.models.questions import MEETS_CRITERIA, Abstention, Answer

OTHER_QUESTION = "an entailment model only checks a response against explicit criteria or a reference"
Tokens = dict[str, list[int]]


class EntailmentProvider(Provider):
    """Answers `MEETS_CRITERIA`, and abstains from every other question."""

    remote = False

    def __init__(self, profile: Profile, loaded: Loaded) -> None:
        super().__init__(profile)
        self._loaded = loaded
        self._label = entailment_label(loaded.model.config)
        self._markers = set(loaded.tokenizer.all_special_ids) - {loaded.tokenizer.unk_token_id}
        self._batcher: Batcher[Tokens, float] = Batcher(self._entailments, loaded.model.device, padding=0.3)

    async def judge(self, request: Judgement) -> Reply:
        """The probability that the response is correct, with each premise, hypothesis and score as the payload."""
        exchange = Exchange(usage=Usage(0, 0), model_version=self._loaded.version)
        answers: dict[str, Answer | Abstention] = {name: Abstention(OTHER_QUESTION) for name in request.questions}
        if names := [name for name, question in request.questions.items() if question.wire == MEETS_CRITERIA.wire]:
            answer: Answer | Abstention
            try:
                answer = yes_or_no(await self._correct(request.state, exchange), "entailment")
            except Unjudgeable as reason:
                answer = Abstention(str(reason))
            answers |= dict.fromkeys(names, answer)
        return Reply(answers, exchange)

    async def close(self) -> None:
        """Drop the queued work."""
        self._batcher.close()

    async def _correct(self, state: Any, exchange: Exchange) -> float:
        claims, combine = await on_model_thread(claims_for, state)
        exchange.request = orjson.dumps({"model": self.profile.model, "claims": claims})
        rows = await on_model_thread(self._tokenize, claims)
        lengths = [len(row["input_ids"]) for row in rows]
        if (longest := max(lengths, default=0)) > self._loaded.context:
            raise Unjudgeable(
                f"the response and what it is checked against take {longest} tokens, and {self.profile.model} reads "
                f"{self._loaded.context}. Use a judge with a longer context"
            )
        scores = await asyncio.gather(*map(self._batcher.submit, rows, lengths))
        correct = combine(scores)
        exchange.response = orjson.dumps({"entailment": scores, "correct": correct})
        exchange.usage = Usage(sum(lengths), 0)
        return correct

    def _tokenize(self, claims: Sequence[Claim]) -> list[Tokens]:
        return [self._tokens(claim) for claim in claims]

    def _tokens(self, claim: Claim) -> Tokens:
        """A marker such as `[SEP]` in users' text is spelled out. `split_special_tokens` lets DeBERTa's through."""
        tokenizer = self._loaded.tokenizer
        encoded = tokenizer(claim.premise, claim.hypothesis, truncation=False, return_special_tokens_mask=True)
        added = encoded.pop("special_tokens_mask")
        tokens: Tokens = {name: [] for name in encoded}
        for position, token in enumerate(encoded["input_ids"]):
            ids = [token]
            if token in self._markers and not added[position]:
                text = tokenizer.convert_ids_to_tokens(token)
                ids = [one for part in (text[0], text[1:]) for one in tokenizer.encode(part, add_special_tokens=False)]
            for name, values in tokens.items():
                values += ids if name == "input_ids" else [encoded[name][position]] * len(ids)
        return tokens

    def _entailments(self, rows: list[Tokens]) -> Steps[float]:
        model = self._loaded.model
        batch = self._loaded.tokenizer.pad(rows, padding_side="right", return_tensors="pt").to(model.device)
        yield dict(enumerate(model(**batch).logits.softmax(-1)[:, self._label].tolist()))
