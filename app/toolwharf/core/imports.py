"""Import a large library when it is first needed, off the event loop."""

import asyncio
import importlib
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

# A library's modules import each other. Two threads that enter it at different places deadlock.
_IMPORTER = ThreadPoolExecutor(1, "imports")
_imported: dict[str, ModuleType] = {}


async def import_large(name: str) -> ModuleType:
    if name not in _imported:
        _imported[name] = await asyncio.wrap_future(_IMPORTER.submit(importlib.import_module, name))
    return _imported[name]


def import_in_turn(name: str) -> ModuleType:
    """For code that is off the event loop already."""
    return _IMPORTER.submit(importlib.import_module, name).result()
