"""Gathers concurrent calls into batches of similar length, and runs them off the event loop."""

import asyncio
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import torch

from gb_orchestration.models.calls import CallError, Fault

Row = TypeVar("Row")
Result = TypeVar("Result")
#: Works on a batch a step at a time, and after each step yields the results that are ready, by position.
Steps = Generator[Mapping[int, Result], None, None]

# A CPU gains nothing from larger batches, and Ctrl-C waits for the step in progress.
CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 1024, 8192
MOST_ROWS = 32

# Torch spreads one step over all the cores, so all models share one thread.
_thread = ThreadPoolExecutor(1, thread_name_prefix="local-model")


async def on_model_thread(work: Callable[..., Result], *arguments: Any) -> Result:
    """Run `work` between the models' steps."""
    return await asyncio.get_running_loop().run_in_executor(_thread, work, *arguments)


def _step(steps: Steps[Result]) -> Mapping[int, Result]:
    with torch.inference_mode():
        return next(steps)


def left_padded(rows: Sequence[Sequence[int]], device: Any) -> tuple[Any, Any]:
    """Token ids that all end in the last column, and their attention mask."""
    width = max(map(len, rows))
    ids = [[row[0]] * (width - len(row)) + list(row) for row in rows]
    mask = [[0] * (width - len(row)) + [1] * len(row) for row in rows]
    return torch.tensor(ids, device=device), torch.tensor(mask, device=device)


@dataclass(eq=False)
class _Waiting(Generic[Row, Result]):
    row: Row
    tokens: int
    shape: Hashable
    result: asyncio.Future[Result]


class Batcher(Generic[Row, Result]):
    """Each batch holds the oldest row and those nearest to it in length, so calls end steadily and none starves."""

    def __init__(self, run: Callable[[list[Row]], Steps[Result]], device: Any, padding: float, scale: int = 1) -> None:
        """`padding` is the largest share of a row that may be padding, and `scale` enlarges the batches."""
        self._run = run
        self._padding = padding
        self._most_tokens = scale * (CPU_BATCH_TOKENS if device.type == "cpu" else GPU_BATCH_TOKENS)
        self._waiting: list[_Waiting[Row, Result]] = []
        self._worker: asyncio.Task[None] | None = None

    async def submit(self, row: Row, tokens: int, shape: Hashable = None) -> Result:
        """The row's result. Only rows of the same `shape` share a batch."""
        result: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(row, tokens, shape, result))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await result

    def close(self) -> None:
        """Drop every row that is waiting or running."""
        if self._worker:
            self._worker.cancel()
        for waiting in self._waiting:
            waiting.result.cancel()

    async def _work(self) -> None:
        while self._waiting:
            await on_model_thread(lambda: None)  # calls that are being tokenized get to join
            if batch := self._next_batch():
                await self._finish(batch)
            self._waiting = [one for one in self._waiting if not one.result.done()]

    def _next_batch(self) -> list[_Waiting[Row, Result]]:
        wanted = [one for one in self._waiting if not one.result.done()]
        alike = [one for one in wanted if one.shape == wanted[0].shape]
        batch: list[_Waiting[Row, Result]] = []
        for one in sorted(alike, key=lambda one: abs(one.tokens - wanted[0].tokens))[:MOST_ROWS]:
            lengths = [member.tokens for member in (*batch, one)]
            fits = max(lengths) * len(lengths) <= self._most_tokens
            if not batch or (fits and min(lengths) >= (1 - self._padding) * max(lengths)):
                batch.append(one)
        return batch

    async def _finish(self, batch: list[_Waiting[Row, Result]]) -> None:
        steps = self._run([one.row for one in batch])
        try:
            while not all(one.result.done() for one in batch):
                for position, result in (await on_model_thread(_step, steps)).items():
                    if not batch[position].result.done():
                        batch[position].result.set_result(result)
        except Exception as error:
            # Alone, the other rows escape one that breaks the model, and a batch too large for memory fits.
            for one in batch:
                if one.result.done():
                    continue
                if len(batch) > 1:
                    await self._finish([one])
                else:
                    one.result.set_exception(CallError(Fault.REJECTED, f"the model failed on this item: {error!r}"))
        finally:
            _thread.submit(steps.close)
