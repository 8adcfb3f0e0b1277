"""Tracebacks that show the script's own lines, and nothing of the worker or the libraries."""

import asyncio
import json
import socket
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from traceback import FrameSummary, StackSummary, TracebackException, extract_stack
from types import FrameType
from typing import Any

from toolwharf.sandbox.worker.bindings import ToolError

MAX_DETAIL_CHARS = 1000
MAX_PLACES = 10


@dataclass(frozen=True)
class Tracebacks:
    # A script's own code is its text, and whatever it imports from its folder.
    filename: str
    folder: str
    import_faults: Mapping[str, str]

    def of_error(self, error: BaseException) -> str:
        whole = TracebackException.from_exception(error, compact=True)
        unread = [whole]
        while unread:
            part = unread.pop()
            part.stack = self._own(part.stack)
            unread += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
        text = "".join(whole.format(chain=not isinstance(error, MemoryError)))
        return text.replace(f"{self.folder}/", "") + _advice(error, self.import_faults)

    def of_moment(self, frame: FrameType | None) -> str:
        """Say where the script is running, and where its tasks are waiting."""
        frames = extract_stack(frame)
        with suppress(RuntimeError):  # no event loop is running
            for task in asyncio.all_tasks():
                waiting: Any = task.get_coro()
                while (inner := getattr(waiting, "cr_frame", None)) and not waiting.cr_running:
                    frames += extract_stack(inner, limit=1)
                    waiting = waiting.cr_await
        places = list(dict.fromkeys(self._own(frames).format()))[-MAX_PLACES:]
        text = "".join(places).replace(f"{self.folder}/", "")
        return text and f"It was at:\n{text}"

    def _own(self, frames: Iterable[FrameSummary]) -> StackSummary:
        return StackSummary.from_list(
            frame
            for frame in frames
            if frame.filename == self.filename or frame.filename.startswith(self.folder)
        )


def _advice(error: BaseException, import_faults: Mapping[str, str]) -> str:
    if isinstance(error, ToolError) and error.details:
        return f"Details: {json.dumps(error.details, default=str)[:MAX_DETAIL_CHARS]}"
    if isinstance(error, ImportError):
        faults = [fault for name, fault in import_faults.items() if repr(name) in str(error)]
        return "\n".join(faults)
    if isinstance(error, TypeError | AttributeError) and "coroutine" in str(error):
        return "Tools are async: put `await` before the call."
    cause = getattr(error, "reason", error)  # urllib wraps it
    if isinstance(cause, PermissionError | socket.gaierror):
        return "The sandbox has no network or subprocesses, and no files but its working folder."
    return ""
