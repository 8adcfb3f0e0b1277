"""The SDK is slow and large to import, and many instances never need it."""

import asyncio
import importlib


async def import_with_sdk(module: str) -> None:
    """Import a module that uses the SDK, off the event loop."""
    # The SDK's modules import each other. Two threads that enter it at different places deadlock.
    for name in ("mcp", module):
        await asyncio.to_thread(importlib.import_module, name)
