"""A local folder, ZIP or single file, on its way to the service."""

import base64
from pathlib import Path

from toolwharf.cli.arguments import read_file
from toolwharf.core.jsontext import Json
from toolwharf.sources.bundles.archive import pack, unpack
from toolwharf.sources.bundles.folder import read_folder


def upload(path: Path) -> Json:
    """The body and headers of a request."""
    return {"content": pack(_files(path)), "headers": {"content-type": "application/zip"}}


def files_as_json(path: Path) -> Json:
    return {
        name: {"content_base64": base64.b64encode(data).decode()}
        for name, data in _files(path).items()
    }


def _files(path: Path) -> dict[str, bytes]:
    if path.is_dir():
        return dict(read_folder(path))
    data = read_file(path)
    return dict(unpack(data)) if path.suffix.lower() in (".zip", ".skill") else {path.name: data}
