"""MCP servers as sources, over stdio, streamable HTTP and SSE."""
