"""An eval as Server-Sent Events. It follows the database, so it does not matter which process runs the eval."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from typing import Any

import orjson

from gb_orchestration.automation.training_runs import settle
from gb_orchestration.report.training import figure_rows, footnote
from gb_orchestration.training.cases import Case
from gb_orchestration.training.results import Result, get_eval, read_result
from gb_orchestration.web.site import Site

POLL_SECONDS, KEEP_ALIVE_SECONDS = 0.25, 15
REST_PER_READ = 10  # a large eval is read less often, so that watching it does not slow it


async def eval_events(site: Site, eval_id: int) -> AsyncIterator[bytes]:
    """The whole result, then each change, until the eval stops."""

    def read() -> Result:
        settle(site.project, site.database, get_eval(site.database, eval_id))
        return read_result(site.database, eval_id)

    result = await asyncio.to_thread(read)
    yield _event("snapshot", {**vars(result), **_wording(result)})
    sent_at, rest = time.monotonic(), POLL_SECONDS
    while result.status in ("pending", "running"):
        await asyncio.sleep(rest)
        started = time.monotonic()
        before, result = result, await asyncio.to_thread(read)
        rest = max(POLL_SECONDS, REST_PER_READ * (time.monotonic() - started))
        if (changes := b"".join(_changes(before, result))) or started - sent_at > KEEP_ALIVE_SECONDS:
            sent_at = started
            yield changes or b": waiting\n\n"
    yield _event("end", _progress(result))


def _changes(before: Result, now: Result) -> Iterator[bytes]:
    for (side, earlier), (_, cases) in zip(_sides(before), _sides(now), strict=True):
        changed = [(old, new) for old, new in zip(earlier, cases, strict=True) if old != new]
        for old, new in changed:
            if new.response != old.response or new.response is None:
                yield _event("answer", {"side": side, "case": new})
        if judged := [new for _, new in changed if new.response is not None and new.state != "answered"]:
            yield _event("batch", {"side": side, "cases": judged})
    if (progress := _progress(now)) != _progress(before):
        yield _event("progress", progress)


def _sides(result: Result) -> list[tuple[str, list[Case]]]:
    return [("model", result.cases), ("baseline", result.baseline.cases if result.baseline else [])]


def _progress(result: Result) -> dict[str, Any]:
    """The result without its cases."""
    baseline = result.baseline and {name: value for name, value in vars(result.baseline).items() if name != "cases"}
    own = {name: value for name, value in vars(result).items() if name != "cases"}
    return own | {"baseline": baseline} | _wording(result)


def _wording(result: Result) -> dict[str, Any]:
    return {"table": figure_rows(result), "footnote": footnote(result)}


def _event(name: str, data: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), orjson.dumps(data))
