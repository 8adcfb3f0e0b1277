"""Sort a provider's refusals by who can fix them."""

import re
from collections.abc import Mapping
from typing import Any

from toolwharf.core.errors import ModelError, RequestError, ToolwharfError
from toolwharf.core.jsontext import dumps
from toolwharf.core.redaction import REDACTED, Scrubber, redact

MAX_DETAIL_CHARS = 600

_TOO_LONG = re.compile(
    r"context.?(?:length|window|size)|prompt is too long|too many (?:input )?tokens|"
    r"input token count",
    re.I,
)
# Some providers answer 400 to what the caller cannot help.
_NOT_THE_CALLERS = re.compile(
    r"api.?key|credit|billing|quota|(?:invalid|unknown|valid) model|no models? (?:is )?loaded|"
    r"model.{0,80}(?:not found|not exist|decommissioned)|failed to call a function",
    re.I,
)
_NO_TOOLS = re.compile(r"not support (?:tool|function)|enable-auto-tool-choice|--jinja", re.I)
# OpenAI quotes both ends of a wrong key.
_MASKED_KEY = re.compile(r"[\w-]{1,16}\*{4,}[\w-]*")


class ModelUnavailable(ModelError):
    """A failure that another model, or the same one later, may not share."""

    def __init__(self, message: str, *, retry_after_seconds: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class ContextFull(RequestError):
    code = "context_length_exceeded"


class Failures:
    """Words the failures of one model, with its secrets taken out."""

    def __init__(self, label: str, secrets: list[str]) -> None:
        self._label = label
        self._scrub = Scrubber(secrets)

    def refusal(
        self, status: int, detail: str, headers: Mapping[str, str] | None = None
    ) -> ToolwharfError:
        said = f"{self._label} answered {status}: {self.clean(detail)}"
        if "input is not supported" in detail:  # llama.cpp's 500 for an image or a sound
            return RequestError(f"{self._label} reads only text.", param="messages")
        if status in (408, 409, 429) or (status >= 500 and not _NO_TOOLS.search(detail)):
            return ModelUnavailable(said, retry_after_seconds=_retry_after(headers or {}))
        if status in (401, 403):
            return ModelError(f"{said} Check the profile's api_key (TOOLWHARF_MODEL_API_KEY).")
        if _NO_TOOLS.search(detail):
            return ModelError(f"{said} Pick another model, or set `tool_format: react`.")
        if status not in (400, 413, 422) or _NOT_THE_CALLERS.search(detail):
            return ModelError(f"{said} Check the profile's model, base_url and account.")
        if _TOO_LONG.search(detail):
            return ContextFull(
                f"{said} Shorten the conversation, or correct the profile's context_tokens.",
                param="messages",
            )
        return RequestError(said)

    def unreachable(self, cause: str) -> ModelUnavailable:
        return ModelUnavailable(
            f"{self._label} cannot be reached: {self.clean(cause)} "
            "Check that it is running, and the profile's base_url."
        )

    def silent(self, seconds: float) -> ModelUnavailable:
        return ModelUnavailable(
            f"{self._label} sent nothing for {seconds:g} seconds. "
            "If it is just slow, raise the profile's timeout_seconds."
        )

    def broken(self, cause: str) -> ModelUnavailable:
        return ModelUnavailable(f"{self._label} gave no whole reply: {self.clean(cause)}")

    def clean(self, detail: str) -> str:
        """Make a provider's words one short sentence that is safe to show."""
        text = " ".join(self._scrub(detail)[: MAX_DETAIL_CHARS * 4].split())
        text = _MASKED_KEY.sub(REDACTED, redact(text))[:MAX_DETAIL_CHARS]
        return f"{text.rstrip('.') or 'no reason given'}."


def error_text(body: Any) -> str:
    """Find the message in any of the error shapes that servers use."""
    if isinstance(body, list) and len(body) == 1:
        return error_text(body[0])
    if isinstance(body, dict):
        for name in ("error", "message", "detail"):
            if body.get(name):
                # OpenRouter says "Provider returned error", and keeps the reason here.
                metadata = body.get("metadata")
                reason = metadata.get("raw", "") if isinstance(metadata, dict) else ""
                return f"{error_text(body[name])} {reason}".strip()
    return body if isinstance(body, str) else dumps(body)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    try:
        return max(0.0, float(headers.get("retry-after", "")))
    except ValueError:
        return None
