"""The audit trail."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from toolwharf.api.access import AnyKey
from toolwharf.api.replies import JsonReply, PageOf, Paging
from toolwharf.api.services import Wired
from toolwharf.core.events import ModelStep
from toolwharf.runs.run import Kind, Status

router = APIRouter(prefix="/v1/runs", tags=["runs"])


class RunView(BaseModel):
    id: str
    key_id: str
    kind: Kind
    name: str = Field(description="The agent of a turn, or the tool of a call.")
    conversation_id: str | None
    status: Status
    error: str | None
    started_at: float
    seconds: float | None
    prompt_tokens: int
    completion_tokens: int
    steps: list[ModelStep]


class CallView(BaseModel):
    id: str
    run_id: str
    key_id: str
    parent_id: str | None
    tool: str
    arguments: Any
    status: str = Field(description="`ok`, an error's type, or `outcome_unknown`.")
    result: Any = Field(description="The start of the result, or the error.")
    started_at: float
    seconds: float | None


class RunDetail(RunView):
    calls: list[CallView]


@router.get("", response_model=PageOf[RunView])
async def list_runs(
    caller: AnyKey, services: Wired, window: Paging, conversation_id: str | None = None
) -> Response:
    """Newest first."""
    page = await services.runs.stored.page(
        caller, conversation_id=conversation_id, limit=window.limit, after=window.after
    )
    return JsonReply(page)


@router.get("/{run_id}", response_model=RunDetail)
async def get_run(run_id: str, caller: AnyKey, services: Wired) -> Response:
    return JsonReply(await services.runs.stored.get(run_id, caller))
