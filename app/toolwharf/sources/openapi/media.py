"""Media types: what kind each is, and which of several to use."""

import re
from collections.abc import Iterable
from functools import lru_cache

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
BYTES = "application/octet-stream"

_JSON_LINES = re.compile(r"[/+-](ndjson|jsonl|jsonlines|json-seq)$")
_JSON = re.compile(r"(^|[/+])(x-)?(amz-)?json(-[\d.]+)?$")
_TEXT = re.compile(r"^text/|[/+-](xml|yaml|yml|toml|javascript|graphql|sql|csv|sdp|jwt)$")
_LISTED = re.compile(r'(?:"[^"]*"|[^,])+')
_BOUNDARY = re.compile(r';\s*boundary\s*=\s*("[^"]*"|[^;]*)', re.I)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.I)


def listed_in(written: str) -> list[str]:
    """The types that a document's key stands for. Some hold a list, some just "json" or nothing."""
    kinds = [kind.strip() for kind in _LISTED.findall(written)]
    return [kind if "/" in kind else f"application/{kind}" for kind in kinds if kind] or [JSON]


def with_boundary(media_type: str, boundary: str) -> str:
    return f"{_BOUNDARY.sub('', media_type).rstrip('; ')}; boundary={boundary}"


def essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def charset(media_type: str) -> str | None:
    found = _CHARSET.search(media_type)
    return found[1] if found else None


@lru_cache(maxsize=256)
def is_json(media_type: str) -> bool:
    return bool(_JSON.search(essence(media_type)))


def is_json_lines(media_type: str) -> bool:
    return bool(_JSON_LINES.search(essence(media_type)))


def is_xml(media_type: str) -> bool:
    return essence(media_type).endswith(("/xml", "+xml"))


def is_multipart(media_type: str) -> bool:
    return essence(media_type).startswith("multipart/")


def is_text(media_type: str) -> bool:
    kind = essence(media_type)
    return bool(_TEXT.search(kind)) or is_json(kind) or is_json_lines(kind) or kind == FORM


def is_range(media_type: str) -> bool:
    return "*" in essence(media_type)


def preferred(media_types: Iterable[str]) -> str:
    """The type that a model writes or reads most surely. Among equals, the first."""
    return min(media_types, key=_rank)


@lru_cache(maxsize=256)
def _rank(media_type: str) -> int:
    kind = essence(media_type)
    order = (
        kind == JSON,
        # Where both patch formats are offered, the schema describes the merge patch.
        is_json(kind) and not is_range(kind) and "json-patch" not in kind,
        is_json(kind),
        kind == FORM,
        is_multipart(kind),
        kind == "*/*",
        is_text(kind) and not is_xml(kind),
        True,
    )
    return order.index(True)
