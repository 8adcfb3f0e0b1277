"""The worker's image, built from the installed package so that no checkout is needed."""

import hashlib
import io
import logging
import tarfile
from pathlib import Path
from typing import Any

from toolwharf.sandbox.runs import CannotStart

logger = logging.getLogger(__name__)

BUILD_SECONDS = 900

_DOCKERFILE = b"""FROM python:3.11-slim
COPY requirements-worker.lock /opt/
RUN python -m pip install --no-cache-dir --require-hashes -r /opt/requirements-worker.lock \\
 && (python -m compileall -q -x site-packages /usr/local/lib/python3.11 >/dev/null || true)
COPY toolwharf /usr/local/lib/python3.11/site-packages/toolwharf
USER 65534:65534
"""


def ensure_image(api: Any, configured: str | None) -> str:
    """Return the name of an image that the engine has, pulling or building it if need be."""
    from docker.errors import ImageNotFound

    files = _build_files()
    content = hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()
    name = configured or f"toolwharf-sandbox:{content[:12]}"
    try:
        api.inspect_image(name)
    except ImageNotFound:
        logger.info("Preparing the sandbox's image, %s. This is done once.", name)
        steps = api.pull(name, stream=True, decode=True) if configured else _build(api, name, files)
        for step in steps:
            if "error" in step:
                raise CannotStart(
                    f"The image {name} cannot be had: {step['error'].strip()[:300]}. Check that "
                    "Docker reaches the internet, or set sandbox.image to a worker image."
                ) from None
    return name


def _build_files() -> dict[str, bytes]:
    here = Path(__file__).parent
    sources = [here / "__init__.py", here / "protocol.py", *(here / "worker").glob("*.py")]
    return {
        "Dockerfile": _DOCKERFILE,
        "requirements-worker.lock": (here / "requirements-worker.lock").read_bytes(),
        "toolwharf/__init__.py": b"",
        **{f"toolwharf/sandbox/{p.relative_to(here).as_posix()}": p.read_bytes() for p in sources},
    }


def _build(api: Any, name: str, files: dict[str, bytes]) -> Any:
    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w") as archive:
        for path, data in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    context.seek(0)
    return api.build(
        fileobj=context,
        custom_context=True,
        tag=name,
        rm=True,
        forcerm=True,
        decode=True,
        timeout=BUILD_SECONDS,
    )
