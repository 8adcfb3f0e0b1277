"""Tracebacks that show the script's own lines, and nothing of the worker or the libraries."""

import json
import os
from collections.abc import Iterable, Mapping
from traceback import FrameSummary, StackSummary, TracebackException

from toolwharf.sandbox.worker.bindings import ToolError

MAX_DETAIL_CHARS = 1000


def own_frames(frames: Iterable[FrameSummary], folder: str) -> StackSummary:
    """Keep the frames from the scratch folder. Only those have a relative name, or one below it."""
    kept = StackSummary()
    for frame in frames:
        if frame.line is not None:  # read while the name still finds the file
            frame.filename = frame.filename.removeprefix(folder + os.sep)
        if not frame.filename.startswith((os.sep, "<frozen ")):
            kept.append(frame)
    return kept


def describe(error: BaseException, folder: str, import_faults: Mapping[str, str]) -> str:
    whole = TracebackException.from_exception(error, compact=True)
    unread = [whole]
    while unread:
        part = unread.pop()
        part.stack = own_frames(part.stack, folder)
        unread += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    text = "".join(whole.format()).replace(folder + os.sep, "")
    return text + _advice(error, import_faults)


def _advice(error: BaseException, import_faults: Mapping[str, str]) -> str:
    if isinstance(error, ToolError) and error.details:
        return f"Details: {json.dumps(error.details, default=str)[:MAX_DETAIL_CHARS]}"
    if isinstance(error, ImportError):
        faults = [fault for name, fault in import_faults.items() if repr(name) in str(error)]
        return "\n".join(faults)
    if isinstance(error, TypeError | AttributeError) and "coroutine" in str(error):
        return "Tools are async: put `await` before the call."
    if isinstance(error, PermissionError):
        return "The sandbox has no network or subprocesses, and no files but its working folder."
    return ""
