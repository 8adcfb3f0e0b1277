"""openai-agents behind the least that can stream it. It has no keys, and records nothing."""

import json
import os
import sys

import httpx
import uvicorn
from agents import Agent, FunctionTool, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
from openai import AsyncOpenAI
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

shop = httpx.AsyncClient(base_url=os.environ["SHOP_URL"])


def as_tool(path, operation):
    async def call(context, arguments):
        return (await shop.get(path.format(**json.loads(arguments)))).text

    members = {each["name"]: each["schema"] for each in operation["parameters"]}
    schema = {"type": "object", "properties": members}
    return FunctionTool(operation["operationId"], operation["summary"], schema, call)


set_tracing_disabled(True)
paths = httpx.get(f"{os.environ['SHOP_URL']}/openapi.json").json()["paths"]
client = AsyncOpenAI(base_url=os.environ["MODEL_URL"], api_key="unused")
agent = Agent(
    name="shop",
    instructions="Answer with your tools.",
    model=OpenAIChatCompletionsModel("m", client),
    tools=[as_tool(path, item["get"]) for path, item in paths.items()],
)


async def chat(request):
    run = Runner.run_streamed(agent, (await request.json())["messages"])

    async def frames():
        async for event in run.stream_events():
            if event.type == "raw_response_event" and event.data.type.endswith("output_text.delta"):
                chunk = {"choices": [{"delta": {"content": event.data.delta}}]}
                yield f"data: {json.dumps(chunk)}\n\n"

    return StreamingResponse(frames(), media_type="text/event-stream")


app = Starlette(routes=[Route("/v1/chat/completions", chat, methods=["POST"])])
uvicorn.run(app, port=int(sys.argv[1]), log_level="warning")
