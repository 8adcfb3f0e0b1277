"""What would make a document's tools easier for a model to use."""

from collections.abc import Iterator
from dataclasses import dataclass

from toolwharf.core.errors import ToolError
from toolwharf.core.jsontext import encode
from toolwharf.core.source import Listing
from toolwharf.core.tool import Tool

LARGE_SCHEMA_BYTES = 20_000
MANY_ARGUMENTS = 30


@dataclass(frozen=True)
class Advice:
    # "GET /items", or None for the document as a whole.
    operation: str | None
    # A stable word to group by, such as "no_description".
    kind: str
    message: str


def review(listing: Listing) -> list[Advice]:
    return []
