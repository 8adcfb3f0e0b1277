"""Write one value in a parameter style: RFC 6570, and what OpenAPI adds to it."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from toolwharf.core.jsontext import dumps
from toolwharf.sources.openapi import media
from toolwharf.sources.openapi.model import Style

Escape = Callable[[str], str]
Pair = tuple[str, str]

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_LONE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


def escape_all(text: str) -> str:
    return quote(text, safe="")


def escape_nothing(text: str) -> str:
    return text


def escape_literal(text: str) -> str:
    """For what a document writes in a URL, where it has escaped some characters and not others."""
    return quote(_LONE_PERCENT.sub("%25", text), safe="%/:@!$&'()*+,;=")


def escape_reserved_in_query(text: str) -> str:
    """For `allowReserved`. Still escapes what would end the value or be read as a space."""
    return quote(_LONE_PERCENT.sub("%25", text), safe="%:/?@!$'()*,;=")


def escape_reserved_in_path(text: str) -> str:
    return quote(_LONE_PERCENT.sub("%25", text), safe="%:@!$&'()*+,;=")


def as_word(value: Any) -> str:
    """Spell a value as JSON does, but text without quotes and numbers without an exponent."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    return dumps(value)


def as_content(value: Any, media_type: str) -> str:
    return dumps(value) if media.is_json(media_type) else as_word(value)


def expand(name: str, value: Any, style: Style, escape: Escape) -> str:
    """Write a value for a path or a header."""
    if style.media_type:
        return escape(as_content(value, style.media_type))
    if style.name == "matrix":
        found = pairs(name, value, style, escape)
        return "".join(f";{key}={word}" if word else f";{key}" for key, word in found)
    prefix = "." if style.name == "label" else ""
    words = _words(_flat(value, style), escape)
    if style.explode and isinstance(value, dict):
        words = [f"{key}={word}" for key, word in zip(words[::2], words[1::2], strict=True)]
    separator = "." if prefix and style.explode else _delimiter(style, escape)
    return prefix + separator.join(words) if words else ""


def pairs(name: str, value: Any, style: Style, escape: Escape) -> list[Pair]:
    """Write a value as names and values, both escaped, for a query, a form or cookies."""
    key = _escape_name(name, escape)
    if style.media_type:
        return [(key, escape(as_content(value, style.media_type)))]
    if style.name == "deepObject":
        return [(_escape_name(k, escape), escape(word)) for k, word in _brackets(name, value)]
    if style.explode and isinstance(value, dict):
        return [
            (_escape_name(member, escape), word)
            for member, item in value.items()
            for word in _words(item if isinstance(item, list) else [item], escape)
        ]
    words = _words(_flat(value, style), escape)
    if style.name == "brackets":
        return [(_escape_name(f"{name.removesuffix('[]')}[]", escape), word) for word in words]
    if style.explode or not words:
        return [(key, word) for word in words]
    return [(key, _delimiter(style, escape).join(words))]


def _escape_name(name: str, escape: Escape) -> str:
    # Some OData services do not know "$filter" once it is escaped.
    return name if escape is escape_nothing else quote(name, safe="$")


def _delimiter(style: Style, escape: Escape) -> str:
    return escape(_DELIMITERS[style.name]) if style.name in _DELIMITERS else ","


def _flat(value: Any, style: Style) -> Any:
    if not (delimiter := style.inner_delimiter) or not isinstance(value, list):
        return value
    return [delimiter.join(map(as_word, v)) if isinstance(v, list) else v for v in value]


def _words(value: Any, escape: Escape) -> list[str]:
    """RFC 6570, section 2.3: null is undefined, and so is a list or an object with nothing else."""
    if isinstance(value, dict):
        value = [word for member in value.items() if member[1] is not None for word in member]
    items = value if isinstance(value, list) else [value]
    return [escape(as_word(item)) for item in items if item is not None]


def _brackets(name: str, value: Any) -> Iterator[Pair]:
    """The specification stops at one level. Deeper ones go as Stripe, Rails and PHP read them."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _brackets(f"{name}[{key}]", item)
    elif value is not None:
        yield name, as_word(value)
