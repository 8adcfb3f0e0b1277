"""The ASGI app behind /mcp, /mcp/sse and /mcp/messages. It costs nothing until it is used."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from starlette.types import Receive, Scope, Send

from toolwharf.core.imports import import_large

if TYPE_CHECKING:
    from toolwharf.api.mcp.http import HttpTransports
    from toolwharf.api.services import Services


class McpEndpoint:
    """Belongs behind the access middleware, which checks the key, Host and Origin."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._transports: HttpTransports | None = None
        self._starting = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        transports = self._transports or await self._start()
        await transports.handle(scope, receive, send)

    def end_streams(self) -> None:
        """Let go of the clients that only listen, which would otherwise hold up a shutdown."""
        if self._transports:
            self._transports.end_streams()

    async def close(self) -> None:
        if self._transports:
            await self._transports.close()

    async def _start(self) -> HttpTransports:
        async with self._starting:
            if not self._transports:
                await import_large(f"{__package__}.http")
                from toolwharf.api.mcp.http import HttpTransports

                self._transports = HttpTransports(self._services)
            return self._transports
