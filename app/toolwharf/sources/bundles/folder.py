"""A folder on this machine as files in memory."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from toolwharf.core.errors import RequestError
from toolwharf.sources.bundles.files import ENVIRONMENT_MARK, Files, Intake, is_litter


def read_folder(folder: Path) -> Files:
    """Raises RequestError if it cannot be read, is too large, or links to a file elsewhere."""
    intake = Intake()
    try:
        root = folder.resolve()
        for path in walk(root):
            intake.add(path.relative_to(root).as_posix(), partial(_read, path, root))
    except OSError as error:
        raise RequestError(
            f"{error.filename or folder} cannot be read: {error.strerror}. "
            "Check the path and its permissions."
        ) from None
    return intake.files


def walk(folder: Path) -> Iterator[Path]:
    """Every file and link below a folder, without litter. No link is followed."""
    unread = [folder]
    while unread:
        for path in sorted(unread.pop().iterdir()):
            if is_litter(path.name):
                continue
            if path.is_symlink() or not path.is_dir():
                yield path
            elif not (path / ENVIRONMENT_MARK).exists():
                unread.append(path)


def _read(path: Path, root: Path, max_bytes: int) -> bytes:
    target = Path(os.path.realpath(path))
    is_own = target.is_relative_to(root) and not any(map(is_litter, target.relative_to(root).parts))
    if not (is_own and target.is_file()):
        raise RequestError(
            f"{path.relative_to(root)} is neither a file nor a link to a file of this folder. "
            "Put a copy in its place."
        )
    with target.open("rb") as file:
        return file.read(max_bytes)
