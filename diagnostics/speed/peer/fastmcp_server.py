"""FastMCP's OpenAPI server in its quickest mode: stateless, with plain JSON replies."""

import os
import sys

import httpx
from fastmcp import FastMCP

server = FastMCP.from_openapi(httpx.get(f"{os.environ['SHOP_URL']}/openapi.json").json())
server.run(
    "http",
    port=int(sys.argv[1]),
    stateless_http=True,
    json_response=True,
    show_banner=False,
    log_level="warning",
)
