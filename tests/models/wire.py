"""A server that answers with the very bytes that a test gives it, and ways to write those."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web

from toolwharf.models.protocol import ModelRequest

HELLO = [{"role": "user", "content": "Hello"}]
USAGE = {"prompt_tokens": 10, "completion_tokens": 5}


@dataclass
class Answer:
    """Each part is bytes to write, an event to wait for, or None to drop the connection."""

    parts: list
    status: int = 200
    content_type: str = "text/event-stream"
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict | None
    peer: tuple


class Wire:
    """Plays its answers in order and repeats the last. A callable one is given what was seen."""

    def __init__(self):
        self.origin = None
        self.hung_up = asyncio.Event()
        self.play(said("Hello."))

    def play(self, *answers):
        self.answers, self.seen = list(answers), []

    @property
    def body(self):
        return self.seen[-1].body

    async def handle(self, request):
        text = await request.read()
        headers = {name.lower(): value for name, value in request.headers.items()}
        peer = request.transport.get_extra_info("peername")
        self.seen.append(Seen(request.raw_path, headers, json.loads(text or "null"), peer))
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        answer = answer(self.seen[-1]) if callable(answer) else answer
        response = web.StreamResponse(
            status=answer.status, headers={"content-type": answer.content_type, **answer.headers}
        )
        try:
            for part in answer.parts:
                if part is None:
                    request.transport.close()
                elif isinstance(part, asyncio.Event):
                    await part.wait()
                else:
                    await response.prepare(request)
                    await response.write(part)
                    # Lets the client read each part by itself.
                    for _ in range(3):
                        await asyncio.sleep(0)
        except asyncio.CancelledError:
            self.hung_up.set()
            raise
        return response


@asynccontextmanager
async def open_wire(tls=None):
    wire = Wire()
    server = web.Server(wire.handle, handler_cancellation=True)
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls, backlog=1024).start()
    wire.origin = f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield wire
    finally:
        await runner.cleanup()


def as_json(value, status=200, **headers):
    return Answer([json.dumps(value).encode()], status, "application/json", headers)


def refused(status, message, **headers):
    return as_json({"error": {"message": message}}, status, **headers)


def event(value):
    return f"data: {json.dumps(value, ensure_ascii=False)}\n\n".encode()


def chunk(finish=None, **delta):
    return event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def ending(finish="stop"):
    return chunk(finish) + event({"choices": [], "usage": USAGE}) + b"data: [DONE]\n\n"


def said(text, finish="stop"):
    """Stream a text one character at a time."""
    return Answer([*(chunk(content=character) for character in text), ending(finish)])


def called(name, arguments):
    call = {"index": 0, "id": "c1", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return Answer([chunk(tool_calls=[call]), ending("tool_calls")])


def tool(name, parameters=None, description="Does something."):
    function = {"name": name, "description": description, "parameters": parameters or {}}
    return {"type": "function", "function": function}


def calls_of(reply):
    calls = reply.message.get("tool_calls", [])
    return [(call["function"]["name"], json.loads(call["function"]["arguments"])) for call in calls]


def after_a_call(name, arguments, result, call_id="c0"):
    function = {"name": name, "arguments": arguments}
    call = {"id": call_id, "type": "function", "function": function}
    return [
        *HELLO,
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


async def ask(model, messages=HELLO, tools=(), **options):
    """Return a streamed reply, and the text that was streamed as its content."""
    deltas = []
    request = ModelRequest(messages=messages, tools=tools, options=options)
    reply = await model.complete(request, deltas.append)
    return reply, "".join(delta.text for delta in deltas if delta.kind == "content")
