"""Tools in the <tool_call> text that small models are trained on, where a template has none."""

import json
from collections.abc import Callable

from toolwharf.core.jsontext import Json, dumps
from toolwharf.models.adapted import chosen_tool
from toolwharf.models.events import parse_json
from toolwharf.models.protocol import Delta, Model, ModelReply, ModelRequest
from toolwharf.models.transcript import retell

_PREAMBLE = """\
You have access to the following tools:
<tools>
{tools}
</tools>

To call a tool, reply with only:
<tool_call>
{{"name": "tool name", "arguments": {{"argument": "value"}}}}
</tool_call>
Its result comes back in <tool_response> tags. Then answer the user in a plain sentence."""


class TaggedModel:
    """Writes the prompt. `TextCalls`, around it, reads the calls."""

    def __init__(self, model: Model) -> None:
        self._model = model

    async def complete(
        self, request: ModelRequest, on_delta: Callable[[Delta], None] | None = None
    ) -> ModelReply:
        options = dict(request.options)
        chosen, choice = chosen_tool(options), options.pop("tool_choice", None)
        options.pop("parallel_tool_calls", None)
        functions = [tool["function"] for tool in request.tools]
        if chosen or choice == "required":
            allowed = [function for function in functions if chosen in (None, function["name"])]
            options["response_format"] = _call_format(allowed)
        # The tools come first and stay even when none may be used, because reading them is slow
        # and the server skips whatever start a prompt shares with an earlier one.
        messages = retell(
            request.messages,
            preamble=_PREAMBLE.format(tools="\n".join(map(dumps, functions))) if functions else "",
            write_assistant=_write_assistant,
            write_result=lambda result: f"<tool_response>\n{result}\n</tool_response>",
            closing="Answer without using a tool." if choice == "none" else "",
        )
        return await self._model.complete(
            ModelRequest(messages=messages, options=options), on_delta
        )


def _write_assistant(text: str, calls: list[Json]) -> str:
    written = (
        json.dumps({"name": c["name"], "arguments": parse_json(c["arguments"])}, ensure_ascii=False)
        for c in calls
    )
    return "\n".join([text, *(f"<tool_call>\n{call}\n</tool_call>" for call in written)]).strip()


def _call_format(functions: list[Json]) -> Json:
    """Leave the model no choice but to write one call."""
    names = [function["name"] for function in functions]
    members = {"name": {"enum": names}, "arguments": {"type": "object"}}
    schema = {"type": "object", "properties": members, "required": [*members]}
    return {"type": "json_schema", "json_schema": {"schema": schema}}
