"""Joins a host that speaks only stdio to a running service. Messages pass through unchanged."""

from typing import Any

import anyio
import httpx2
from mcp import types
from mcp.client.streamable_http import streamable_http_client
from mcp.server.stdio import stdio_server
from mcp.shared.inbound import NAME_BEARING_METHODS, encode_header_value
from mcp.shared.message import ClientMessageMetadata, SessionMessage

from toolwharf.core.errors import SettingsError

CONNECT_SECONDS = 10
MAX_EVENT_BYTES = 2**27


async def bridge(url: str, key: str, *, wants_all: bool) -> None:
    """Run until the host closes its end."""
    endpoint = f"{url}/mcp?tools=all" if wants_all else f"{url}/mcp"
    async with httpx2.AsyncClient(
        headers={"authorization": f"Bearer {key}"} if key else {},
        # A call's deadline is the service's to keep.
        timeout=httpx2.Timeout(CONNECT_SECONDS, read=None),
    ) as client:
        await _check(client, endpoint)
        service = streamable_http_client(
            endpoint,
            http_client=client,
            max_sse_event_size=MAX_EVENT_BYTES,
            keep_open_on_network_error=True,
        )
        async with (
            stdio_server() as (from_host, to_host),
            service as (from_service, to_service),
            to_host,
            anyio.create_task_group() as tasks,
        ):
            relay = _Relay()
            tasks.start_soon(relay.downward, from_service, to_host)
            await relay.upward(from_host, to_service)
            tasks.cancel_scope.cancel()


async def _check(client: httpx2.AsyncClient, endpoint: str) -> None:
    """Fail at the start, and say why. Hosts show little of an error that comes later."""
    ping = {"jsonrpc": "2.0", "id": 0, "method": "ping"}
    try:
        reply = await client.post(endpoint, json=ping, timeout=3 * CONNECT_SECONDS)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise SettingsError(
            f"No service answers at --url ({type(error).__name__}). Start `toolwharf serve`, or "
            "leave --url out to run without one."
        ) from None
    if reply.status_code == 401:
        raise SettingsError(
            "The service wants a valid key. Set TOOLWHARF_API_KEY, or run `toolwharf login`."
        )
    if not reply.is_success:
        raise SettingsError(f"The service answered HTTP {reply.status_code}. Check --url.")


class _Relay:
    """Adds the headers in which HTTP repeats parts of a message."""

    def __init__(self) -> None:
        self._agreed_version: str | None = None

    async def upward(self, host: Any, service: Any) -> None:
        async for item in host:
            if isinstance(item, SessionMessage):
                metadata = ClientMessageMetadata(headers=self._headers(item.message))
                await service.send(SessionMessage(item.message, metadata))

    async def downward(self, service: Any, host: Any) -> None:
        async for item in service:
            if isinstance(item, SessionMessage):
                if isinstance(item.message, types.JSONRPCResponse) and not self._agreed_version:
                    self._agreed_version = item.message.result.get("protocolVersion")
                await host.send(SessionMessage(item.message))

    def _headers(self, message: types.JSONRPCMessage) -> dict[str, str]:
        params = getattr(message, "params", None) or {}
        match params.get("_meta"):
            case {types.PROTOCOL_VERSION_META_KEY: str(version)}:
                method = getattr(message, "method", "")
                headers = {"mcp-protocol-version": version, "mcp-method": method}
                if isinstance(name := params.get(NAME_BEARING_METHODS.get(method)), str):
                    headers["mcp-name"] = name
                return {name: encode_header_value(value) for name, value in headers.items()}
        return {"mcp-protocol-version": self._agreed_version} if self._agreed_version else {}
