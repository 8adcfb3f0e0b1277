"""Who is behind an MCP request, and what they asked to be shown."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mcp.server.context import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from toolwharf.core.caller import ADMIN, Caller
from toolwharf.sources.mcp.config import PEER_NAME


@dataclass(frozen=True, kw_only=True)
class Visit:
    caller: Caller
    headers: Mapping[str, str]
    # Every tool and whole results, for a client that keeps its own budget.
    wants_all: bool
    # Another toolwharf, which has this one as a source.
    is_peer: bool
    # From 2026-07-28 on there are no sessions, and a server cannot send requests.
    is_stateless_era: bool


def visit_of(request: ServerRequestContext[Any], *, wants_all: bool) -> Visit:
    http, client = request.request, request.session.client_params
    is_peer = bool(client and client.client_info.name == PEER_NAME)
    return Visit(
        # On stdio the client is whoever started the program, and owns its config and data.
        caller=http.scope["state"]["caller"] if http else ADMIN,
        headers=dict(http.headers) if http else {},
        wants_all=wants_all or is_peer or bool(http and http.query_params.get("tools") == "all"),
        is_peer=is_peer,
        is_stateless_era=request.protocol_version in MODERN_PROTOCOL_VERSIONS,
    )
