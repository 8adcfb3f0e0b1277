"""Learn from a server's refusals which optional fields it does not take."""

import re

from toolwharf.core.jsontext import Json

_UNSUPPORTED = re.compile(
    r"unsupported|not support|unknown|unrecognized|unexpected|not permitted|not allowed|extra_forb",
    re.I,
)
# A reply is still what the caller asked for without these, unlike `stop` or `response_format`.
_DISPENSABLE = (
    "stream_options",
    "parallel_tool_calls",
    "temperature",
    "top_p",
    "seed",
    "frequency_penalty",
    "presence_penalty",
    "reasoning_effort",
    "user",
)
_OTHER_LIMIT = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_SIGNATURES = ("reasoning_content", "reasoning_details")
# LiteLLM's own additions, which reach a direct model after a fallback.
_FOREIGN = frozenset({"thinking_blocks", "reasoning_items", "provider_specific_fields"})
_SIGNED_ID = "__thought__"


class Quirks:
    def __init__(self, limit_name: str) -> None:
        self._limit_name = limit_name
        self._refused: set[str] = set()
        # A model may refuse one value and take the next, and one caller must not decide for all.
        self._refused_values: dict[str, object] = {}

    def apply(self, body: Json) -> Json:
        fitted = {
            self._limit_name if name == "max_tokens" else name: value
            for name, value in body.items()
            if name not in self._refused and self._refused_values.get(name, self) != value
        }
        unwanted = _FOREIGN | self._refused.intersection(_SIGNATURES)
        fitted["messages"] = [_plain(message, unwanted) for message in body["messages"]]
        return fitted

    def learn(self, sent: Json, refusal: str) -> bool:
        """Tell whether the request is worth sending again, fitted anew."""
        named = set(re.findall(r"\w+", refusal))
        if "stream_options" in named and "stream_options" in sent:
            self._refused.add("stream_options")
            return True
        if not _UNSUPPORTED.search(refusal):
            return False
        for name in named.intersection(_OTHER_LIMIT, sent):
            self._limit_name = _OTHER_LIMIT[name]
            return True
        if signatures := named.intersection(_SIGNATURES):
            self._refused |= signatures
            return any(name in message for message in sent["messages"] for name in signatures)
        refused = {name: sent[name] for name in _DISPENSABLE if name in named and name in sent}
        self._refused_values |= refused
        return bool(refused)


def _plain(message: Json, unwanted: frozenset[str]) -> Json:
    if message.get("role") == "tool" and _SIGNED_ID in str(message.get("tool_call_id")):
        return message | {"tool_call_id": message["tool_call_id"].partition(_SIGNED_ID)[0]}
    if not message.get("tool_calls"):
        return message
    calls = [
        {name: value for name, value in call.items() if name not in unwanted}
        | {"id": str(call.get("id")).partition(_SIGNED_ID)[0]}
        for call in message["tool_calls"]
    ]
    kept = {name: value for name, value in message.items() if name not in unwanted}
    return kept | {"tool_calls": calls}
