"""A chat model in this process: it writes with its chat template, and judges by the logits of the answers' labels."""

import re
import secrets
from collections.abc import Mapping, Sequence
from functools import partial

import orjson
from jinja2 import TemplateError

from gb_orchestration.models.calls import CallError, Chat, Completion, Exchange, Fault, Judgement, Reply, Usage
from gb_orchestration.models.profile import Profile
from gb_orchestration.models.provider import Provider
from gb_orchestration.models.providers.distributions import from_token_masses
from gb_orchestration.models.providers.label_prompt import MAX_LABELS, TOO_MANY_LABELS, label_prompt
from gb_orchestration.models.providers.local_batching import Batcher, on_model_thread
from gb_orchestration.models.providers.local_decoding import (
    Branches,
    Continuation,
    Opening,
    generate,
    next_token_probabilities,
)
from gb_orchestration.models.providers.local_loading import Loaded
from gb_orchestration.models.questions import MEETS_CRITERIA, Abstention, Answer, InvalidAnswer

Messages = Sequence[Mapping[str, str]]


class ChatProvider(Provider):
    """Judges and writes with a causal language model."""

    remote = False

    def __init__(self, profile: Profile, loaded: Loaded) -> None:
        super().__init__(profile)
        self._loaded = loaded
        model, tokenizer = loaded.model, loaded.tokenizer
        ends = model.generation_config.eos_token_id
        self._end_tokens = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        markers = [marker for marker in tokenizer.get_added_vocab() if len(marker.strip()) > 1]
        self._marker_start = re.compile(f"(?={'|'.join(map(re.escape, markers)) or '(?!)'}).", re.DOTALL)
        unlike = [self._tokens(label_prompt(state, MEETS_CRITERIA)[0]) for state in ({"a": 0}, 0)]
        opening = Opening(model, _shared_start(unlike))
        self._judging: Batcher[Branches, list[list[float]]] = Batcher(
            partial(next_token_probabilities, model, opening), model.device, padding=0.08
        )
        # Writing is bound by reading the weights for each token, so wide batches are worth their padding.
        self._writing: Batcher[Continuation, list[int]] = Batcher(
            partial(generate, model, self._end_tokens), model.device, padding=0.6, scale=2
        )

    async def judge(self, request: Judgement) -> Reply:
        """Each answer's share of the next token's probability. The state is read once for all the questions."""
        answers: dict[str, Answer | Abstention] = dict.fromkeys(request.questions, TOO_MANY_LABELS)
        asked = {name: one for name, one in request.questions.items() if len(one.labels) <= MAX_LABELS}
        prompts = {name: label_prompt(request.state, question) for name, question in asked.items()}
        sent = {"model": self.profile.model, "messages": {name: messages for name, (messages, _) in prompts.items()}}
        exchange = Exchange(orjson.dumps(sent), usage=Usage(0, 0), model_version=self._loaded.version)
        if not asked:
            return Reply(answers, exchange)
        row = await on_model_thread(self._branches, list(prompts.values()), exchange)
        endings = tuple(map(len, row.endings))
        masses = dict(zip(asked, await self._judging.submit(row, len(row.prefix), endings), strict=True))
        exchange.response = orjson.dumps(
            {name: dict(zip(labels, masses[name], strict=True)) for name, (_, labels) in prompts.items()}
        )
        reused = len(row.prefix) * (len(endings) - 1)
        exchange.usage = Usage(len(row.prefix) + reused + sum(endings), 0, cache_read_tokens=reused)
        for name, question in asked.items():
            try:
                answers[name] = from_token_masses(name, question, masses[name])
            except InvalidAnswer as reason:  # asking again would give the same logits
                answers[name] = Abstention(f"{reason}, so it was about to write something else. Use a larger model")
        return Reply(answers, exchange)

    async def chat(self, request: Chat) -> Reply:
        """Greedy, unless the profile or the request gives a temperature."""
        messages = _with_schema(request)
        temperature = request.temperature if self.profile.temperature is None else self.profile.temperature
        limit = self.profile.max_tokens or request.max_tokens
        sent = {"model": self.profile.model, "messages": messages, "max_tokens": limit, "temperature": temperature}
        exchange = Exchange(orjson.dumps(sent), model_version=self._loaded.version)
        prompt = await on_model_thread(self._prompt, messages, exchange)
        row = Continuation(prompt, min(limit, self._loaded.context - len(prompt)), temperature or 0.0)
        tokens = await self._writing.submit(row, len(prompt))
        ended = tokens[-1] in self._end_tokens
        decode = partial(self._loaded.tokenizer.decode, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        text = await on_model_thread(decode, tokens[:-1] if ended else tokens)
        completion = Completion(text=text, stop="end" if ended else "truncated")
        exchange.response, exchange.usage = orjson.dumps(completion), Usage(len(prompt), len(tokens))
        return Reply(completion, exchange)

    async def close(self) -> None:
        """Drop the queued work."""
        self._judging.close()
        self._writing.close()

    def _branches(self, prompts: Sequence[tuple[Messages, Sequence[str]]], exchange: Exchange) -> Branches:
        rows = [self._prompt(messages, exchange) for messages, _ in prompts]
        prefix = _shared_start(rows)
        wanted = [[self._spellings(label) for label in labels] for _, labels in prompts]
        return Branches(prefix, [row[len(prefix) :] for row in rows], wanted)

    def _spellings(self, label: str) -> list[int]:
        """The single tokens that spell a label. A lower-case "a" starts a sentence, so letters keep their case."""
        tokenizer = self._loaded.tokenizer
        words = {label, label.lower(), label.upper()} if len(label) > 1 else {label}
        ends = {tokenizer.encode(gap + word, add_special_tokens=False)[-1] for word in words for gap in ("", " ")}
        return sorted(token for token in ends if tokenizer.decode(token).strip() in words)

    def _tokens(self, messages: Messages) -> list[int]:
        """The conversation's tokens. It is cut inside each marker in users' text, so that `<|im_end|>` stays text."""
        tokenizer, cut = self._loaded.tokenizer, secrets.token_hex(16)
        marked = [{**one, "content": self._marker_start.sub(rf"\g<0>{cut}", one["content"])} for one in messages]
        try:
            text = tokenizer.apply_chat_template(
                marked, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        except TemplateError as error:
            raise CallError(
                Fault.SETUP, f"its chat template refuses the conversation ({error}). Use another model"
            ) from None
        return [token for part in text.split(cut) for token in tokenizer.encode(part, add_special_tokens=False)]

    def _prompt(self, messages: Messages, exchange: Exchange) -> list[int]:
        tokens = self._tokens(messages)
        if len(tokens) >= self._loaded.context:
            raise CallError(
                Fault.REJECTED,
                f"the prompt takes {len(tokens)} tokens, and {self.profile.model} reads {self._loaded.context}. "
                "Use a model with a longer context",
                exchange,
            )
        return tokens


def _shared_start(rows: Sequence[list[int]]) -> list[int]:
    shortest = min(map(len, rows)) - 1  # every row keeps a token of its own, whose logits are its answer
    return rows[0][: next((at for at in range(shortest) if any(row[at] != rows[0][at] for row in rows)), shortest)]


def _with_schema(request: Chat) -> list[dict[str, str]]:
    """A small model copies a schema back, so it is left out where an earlier reply shows the form."""
    messages = [dict(message) for message in request.messages]
    if request.schema and all(message["role"] != "assistant" for message in messages):
        schema = orjson.dumps(request.schema).decode()
        messages[-1]["content"] += f"\n\nReply with only a JSON value that fits this JSON Schema:\n{schema}"
    return messages
