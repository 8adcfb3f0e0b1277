"""A tool's arguments, as they are typed on a command line."""

import base64
import json
import mimetypes
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolwharf.cli.output import Exit, Failure
from toolwharf.core.jsontext import Json
from toolwharf.core.textfile import decode_text

HELP = "key=value, typed by the tool's schema; body.name=x for a member; key:=JSON; key@FILE."
_MAX_HOPS = 8
_PAIR = re.compile(r"([^=:@]+)(:=|=|@)(.*)", re.DOTALL)


def parse_arguments(pairs: Iterable[str], given: Json | None) -> Json:
    """With no schema given, every value is text."""
    arguments: Json = {}
    schema = given or {}
    for pair in pairs:
        if not (match := _PAIR.fullmatch(pair)):
            raise Failure(f"{pair!r} is not an argument. Write {HELP}", Exit.USAGE)
        key, sign, text = match.groups()
        holder, name, forms = _place(arguments, key, schema)
        if given is None:
            forms = [{"type": "string"}]
        if sign == "@":
            holder[name] = _from_file(Path(text).expanduser(), forms, schema)
        elif sign == ":=":
            holder[name] = _json(key, text)
        elif (
            "array" in _types(forms) and not text.startswith("[") and "string" not in _types(forms)
        ):
            items = [form for each in forms for form in _forms(each.get("items"), schema)]
            holder.setdefault(name, []).append(_typed(text, items))
        else:
            holder[name] = _typed(text, forms)
    return arguments


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise Failure(f"{path} cannot be read: {error.strerror}.", Exit.USAGE) from None


def _place(arguments: Json, key: str, root: Json) -> tuple[Json, str, list[Json]]:
    """The object that takes a dotted key's value, the last name, and its schema's forms."""
    holder, forms = arguments, list(_forms(root, root))
    while not (found := _members(forms, key, root)) and "." in key:
        first, key = key.split(".", 1)
        holder, forms = holder.setdefault(first, {}), _members(forms, first, root)
        if not isinstance(holder, dict):
            raise Failure(f"{first} is given both a value and members. Keep one.", Exit.USAGE)
    return holder, key, found


def _members(forms: list[Json], name: str, root: Json) -> list[Json]:
    return [f for form in forms for f in _forms(form.get("properties", {}).get(name), root)]


def _forms(schema: Any, root: Json, hops: int = 0) -> Iterator[Json]:
    """A schema, and every one that it refers to or is made of."""
    if isinstance(schema, dict) and hops < _MAX_HOPS:
        yield schema
        named = root.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2])
        for part in (
            named,
            *(p for key in ("allOf", "anyOf", "oneOf") for p in schema.get(key, ())),
        ):
            yield from _forms(part, root, hops + 1)


def _types(forms: list[Json]) -> set[str]:
    stated = (form.get("type", []) for form in forms)
    return {kind for kinds in stated for kind in ([kinds] if isinstance(kinds, str) else kinds)}


def _typed(text: str, forms: list[Json]) -> Any:
    """Text stays text wherever text is allowed, so that a zip code keeps its zeros."""
    if "string" not in _types(forms):
        with suppress(ValueError):
            return json.loads(text, parse_constant=str)
    return text


def _json(key: str, text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except ValueError as error:
        raise Failure(f"The value of {key} is not JSON: {error}.", Exit.USAGE) from None


def _from_file(path: Path, forms: list[Json], root: Json) -> Any:
    if not _members(forms, "content_base64", root):
        return _typed(decode_text(read_file(path)), forms)
    return {
        "filename": path.name,
        "content_base64": base64.b64encode(read_file(path)).decode(),
        "content_type": mimetypes.guess_type(path)[0] or "application/octet-stream",
    }
