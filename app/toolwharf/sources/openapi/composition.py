"""Fold `allOf` into one schema, the way its author meant it.

Read strictly, `allOf` is often unsatisfiable: one part forbids the members of another, or
demands a member that another marks read-only. One flat object is also what a model reads best.
"""

from typing import Any

from toolwharf.core.jsontext import Json
from toolwharf.sources.openapi.dialect import is_nullable, types_of
from toolwharf.sources.openapi.document import Document, as_list, as_object, is_reference

MAX_PARTS = 256

_NOTES = {
    *("title", "description", "default", "example", "examples", "deprecated"),
    *("nullable", "x-nullable", "readOnly", "writeOnly"),
}
_IGNORED = {"$ref", "allOf", "xml", "externalDocs", "discriminator", "summary", "$comment"}
_UNIONS = ("oneOf", "anyOf")
_LOWER_LIMITS = {"minimum", "minLength", "minItems", "minProperties"}
_UPPER_LIMITS = {"maximum", "maxLength", "maxItems", "maxProperties"}


def own_keywords(document: Document, node: Json) -> Json:
    """What a schema says besides `$ref` and `allOf`. Before 3.1, only notes count by a `$ref`."""
    if is_reference(node) and document.is_before_3_1:
        return {key: value for key, value in node.items() if key in _NOTES}
    return {
        key: value
        for key, value in node.items()
        if key not in _IGNORED and (key in _NOTES or not key.startswith("x-"))
    }


def sole_reference(document: Document, node: Json) -> tuple[Json, Json] | None:
    """For a schema that is one reference with notes around it: the reference and the notes."""
    branches = [node] if is_reference(node) else []
    branches += [branch for branch in as_list(node.get("allOf")) if isinstance(branch, dict)]
    references = [branch for branch in branches if is_reference(branch)]
    if len(references) != 1 or any("allOf" in b for b in branches if b is not node):
        return None
    notes: Json = {}
    for part in (*branches, node):
        notes |= own_keywords(document, part)
    if notes.get("type") == document.peek(references[0]).get("type"):
        notes.pop("type", None)
    return (references[0], notes) if notes.keys() <= _NOTES else None


def parts_of(document: Document, node: Any) -> list[Json]:
    """A schema and all that it takes in by `$ref` and `allOf`, each once, bases first."""
    parts: list[Json] = []
    seen: set[int] = set()
    stack = [node]
    while stack and len(parts) < MAX_PARTS:
        part = stack.pop()
        if isinstance(part, dict) and id(part) not in seen:
            seen.add(id(part))
            parts.append(part)
            if is_reference(part) and document.peek(part):
                stack.append(document.target(part))
            stack += as_list(part.get("allOf"))
    return parts[::-1]


def flatten(document: Document, node: Any) -> Json:
    """One schema without `$ref`. Its `allOf` holds only the unions that could not be folded."""
    if isinstance(node, dict) and "allOf" not in node and not is_reference(node):
        return node
    parts = parts_of(document, node)
    inherited = {id(part) for part in parts}
    merged: Json = {}
    for part in parts:
        for key, value in own_keywords(document, part).items():
            if key in _UNIONS and any(id(document.peek(b)) in inherited for b in as_list(value)):
                continue  # a base that lists its heirs, of which this schema is one
            if key in _UNIONS and key in merged:
                merged.setdefault("allOf", []).append({key: value})
            else:
                merged[key] = _combine(key, merged[key], value) if key in merged else value
    if any(map(is_nullable, parts)):
        merged["nullable"] = True
    return merged


def _combine(key: str, base: Any, later: Any) -> Any:
    """Where two parts cannot both hold, the later one is taken to override the earlier."""
    if key == "properties":
        base, later = as_object(base), as_object(later)
        both = {name: {"allOf": [base[name], later[name]]} for name in later if name in base}
        return base | later | both
    if key == "items":
        return {"allOf": [base, later]}
    if key == "required":
        return as_list(base) + as_list(later)
    if key == "enum":
        return [choice for choice in as_list(later) if choice in as_list(base)] or later
    if key == "type":
        allowed = types_of({"type": base})
        narrower = "integer" if "integer" in allowed and later == "number" else later
        return [name for name in types_of({"type": later}) if name in allowed] or narrower
    if key in _LOWER_LIMITS | _UPPER_LIMITS and {type(base), type(later)} <= {int, float}:
        return max(base, later) if key in _LOWER_LIMITS else min(base, later)
    return later
