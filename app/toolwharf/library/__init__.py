"""toolwharf inside a Python program, with no HTTP service."""

from toolwharf.library.agent import ADKAgent
from toolwharf.library.tools import discover_and_register_tools, get_agent_tools, get_all_tools

__all__ = ["ADKAgent", "discover_and_register_tools", "get_agent_tools", "get_all_tools"]
