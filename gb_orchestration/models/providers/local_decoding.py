"""Batched forward passes of a chat model: next-token probabilities after a shared prefix, and generation."""

import copy
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer

from gb_orchestration.models.providers.local_batching import Steps, left_padded


@dataclass(frozen=True)
class Branches:
    """Prompts that start with `prefix`: for each, its ending and the groups of tokens to weigh after it."""

    prefix: list[int]
    endings: list[list[int]]
    wanted: list[list[list[int]]]


@dataclass(frozen=True)
class Continuation:
    """A prompt to continue. Temperature 0 is greedy."""

    prompt: list[int]
    max_tokens: int
    temperature: float


class Opening:
    """The tokens that every judging prompt starts with. The model reads them once."""

    def __init__(self, model: Any, tokens: list[int]) -> None:
        self._model = model
        self._tokens = tokens

    def resume(self, prompts: list[list[int]]) -> tuple[int, Any]:
        """How many tokens of the prompts are read already, and a cache that holds them for each prompt."""
        length = len(self._tokens)
        if any(prompt[:length] != self._tokens or len(prompt) == length for prompt in prompts):
            return 0, None
        # Padding will follow the opening, and a sliding window or a recurrent layer would count it.
        if any(type(layer) is not DynamicLayer for layer in self._cache.layers):
            return 0, None
        cache = copy.deepcopy(self._cache)
        cache.batch_repeat_interleave(len(prompts))
        return length, cache

    @cached_property
    def _cache(self) -> Any:
        return _forward(self._model, *left_padded([self._tokens], self._model.device), None)[1]


def next_token_probabilities(model: Any, opening: Opening, rows: list[Branches]) -> Steps[list[list[float]]]:
    """Read each prefix once, then each ending on a copy of its cache. The rows' endings must be equally long."""
    read, cache = opening.resume([row.prefix for row in rows])
    ids, mask = left_padded([row.prefix[read:] for row in rows], model.device)
    mask = torch.cat([mask.new_ones(len(rows), read), mask], 1)
    _, cache = _forward(model, ids, mask, cache)
    results: list[list[list[float]]] = [[] for _ in rows]
    for branch in range(len(rows[0].endings)):
        yield {}
        ids = torch.tensor([row.endings[branch] for row in rows], device=model.device)
        logits, _ = _forward(model, ids, torch.cat([mask, torch.ones_like(ids)], 1), copy.deepcopy(cache))
        for row, result, probabilities in zip(rows, results, logits.softmax(-1), strict=True):
            result.append([float(probabilities[tokens].sum()) for tokens in row.wanted[branch]])
    yield dict(enumerate(results))


def generate(model: Any, end_tokens: Collection[int], rows: list[Continuation]) -> Steps[list[int]]:
    """Each row's new tokens. Unlike in `model.generate`, a row is handed back and leaves the batch when it ends."""
    ids, mask = left_padded([row.prompt for row in rows], model.device)
    written: dict[int, list[int]] = {position: [] for position in range(len(rows))}
    cache = None
    while written:
        logits, cache = _forward(model, ids, mask, cache)
        ended, going = {}, []
        for place, (position, tokens) in enumerate(list(written.items())):
            tokens.append(_pick(logits[place], rows[position].temperature))
            if tokens[-1] in end_tokens or len(tokens) == rows[position].max_tokens:
                ended[position] = written.pop(position)
            else:
                going.append(place)
        yield ended
        if ended and going:
            cache.reorder_cache(torch.tensor(going, device=model.device))
            mask = mask[going]
        ids = torch.tensor([tokens[-1:] for tokens in written.values()], device=model.device)
        mask = torch.cat([mask, torch.ones_like(mask[:, :1])], 1)


def _forward(model: Any, ids: Any, mask: Any, cache: Any) -> tuple[Any, Any]:
    positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
    output = model(
        ids, attention_mask=mask, position_ids=positions, past_key_values=cache, use_cache=True, logits_to_keep=1
    )
    return output.logits[:, -1].float(), output.past_key_values


def _pick(logits: Any, temperature: float) -> int:
    return int(torch.multinomial((logits / temperature).softmax(-1), 1) if temperature else logits.argmax())
