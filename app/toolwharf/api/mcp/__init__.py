"""toolwharf as an MCP server. Only `routes` may be imported without loading the SDK."""
