"""Respell the parts of a Swagger 2.0 operation as OpenAPI 3 writes them."""

from toolwharf.core.jsontext import Json
from toolwharf.sources.openapi import media
from toolwharf.sources.openapi.document import as_list, as_object, as_text, is_on

_STYLES = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}


def style_of(parameter: Json) -> Json:
    """The `style` and `explode` that a `collectionFormat` stands for."""
    written = as_text(parameter.get("collectionFormat"))
    usual = "simple" if parameter.get("in") in ("path", "header") else "form"
    return {"style": _STYLES.get(written, usual), "explode": written == "multi"}


def schema_of(parameter: Json) -> Json:
    """Outside the body, a parameter is its own schema; the keywords that are not will go later."""
    return as_object(parameter.get("schema")) or parameter


def request_body(parameters: list[Json], consumes: object) -> Json:
    """The Request Body Object that `body` or `formData` parameters stand for, if any."""
    types = [text for text in map(as_text, as_list(consumes)) if text]
    fields = {as_text(p.get("name")): p for p in parameters if p.get("in") == "formData"}
    body = next((p for p in reversed(parameters) if p.get("in") == "body"), None)
    has_file = any(
        "file" in (field.get("type"), as_object(field.get("items")).get("type"))
        for field in fields.values()
    )
    if body and not has_file:
        described = {"schema": schema_of(body), "example": body.get("x-example")}
        return {**body, "content": dict.fromkeys(types or [media.JSON], described)}
    if not fields:
        return {}
    kinds = set(map(media.essence, types))
    is_multipart = has_file or (media.MULTIPART in kinds and media.FORM not in kinds)
    required = [name for name, field in fields.items() if is_on(field.get("required"))]
    members = {name: schema_of(field) for name, field in fields.items()}
    described = {
        "schema": {"type": "object", "properties": members, "required": required},
        "encoding": {n: style_of(f) for n, f in fields.items() if f.get("type") == "array"},
    }
    return {
        "required": bool(required),
        "content": {media.MULTIPART if is_multipart else media.FORM: described},
    }


def response(declared: Json, produces: object) -> Json:
    types = [text for text in map(as_text, as_list(produces)) if text]
    described = {"schema": declared.get("schema")}
    return {**declared, "content": dict.fromkeys(types or ["*/*"], described)}
