"""The kinds of source that can be declared, by their `type`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Discriminator, Tag, TypeAdapter

from toolwharf.core.source import Listing, Source
from toolwharf.sources.mcp.config import McpConfig
from toolwharf.sources.mcp.source import McpSource
from toolwharf.sources.openapi.config import OpenAPIConfig
from toolwharf.sources.openapi.source import OpenAPISource


def _kind(fields: Any) -> Any:
    if isinstance(fields, dict):
        return fields.get("type", "mcp" if "command" in fields else "openapi")
    return getattr(fields, "type", None)


AnySourceConfig = Annotated[
    Annotated[OpenAPIConfig, Tag("openapi")] | Annotated[McpConfig, Tag("mcp")],
    Discriminator(
        _kind,
        custom_error_type="source_type",
        custom_error_message="A source is a mapping whose `type` is openapi or mcp",
    ),
]
_ADAPTER: TypeAdapter[AnySourceConfig] = TypeAdapter(
    AnySourceConfig, config={"hide_input_in_errors": True}
)


def parse_source(fields: Any) -> AnySourceConfig:
    return _ADAPTER.validate_python(fields)


def open_source(name: str, config: AnySourceConfig, folder: Path | None) -> Source:
    """Only a source with a `folder`, the config file's, may name local paths and commands."""
    if isinstance(config, McpConfig):
        return McpSource(name, config, folder=folder)
    return OpenAPISource(name, config, folder=folder)


async def read_once(name: str, config: AnySourceConfig, folder: Path | None) -> Listing:
    """What a declaration would give, with nothing left open."""
    source = open_source(name, config, folder)
    try:
        return await source.load()
    finally:
        await source.close()
