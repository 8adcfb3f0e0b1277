"""The SDK's exceptions, as errors for the operator or for the model."""

from dataclasses import dataclass

from mcp.shared.exceptions import ConnectionClosedError, MCPError
from pydantic import ValidationError

from toolwharf.core.errors import SourceError, ToolError
from toolwharf.core.faults import fault_path, fault_text
from toolwharf.core.redaction import Scrubber
from toolwharf.sources.mcp.program import Program
from toolwharf.sources.mcp.remote import Remote

MAX_REASON_CHARS = 500


@dataclass(frozen=True)
class Failures:
    source: str
    peer: Program | Remote
    scrub: Scrubber

    def of_listing(self, error: BaseException) -> SourceError:
        if isinstance(cause := innermost(error), SourceError):
            return cause
        reason = self._reason(error)
        return SourceError(f"{self.peer.label} cannot be used: {reason}. {self.peer.explain()}")

    def of_call(self, error: Exception) -> ToolError:
        reason = self._reason(error)
        if isinstance(error, ConnectionClosedError):
            return ToolError(
                f"{self.source} gave no answer: {reason}. The call is not repeated, because it "
                "may have taken effect: check first.",
                type="outcome_unknown",
            )
        if isinstance(error, MCPError):
            was_refused = isinstance(self.peer, Remote) and (self.peer.status or 0) >= 400
            advice = f" {self.peer.explain()}" if was_refused else ""
            return ToolError(f"{self.source} answered: {reason}.{advice}", code=error.code)
        return ToolError(f"{self.source} got the call, but its answer cannot be used: {reason}.")

    def _reason(self, error: BaseException) -> str:
        error = innermost(error)
        if isinstance(error, TimeoutError):
            return "it has stopped answering"
        if isinstance(error, ValidationError):
            fault = error.errors()[0]
            text = f"it broke the protocol: `{'.'.join(fault_path(fault))}` {fault_text(fault)}"
        else:
            # An HTTP library's message goes on to quote the whole address.
            text = str(error).partition(" for url ")[0] or type(error).__name__
        return self.scrub(text)[:MAX_REASON_CHARS].rstrip(". ")


def innermost(error: BaseException) -> BaseException:
    if isinstance(error, BaseExceptionGroup):
        return innermost(error.exceptions[0])
    if isinstance(error, ConnectionClosedError) and error.__cause__:
        return error.__cause__
    return error
