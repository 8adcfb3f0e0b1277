"""Import the user's own modules, whose decorators register their tools."""

import importlib
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path

from toolwharf.core.errors import SettingsError


def import_modules(names: Iterable[str], folder: Path) -> None:
    """Each name is a module's, or the path of a file. Both are looked for from `folder`."""
    for name in names:
        file = folder / Path(name).expanduser()
        home, module = (file.parent, file.stem) if name.endswith(".py") else (folder, name)
        if str(home) not in sys.path:
            sys.path.append(str(home))
        try:
            found = getattr(importlib.import_module(module), "__file__", None)
        except Exception as error:
            raise SettingsError(
                f"modules: {name} cannot be imported from {home}: {type(error).__name__}: "
                f"{error}{_place(error, home)}. Mend it, or take it off the list."
            ) from error
        if name.endswith(".py") and not (found and Path(found).resolve() == file.resolve()):
            raise SettingsError(f"modules: another module is called {module}. Rename {name}.")


def _place(error: Exception, folder: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if Path(f.filename).is_relative_to(folder) and f.name == "<module>"]
    return f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
