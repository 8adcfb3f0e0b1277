"""What a turn gives: events as it goes, and a reply at its end."""

from dataclasses import dataclass
from typing import Literal

from toolwharf.core.events import CallEvent
from toolwharf.core.jsontext import Json
from toolwharf.models.protocol import Delta, Usage

TurnEvent = CallEvent | Delta
Limit = Literal["max_calls", "max_repeats", "timeout_seconds"]


@dataclass(frozen=True, kw_only=True)
class Reply:
    run_id: str
    agent: str
    # Every piece of text that was streamed, and the calls to the caller's own tools.
    message: Json
    reasoning: str
    finish_reason: str
    usage: Usage
    # The `toolwharf` member of the response.
    report: Json
