"""What happens during a call, for whoever watches the turn."""

from dataclasses import dataclass
from typing import Any, Literal

from toolwharf.core.errors import ToolError
from toolwharf.core.jsontext import Json


@dataclass(frozen=True)
class Outcome:
    """How a call ended: a result or an error."""

    result: Any = None
    error: ToolError | None = None

    @property
    def ok(self) -> bool:
        return self.error is None

    def unwrap(self) -> Any:
        if self.error:
            raise self.error
        return self.result

    def as_json(self) -> Json:
        if self.error:
            return {"ok": False, "error": self.error.as_json()}
        return {"ok": True, "result": self.result}


@dataclass(frozen=True, kw_only=True)
class CallStarted:
    id: str
    tool: str
    arguments: Json
    # The call that made this one: a script, or `tool_store`.
    parent_id: str | None
    started_at: float


@dataclass(frozen=True, kw_only=True)
class CallFinished:
    call: CallStarted
    outcome: Outcome
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Stage:
    """Progress of work that has steps, such as the code pipeline or a model's download."""

    name: str
    status: Literal["started", "passed", "failed", "waiting"]
    detail: str = ""


@dataclass(frozen=True, kw_only=True)
class ModelStep:
    """One request to a model has ended."""

    profile: str
    started_at: float
    seconds: float
    prompt_tokens: int
    completion_tokens: int


CallEvent = CallStarted | CallFinished | Stage | ModelStep
