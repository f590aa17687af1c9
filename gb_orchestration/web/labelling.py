"""The labelling page, and the two routes behind it."""

from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from gb_orchestration.files.values import excerpt
from gb_orchestration.grading.content import content_of, turned
from gb_orchestration.grading.labelling import MAX_NAME_CHARS, labeller_name, put_label, withdraw
from gb_orchestration.grading.labels import human_labels
from gb_orchestration.grading.queue import Progress, next_pairs, progress, task_texts
from gb_orchestration.grading.run import GradingRun, load_run
from gb_orchestration.store.runs import get_run
from gb_orchestration.web.errors import NotFound, or_not_found
from gb_orchestration.web.site import CurrentSite, Site

router = APIRouter(tags=["labels"])


class QueueRequest(BaseModel):
    """`without` has the codes of the pairs that the labeller holds already or has skipped."""

    model_config = ConfigDict(extra="forbid")

    labeller: str
    count: int = Field(default=10, ge=1, le=100)
    without: list[str] = []


@dataclass(frozen=True)
class BlindPair:
    """A task and two responses, on shuffled sides. The code says which pair it is, and which way round."""

    code: str
    prompt: str
    criteria: str
    reference: str
    a: str
    b: str


@dataclass(frozen=True)
class Batch:
    """The next pairs, the labeller's name as it is stored, and how many labels they have on this run."""

    labeller: str
    labelled: int
    pairs: list[BlindPair]
    progress: Progress
    sentence: str


class Label(BaseModel):
    """A preference in terms of the sides as they were shown. Null takes the label back."""

    model_config = ConfigDict(extra="forbid")

    labeller: str
    code: str
    preference: Literal["A", "B", "tie"] | None


@router.get("/runs/{run}/label", include_in_schema=False)
def labelling_page(site: CurrentSite, run: str) -> HTMLResponse:
    """One pair at a time, with no model, judge or verdict."""
    with or_not_found():
        get_run(site.database, "grading", run)
    return site.page("label.html", run=run, max_name_chars=MAX_NAME_CHARS)


@router.post("/v1/gb/runs/{run}/queue")
def next_in_queue(site: CurrentSite, run: str, body: QueueRequest) -> Batch:
    """The pairs that a person should label next: disputed ones, mixed with a random slice."""
    loaded, name = _load(site, run), labeller_name(site.database, body.labeller)
    labels = human_labels(site.database, loaded)
    own = labels.by_labeller.get(name, {})
    done = {*own, *(_decode(loaded, code)[0] for code in body.without)}
    pairs = [_blind(loaded, row, name) for row in next_pairs(site.database, loaded, labels, body.count, done)]
    reached = progress(loaded, labels)
    return Batch(name, len(own), pairs, reached, reached.sentence)


@router.put("/v1/gb/runs/{run}/labels", status_code=204)
def save_label(site: CurrentSite, run: str, body: Label) -> None:
    """Store, change or take back one label."""
    loaded, name = _load(site, run), labeller_name(site.database, body.labeller)
    row, turn = _decode(loaded, body.code)
    if body.preference is None:
        withdraw(site.database, loaded, {name: {content_of(loaded.snapshot).pair_keys[row]}})
    else:
        put_label(site.database, loaded, name, row, turned(body.preference, turn))


def _load(site: Site, run: str) -> GradingRun:
    with or_not_found():
        return load_run(site.database, run)


def _decode(run: GradingRun, code: str) -> tuple[int, bool]:
    if pair := content_of(run.snapshot).decode(code):
        return pair
    raise NotFound(f"The code {excerpt(code)} names no pair of run {run.name}. Take one from its queue.")


def _blind(run: GradingRun, row: int, labeller: str) -> BlindPair:
    snapshot, content = run.snapshot, content_of(run.snapshot)
    turn = content.lot(row, f"side {labeller}".encode())[0] < 128
    a, b = (snapshot.responses[one].text for one in snapshot.pairs[row][:: -1 if turn else 1])
    return BlindPair(content.code(row, turn), **task_texts(snapshot.tasks[snapshot.pair_task[row]]), a=a, b=b)
