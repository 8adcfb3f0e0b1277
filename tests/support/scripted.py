"""A model that speaks OpenAI's protocol and says what the test tells it to."""

import asyncio
import inspect
import json
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass

from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from tests.support.serving import serve_app

USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


@dataclass
class Say:
    """A step in full. A bare string is text, a list is (tool, arguments) pairs, an int a status."""

    text: str = ""
    calls: list | tuple = ()
    reasoning: str = ""
    finish_reason: str | None = None
    breaks_off: bool = False
    hangs: bool = False


class ScriptedModel:
    """Plays its steps in order and repeats the last. A callable step is given the request."""

    def __init__(self):
        self.url = None
        self.app = Starlette(routes=[Route("/v1/chat/completions", self._answer, methods=["POST"])])
        self.play("Hello.")

    def play(self, *steps):
        self.steps, self.requests = list(steps), []
        self.hung_up = threading.Event()

    def offered(self, request=0):
        return [tool["function"]["name"] for tool in self.requests[request].get("tools", [])]

    def tool_results(self, request=-1):
        return [m["content"] for m in self.requests[request]["messages"] if m["role"] == "tool"]

    async def _answer(self, request):
        body = await request.json()
        self.requests.append(body)
        step = self.steps.pop(0) if len(self.steps) > 1 else self.steps[0]
        step = step(body) if inspect.isfunction(step) else step
        if isinstance(step, JSONResponse):
            return step
        if isinstance(step, int):
            return JSONResponse({"error": {"message": "scripted failure"}}, step)
        if not isinstance(step, Say):
            step = Say(text=step) if isinstance(step, str) else Say(calls=step)
        if body.get("stream"):
            return StreamingResponse(self._stream(step), media_type="text/event-stream")
        return StreamingResponse(self._whole(step), media_type="application/json")

    async def _hang(self):
        hung_up = self.hung_up
        try:
            await asyncio.Event().wait()
        finally:
            hung_up.set()

    async def _whole(self, step):
        if step.hangs:
            await self._hang()
        message = {"role": "assistant", "content": step.text or None}
        message |= {"tool_calls": _calls(step)} if step.calls else {}
        message |= {"reasoning_content": step.reasoning} if step.reasoning else {}
        choice = {"index": 0, "message": message, "finish_reason": _finish(step)}
        text = _envelope("chat.completion", [choice], usage=USAGE)
        yield text[:20] if step.breaks_off else text

    async def _stream(self, step):
        def chunk(delta, finish=None):
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            return f"data: {_envelope('chat.completion.chunk', [choice])}\n\n"

        yield chunk({"role": "assistant"})
        if step.reasoning:
            yield chunk({"reasoning_content": step.reasoning})
        for start in range(0, len(step.text), 4):
            yield chunk({"content": step.text[start : start + 4]})
        for index, call in enumerate(_calls(step)):
            yield chunk({"tool_calls": [{"index": index, **call}]})
        if step.hangs:
            await self._hang()
        if not step.breaks_off:
            yield chunk({}, _finish(step))
            yield f"data: {_envelope('chat.completion.chunk', [], usage=USAGE)}\n\ndata: [DONE]\n\n"


def _finish(step):
    return step.finish_reason or ("tool_calls" if step.calls else "stop")


def _calls(step):
    return [
        {
            "id": f"call_{uuid.uuid4().hex[:12]}",
            "type": "function",
            "function": {"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)},
        }
        for name, a in step.calls
    ]


def _envelope(kind, choices, **extra):
    head = {"id": "scripted", "object": kind, "created": 1, "model": "scripted"}
    return json.dumps({**head, "choices": choices, **extra})


@contextmanager
def scripted_model():
    model = ScriptedModel()
    with serve_app(model.app) as origin:
        model.url = f"{origin}/v1"
        yield model
