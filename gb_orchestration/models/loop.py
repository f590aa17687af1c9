"""Running async work from a Dagster asset or a command."""

import asyncio
import signal
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")


def run_async(work: Coroutine[Any, Any, T]) -> T:
    """Run `work`. Ctrl-C and Terminate cancel it, so that it can store what it has, and then take their course."""
    # Dagster's own handler raises wherever the loop happens to be, where a task would swallow the error.
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    handlers = {number: signal.getsignal(number) for number in numbers}
    previous = {number: handler for number, handler in handlers.items() if handler not in (None, signal.SIG_IGN)}
    received: list[int] = []
    loop = uvloop.new_event_loop()
    task = loop.create_task(work)

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        if not loop.is_closed():
            loop.call_soon_threadsafe(task.cancel)

    async def finished() -> T:
        return await task

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(finished())

    for number in previous:
        signal.signal(number, interrupt)
    try:
        if not _inside_a_loop():
            return run()
        with ThreadPoolExecutor(1) as thread:  # a notebook has a loop running, and a thread can have only one
            return thread.submit(run).result()
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _inside_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
