"""An OpenAPI document as a source of tools."""

from pathlib import Path

from toolwharf.core.errors import SourceError
from toolwharf.core.source import Listing, Source
from toolwharf.sources.openapi.config import OpenAPIConfig


class OpenAPISource(Source):
    def __init__(self, name: str, config: OpenAPIConfig, *, folder: Path | None) -> None:
        self._name = name

    async def load(self) -> Listing:
        raise SourceError(f"{self._name}: OpenAPI documents cannot be read yet.")
