"""Where tools come from: functions, OpenAPI documents, MCP servers, skills and toolsets."""
