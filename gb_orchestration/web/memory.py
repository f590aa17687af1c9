"""The routes of eval mode: the built-in memory, on Gligabao's wire."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from gb_orchestration.errors import GbError
from gb_orchestration.files.documents import validate
from gb_orchestration.files.values import flaw
from gb_orchestration.memory import service
from gb_orchestration.memory.asking import Asker, CallFailed
from gb_orchestration.memory.dataset import Dataset, Json
from gb_orchestration.memory.query import query
from gb_orchestration.memory.remember import remember
from gb_orchestration.memory.requests import ChunkSize, Remembered, Text
from gb_orchestration.memory.stages import (
    GLIGABAO_STAGES,
    check_stages,
    default_profile,
    no_default_profile,
    stage_profiles,
)
from gb_orchestration.memory.times import stamp
from gb_orchestration.memory.trajectory import recording
from gb_orchestration.models.provider import can
from gb_orchestration.web.errors import NotFound
from gb_orchestration.web.site import CurrentSite, Site

router = APIRouter(prefix="/v1/gb", tags=["Eval mode"])

_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
_RFC_3339 = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$"


def _base_profile(site: CurrentSite) -> str:
    if (name := default_profile(site.project)) is None:
        raise HTTPException(503, f"{no_default_profile(site.project)}, and start gb serve again.")
    return name


BaseProfile = Annotated[str, Depends(_base_profile)]


class _Call(BaseModel):
    user_id: str = Field(min_length=1, max_length=256)
    dataset: str = Field(pattern=_NAME)
    session_id: str | None = None
    models: dict[str, str] | None = Field(default=None, description="A profile or a model for each stage.")


class RememberCall(_Call, Remembered):
    """A text for a dataset."""

    model_config = ConfigDict(extra="ignore")

    reference_time: str | None = Field(default=None, pattern=_RFC_3339)
    reasoning: dict[str, str] | None = Field(default=None, description="A thinking level for each stage.")
    chunk_size: ChunkSize = None


class QueryCall(_Call):
    """A question for a dataset."""

    query: Text
    reasoning: str | None = None


@router.post("/eval/remember")
async def eval_remember(site: CurrentSite, base: BaseProfile, call: RememberCall) -> JSONResponse:
    """Remember a text, and return what was stored with the call's trajectory. A failed call stores nothing."""
    item = validate(Remembered, call.model_dump(include=set(Remembered.model_fields)), "The request")
    if item.gligabao_only:
        raise GbError(f"The request: {item.gligabao_only}.")

    async def work(asker: Asker) -> Json:
        if item.web_search and not can(searcher := asker.models.profiles["web_search"], "web_search"):
            raise GbError(f"{searcher.model} cannot search the web. Name another model for web_search.")
        async with service.changing(site.database, call.user_id, call.dataset) as dataset:
            reply = await remember(dataset, asker, item, stamp(), call.chunk_size)
        return {"user_id": call.user_id, "dataset": call.dataset, **reply}

    return await _traced(site, base, call, call.reasoning or {}, "gb-remember", item.text, work)


@router.post("/eval/query")
async def eval_query(site: CurrentSite, base: BaseProfile, call: QueryCall) -> JSONResponse:
    """Answer a question from a dataset, with the evidence and the call's trajectory."""

    async def work(asker: Asker) -> Json:
        return await query(_dataset(site, call.user_id, call.dataset), asker, call.query, stamp())

    reasoning = {"query": call.reasoning} if call.reasoning else {}
    return await _traced(site, base, call, reasoning, "gb-query", call.query, work)


@router.get("/datasets/{name}/graph")
def dataset_graph(site: CurrentSite, name: str, user_id: Annotated[str, Query(min_length=1)]) -> Json:
    """A dataset's entities and edges, the closed ones too."""
    return {"dataset": name, **_dataset(site, user_id, name).graph(), "models": []}


def _dataset(site: Site, user_id: str, name: str) -> Dataset:
    if flaw([user_id, name]) or (dataset := service.load(site.database, user_id, name)) is None:
        raise NotFound("dataset not found")  # Gligabao's words, which its clients match
    return dataset


async def _traced(
    site: Site,
    base: str,
    call: _Call,
    reasoning: Mapping[str, str],
    agent: str,
    text: str,
    work: Callable[[Asker], Awaitable[Json]],
) -> JSONResponse:
    check_stages(call.models or {}, reasoning, GLIGABAO_STAGES)
    profiles = stage_profiles(site.project, base, call.models or {}, reasoning)
    kept: list[Json] = []
    try:
        with recording(kept, agent, call.session_id or call.dataset, text) as trajectory:
            async with service.asking(site.project, site.database, profiles, trajectory) as asker:
                status, reply = 200, await work(asker)
    except CallFailed as failure:
        status, reply = 502, {"error": str(failure)}
    return JSONResponse(reply | {"trajectory_id": trajectory.id, "trajectory": kept[0]}, status)
