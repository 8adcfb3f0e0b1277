"""Import a large library when it is first needed, off the event loop."""

import asyncio
import importlib
import threading
from types import ModuleType

# A library's modules import each other. Two threads that enter it at different places deadlock.
_ONE_AT_A_TIME = threading.Lock()
_imported: dict[str, ModuleType] = {}


async def import_large(name: str) -> ModuleType:
    return _imported.get(name) or await asyncio.to_thread(import_in_turn, name)


def import_in_turn(name: str) -> ModuleType:
    """For code that is off the event loop already."""
    with _ONE_AT_A_TIME:
        _imported[name] = importlib.import_module(name)
    return _imported[name]
