"""What every contender talks to: a small shop API, and a stand-in for a model that costs little.

The stand-in calls `get_item` once. If it is then shown the item, it answers in 200 chunks.
"""

import asyncio
import json
import sys

from aiohttp import web

CHUNKS = 200
WORD = "word "
ITEM = {"id": 7, "name": "brass lantern", "price": 19.5, "quantity": 42, "tags": ["light", "deck"]}
_THINGS = ("item", "order", "supplier", "invoice", "shipment")
_USAGE = {"prompt_tokens": 500, "completion_tokens": CHUNKS, "total_tokens": 500 + CHUNKS}


def document(origin: str) -> dict:
    """Ten operations: five kinds of thing, each listed and read."""

    def operation(name: str, summary: str, parameter: dict) -> dict:
        found = {"description": "Found", "content": {"application/json": {}}}
        fields = {"parameters": [parameter], "responses": {"200": found}}
        return {"get": {"operationId": name, "summary": summary, **fields}}

    by_id = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
    by_name = {"name": "name", "in": "query", "schema": {"type": "string"}}
    paths = {}
    for thing in _THINGS:
        paths[f"/{thing}s"] = operation(f"list_{thing}s", f"List the shop's {thing}s.", by_name)
        paths[f"/{thing}s/{{id}}"] = operation(f"get_{thing}", f"Read one shop {thing}.", by_id)
    info = {"title": "Shop", "version": "1"}
    return {"openapi": "3.1.0", "info": info, "servers": [{"url": origin}], "paths": paths}


def _frame(delta: dict | None, finish_reason: str | None = None, **extra: dict) -> bytes:
    choices = (
        [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
    )
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return f"data: {json.dumps({**head, 'choices': choices, **extra})}\n\n".encode()


# LiteLLM takes a hundred identical chunks for a stuck model.
_ANSWER = [_frame({"content": WORD.upper() if n % 2 else WORD}) for n in range(CHUNKS)]


def _frames(body: dict) -> list[bytes]:
    last = body["messages"][-1]
    if last["role"] == "tool":
        return [*(_ANSWER if ITEM["name"] in last["content"] else []), _frame({}, "stop")]
    names = [tool["function"]["name"] for tool in body["tools"]]
    function = {
        "name": "get_item" if "get_item" in names else "shop__get_item",
        "arguments": '{"id": 7}',
    }
    call = {"index": 0, "id": "call_1", "type": "function", "function": function}
    return [_frame({"tool_calls": [call]}), _frame({}, "tool_calls")]


async def _complete(request: web.Request) -> web.StreamResponse:
    pause_seconds = float(request.match_info["pause_ms"]) / 1000
    frames = _frames(await request.json())
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    await response.write(_frame({"role": "assistant"}))
    for frame in frames:
        await response.write(frame)
        if pause_seconds:
            await asyncio.sleep(pause_seconds)
    await response.write_eof(_frame(None, usage=_USAGE) + b"data: [DONE]\n\n")
    return response


async def _document(request: web.Request) -> web.Response:
    return web.json_response(document(str(request.url.origin())))


async def _item(request: web.Request) -> web.Response:
    return web.json_response(ITEM)


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/pause/{pause_ms}/v1/chat/completions", _complete)
    app.router.add_get("/openapi.json", _document)
    app.router.add_get("/items/{id}", _item)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), backlog=2048, print=None)
