"""The official SDK's client, over each transport and in each protocol era."""

import json
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from tests.support.serving import ADMIN_KEY

WAYS = ["stateless", "handshake", "sse"]


@asynccontextmanager
async def connect(service, way="stateless", *, key=ADMIN_KEY, query="", **options):
    headers = {"authorization": f"Bearer {key}"}
    async with httpx2.AsyncClient(headers=headers, timeout=120) as http:
        if way == "sse":
            transport = sse_client(f"{service.url}/mcp/sse{query}", headers, timeout=120)
        else:
            transport = streamable_http_client(f"{service.url}/mcp{query}", http_client=http)
        mode = "auto" if way == "stateless" else "legacy"
        async with Client(transport, mode=mode, **options) as client:
            yield client


async def listed(client):
    tools, cursor = {}, None
    while True:
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            return tools


async def call(client, tool, /, **arguments):
    """The JSON that a model would read."""
    return json.loads((await client.call_tool(tool, arguments)).content[0].text)


class Person:
    """Answers every dialog alike, and remembers what it showed."""

    def __init__(self, action):
        self.action, self.shown = action, []

    async def __call__(self, context, params):
        self.shown.append(params.message)
        return types.ElicitResult(action=self.action, content={})
