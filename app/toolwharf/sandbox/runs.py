"""One run as the service sees it, wherever the code executes."""

import asyncio
import signal
from collections import Counter
from dataclasses import dataclass
from typing import Any, Protocol

from toolwharf.core.context import CallContext
from toolwharf.core.errors import ToolError, ToolwharfError, Unavailable
from toolwharf.core.events import Outcome
from toolwharf.core.jsontext import Json
from toolwharf.sandbox.imports import Modules, modules_of
from toolwharf.sandbox.protocol import Ended, Limit, Output, Request, Result

MAX_CALLS_IN_FLIGHT = 32
MAX_TRACEBACK_BYTES = 8000
WRITE_GRACE_SECONDS = 5


@dataclass(frozen=True)
class RunResult:
    stdout: str
    stderr: str
    value: Any

    def as_json(self) -> Json:
        return {"stdout": self.stdout, "stderr": self.stderr, "value": self.value}


class CannotStart(ToolwharfError):
    """A kind of sandbox does not work here. The message is for the operator."""


def unavailable(reason: str) -> ToolError:
    return ToolError(f"The code did not run. {reason}", type="sandbox_unavailable")


class Calls:
    """A run's way to the dispatcher. With no context, it has no tools."""

    def __init__(self, context: CallContext | None, max_calls: int) -> None:
        self._context = context.chosen_by("code") if context else None
        self._left = self._max_calls = max_calls
        self._turns = asyncio.Semaphore(MAX_CALLS_IN_FLIGHT)
        self._is_write: dict[asyncio.Task[Outcome], bool] = {}
        self.modules = modules_of(context.catalog) if context else Modules({})
        # The writes that took effect or may have, for whoever thinks of running the script again.
        self.writes: Counter[str] = Counter()

    async def call(self, name: str, arguments: Json) -> Outcome:
        if not self._context or self._left <= 0:
            message = f"A run may make {self._max_calls} tool calls. Ask for more in each call."
            return Outcome(error=ToolError(message, type="limit_exceeded"))
        self._left -= 1
        async with self._turns:
            if not self._context:
                raise asyncio.CancelledError
            tool = self._context.catalog.get(name)
            is_write = tool is not None and tool.effect == "write"
            task = asyncio.create_task(self._dispatch(self._context, name, arguments, is_write))
            self._is_write[task] = is_write
            task.add_done_callback(self._is_write.pop)
            return await asyncio.shield(task)

    async def close(self, *, patient: bool) -> None:
        """End the calls in flight. A write that is cut off has no known outcome, so it may wait."""
        self._context = None
        try:
            writes = [task for task, is_write in self._is_write.items() if is_write]
            if writes and patient:
                await asyncio.wait(writes, timeout=WRITE_GRACE_SECONDS)
        finally:
            for task in self._is_write:
                task.cancel()
            await asyncio.gather(*self._is_write, return_exceptions=True)

    async def _dispatch(
        self, context: CallContext, name: str, arguments: Json, is_write: bool
    ) -> Outcome:
        self.writes[name] += is_write
        try:
            outcome = await context.call(name, arguments)
        except Unavailable as error:
            outcome = Outcome(error=ToolError(str(error), type=error.code))
        if outcome.error and outcome.error.type in _NEVER_SENT:
            self.writes[name] -= is_write
        return outcome


_NEVER_SENT = {"denied", "invalid_arguments", "invalid_schema", "rate_limited", "unavailable"}


class Runner(Protocol):
    """An interpreter: CPython in the worker, or Monty."""

    guide: str
    # What keeps it from running code just now.
    problem: str | None

    async def start(self) -> None:
        """Return soon, or raise CannotStart."""

    async def prepared(self) -> None:
        """Return once whatever is slow about starting is done, or raise CannotStart."""

    async def run(self, request: Request, calls: Calls) -> tuple[Result | None, Ended]: ...

    async def missing_modules(self, names: list[str]) -> set[str]: ...

    async def close(self) -> None: ...


def conclude(request: Request, result: Result | None, ended: Ended) -> RunResult:
    """Turn a run's last messages, which its script may have forged, into a result or an error."""
    # Room for the note on what was left out, and for bytes that became replacement characters.
    room = request.max_output_bytes + 100
    stdout, stderr = _within(ended.stdout, room), _within(ended.stderr, room)
    limit = ended.limit or (result.limit if result else None)
    traceback = _within(result.traceback or "", MAX_TRACEBACK_BYTES) if result else ""
    if limit:
        kind = "timeout" if limit == "time" else "limit_exceeded"
        message = f"{_past(limit, request)}\n{traceback}"
    elif not result:
        kind, message = "script_failed", f"The script ended abruptly, {_how(ended.status)}."
    elif traceback:
        kind, message = "script_failed", traceback
    else:
        return RunResult(stdout, stderr, result.value)
    raise ToolError(message.strip(), type=kind, stdout=stdout, stderr=stderr)


def _within(text: str, max_bytes: int) -> str:
    if len(text) <= max_bytes:
        return text
    output = Output(max_bytes)
    output.add(text.encode(errors="replace"))
    return output.text()


def _past(limit: Limit, request: Request) -> str:
    return {
        "time": f"The script was stopped after {request.timeout_seconds:g} s. "
        "Do less, or make calls together with asyncio.gather.",
        "memory": f"The script ran out of its {request.memory_bytes >> 20} MB of memory. "
        "Work on a part of the data at a time.",
        "scratch": f"The script's files outgrew its {request.scratch_bytes >> 20} MB folder, "
        "or were too many. Write less.",
        "threads": "The script started too many threads. Use asyncio.",
    }[limit]


def _how(status: int) -> str:
    names = {-number.value: number.name for number in signal.Signals}
    return f"by {names[status]}" if status in names else f"with status {status}"
