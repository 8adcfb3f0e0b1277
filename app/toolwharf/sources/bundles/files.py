"""A folder's files in memory, under paths that are safe on any system."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePosixPath

from toolwharf.core.errors import RequestError, TooLarge
from toolwharf.core.patterns import matches
from toolwharf.core.textfile import decode_text

# Relative paths with "/", and their contents.
Files = Mapping[str, bytes]

MAX_FILES = 5000
MAX_BYTES = 64 * 2**20
MAX_PATH_BYTES = 240
# A folder that holds this is a virtual environment, whatever it is called (PEP 405).
ENVIRONMENT_MARK = "pyvenv.cfg"

# What systems and tools leave in a folder, and `.env`, which nobody means to hand over.
_LITTER = (
    *("__macosx", "._*", ".ds_store", "icon\r", "thumbs.db", "desktop.ini"),
    *(".git", ".hg", ".svn", ".#*", ".*.swp", "~$*"),
    *("__pycache__", "*.pyc", ".*_cache", ".venv", "venv", "node_modules", ".ipynb_checkpoints"),
    *(".env", ".env.*"),
)
_ABSOLUTE = re.compile(r"[/\\]|(?:\.[/\\])*[A-Za-z]:")


def is_litter(name: str) -> bool:
    return matches(_LITTER, name.lower())


def text_or_none(data: bytes) -> str | None:
    """A file's text, or None if it is binary."""
    text = decode_text(data)
    return None if "\0" in text[:8192] else text


def without_wrapper(files: Files) -> Files:
    """Step into the one folder that holds everything, which is how most programs zip a folder."""
    while len({path.partition("/")[0] for path in files}) == 1 and "/" in next(iter(files)):
        files = {path.partition("/")[2]: data for path, data in files.items()}
    return files


def some_names(files: Files) -> str:
    """A sentence for whoever sent the wrong thing, such as a ZIP inside a ZIP."""
    names = sorted(files, key=lambda path: (path.count("/"), path))
    more = f" and {len(names) - 5:,} more" if names[5:] else ""
    return f"The upload holds {', '.join(names[:5]) or 'no files'}{more}."


def check_size(files: Files, max_bytes: int, what: str) -> None:
    if (size := sum(map(len, files.values()))) > max_bytes:
        largest = max(files, key=lambda path: len(files[path]))
        raise TooLarge(
            f"{what} may hold {max_bytes >> 20} MB, and this holds {size / 2**20:.1f}. "
            f"Leave something out: the largest file is {largest}."
        )


class Intake:
    """The one door for files from a ZIP, a JSON body or a folder."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        """`names` are those to come, which tell where the virtual environments are."""
        self.files: dict[str, bytes] = {}
        marks = (parts for parts in map(_parts, names) if parts[-1:] == (ENVIRONMENT_MARK,))
        self._environments = tuple("/".join(parts[:-1]) + "/" for parts in marks if parts[1:])
        self._bytes_left = MAX_BYTES
        # By folded path, since some systems take A.py and a.py for one file.
        self._taken: dict[str, str] = {}
        self._folders: dict[str, str] = {}

    def add(self, name: str, read: Callable[[int], bytes]) -> None:
        """`read` is given the most bytes to return. It is not called for litter."""
        parts = _parts(name)
        if any(map(is_litter, parts)) or "/".join(parts).startswith(self._environments):
            return
        path = safe_path(name)
        if len(self.files) >= MAX_FILES:
            raise TooLarge(f"There are more than {MAX_FILES:,} files. Send only those needed.")
        self._claim(path)
        self.files[path] = read(self._bytes_left + 1)
        self._bytes_left -= len(self.files[path])
        if self._bytes_left < 0:
            raise TooLarge(
                f"The files come to more than {MAX_BYTES >> 20} MB, at {path}. Leave some out."
            )

    def _claim(self, path: str) -> None:
        folded = path.casefold()
        folders = [str(folder) for folder in PurePosixPath(folded).parents]
        clashes = [self._folders.get(folded), *map(self._taken.get, (folded, *folders))]
        if other := next(filter(None, clashes), None):
            raise RequestError(f"{path} and {other} would overwrite each other. Rename one.")
        self._taken[folded] = path
        self._folders |= dict.fromkeys(folders, path)


def _parts(name: str) -> tuple[str, ...]:
    """Windows' own zipping writes backslashes, and macOS decomposes accents."""
    spelled = unicodedata.normalize("NFC", name).replace("\\", "/")
    return tuple(part for part in spelled.split("/") if part not in ("", "."))


def safe_path(name: str) -> str:
    """Raises RequestError unless the name stays inside its folder on every system."""
    parts = _parts(name)
    # Windows drops trailing dots and spaces, so ".. " is ".." there.
    if _ABSOLUTE.match(name) or not parts or not all(part.strip(". ") for part in parts):
        raise RequestError(f"{name[:200]!r} leads out of its folder. Use relative paths.")
    path = "/".join(parts)
    if any(unicodedata.category(char) in ("Cc", "Cs") for char in path):
        raise RequestError(f"{name[:200]!r} has a control character in its name. Rename it.")
    if len(path.encode()) > MAX_PATH_BYTES:
        raise RequestError(f"{path[:80]}… is over {MAX_PATH_BYTES} bytes long. Shorten the path.")
    return path
