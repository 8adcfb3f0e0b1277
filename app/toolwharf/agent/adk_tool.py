"""A tool of the catalog, for somebody else's ADK agent."""

from collections.abc import Awaitable, Callable
from typing import Any

from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types

from toolwharf.core.events import Outcome
from toolwharf.core.jsontext import Json
from toolwharf.core.tool import Tool


class AdkTool(BaseTool):
    def __init__(
        self, tool: Tool, call: Callable[[str, Json], Awaitable[Outcome]], *, is_gated: bool
    ) -> None:
        super().__init__(name=tool.name, description=tool.description)
        self._tool = tool
        self._call = call
        self._is_gated = is_gated

    def _get_declaration(self) -> types.FunctionDeclaration:
        return types.FunctionDeclaration(
            name=self.name,
            description=self.description,
            parameters_json_schema=self._tool.schemas.input,
        )

    async def check_require_confirmation(self, args: Json, tool_context: ToolContext) -> bool:
        """Approval is ADK's own tool confirmation, since that agent's runner holds the user."""
        return self._is_gated

    async def run_async(self, *, args: Json, tool_context: ToolContext) -> Any:
        return (await self._call(self.name, args)).as_json()
