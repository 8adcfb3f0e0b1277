"""Read a document's operations into the model."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from toolwharf.core.jsontext import Json
from toolwharf.core.source import Skipped
from toolwharf.core.tool import Effect
from toolwharf.sources.openapi import media, swagger
from toolwharf.sources.openapi.config import CONTROL_CHARACTER, FRAMING_HEADERS, HEADER_NAME
from toolwharf.sources.openapi.document import Document, Flaw, as_list, as_object, as_text, is_on
from toolwharf.sources.openapi.model import (
    SAFE_METHODS,
    Answer,
    Body,
    Operation,
    Parameter,
    Requirement,
    Route,
    Style,
)
from toolwharf.sources.openapi.routes import PLACEHOLDER, read_route
from toolwharf.sources.openapi.servers import Servers

_METHODS = {"get", "put", "post", "delete", "options", "head", "patch", "trace", "query"}
_DELIMITED = ("spaceDelimited", "pipeDelimited", "tabDelimited")
# The styles of each location, its default first.
_STYLES = {
    "path": ("simple", "label", "matrix", *_DELIMITED),
    "query": ("form", "deepObject", *_DELIMITED),
    "querystring": ("form",),
    "header": ("simple", *_DELIMITED),
    "cookie": ("form", "cookie"),
}
# The specification has the first three ignored as parameters.
_NOT_PARAMETERS = {"accept", "content-type", "authorization", "host", *FRAMING_HEADERS}


def read_operations(document: Document, servers: Servers) -> tuple[list[Operation], list[Skipped]]:
    operations: dict[str, Operation] = {}
    skipped: list[Skipped] = []
    for path, written in _path_items(document, skipped):
        try:
            item = document.expand(written)
        except Flaw as flaw:
            skipped.append(Skipped(path, str(flaw)))
            continue
        methods = {key: value for key, value in item.items() if key.lower() in _METHODS}
        for method, declared in (methods | as_object(item.get("additionalOperations"))).items():
            try:
                operation = _operation(document, servers, method.upper(), path, item, declared)
                operations[operation.label] = operation
                skipped += [Skipped(operation.label, reason) for reason in operation.left_out]
            except Flaw as flaw:
                skipped.append(Skipped(f"{method.upper()} {path}", str(flaw)))
    reasons = {entry.reason for entry in skipped}
    skipped += [
        Skipped(reference, f"{reason}; any value is taken in its place")
        for reference, reason in document.broken.items()
        if reason not in reasons
    ]
    return list(operations.values()), skipped


def _path_items(document: Document, skipped: list[Skipped]) -> Iterator[tuple[str, Any]]:
    for section in ("paths", "x-ms-paths"):
        try:
            paths = document.expand(document.root.get(section))
        except Flaw as flaw:
            skipped.append(Skipped(section, str(flaw)))
        else:
            yield from ((path, item) for path, item in paths.items() if not path.startswith("x-"))


def _operation(
    document: Document, servers: Servers, method: str, path: str, item: Json, written: Any
) -> Operation:
    if not isinstance(written, dict) or not HEADER_NAME.fullmatch(method):
        raise Flaw("it is not an operation object under an HTTP method")
    declared, root = document.expand(written), document.root
    parameters = [
        document.expand(parameter)
        for level in (item, declared)
        for parameter in as_list(document.follow(level.get("parameters")))
    ]
    route = read_route(path, {as_text(p.get("name")) for p in parameters if p.get("in") == "path"})
    # Converted documents mix the two versions' spellings, so both are always read.
    request_body = document.expand(declared.get("requestBody")) or swagger.request_body(
        parameters, declared.get("consumes", root.get("consumes"))
    )
    summary, description = as_text(declared.get("summary")), as_text(declared.get("description"))
    if not summary and not description:
        summary, description = as_text(item.get("summary")), as_text(item.get("description"))
    security = declared.get("security")
    return Operation(
        method=method,
        path=path,
        route=route,
        server=servers.of(declared, item),
        operation_id=as_text(declared.get("x-toolwharf-name") or declared.get("operationId")),
        summary=summary,
        description=description,
        tags=tuple(filter(None, map(as_text, as_list(declared.get("tags"))))),
        deprecated=is_on(declared.get("deprecated")),
        effect=_effect(method, declared),
        parameters=_parameters(document, parameters, route),
        left_out=_misplaced(parameters),
        body=_body(document, request_body),
        answer=_answer(document, declared),
        security=_requirements(root.get("security") if security is None else security),
    )


def _misplaced(parameters: list[Json]) -> tuple[str, ...]:
    """Why each parameter that cannot be sent is left out. Raises Flaw if one is required."""
    reasons = []
    for parameter in parameters:
        name, location = as_text(parameter.get("name")), as_text(parameter.get("in"))
        if location.lower() not in (*_STYLES, "body", "formdata", ""):
            reason = f"its parameter {name!r} is in {location!r}, which is no part of a request"
            if is_on(parameter.get("required")):
                raise Flaw(reason)
            reasons.append(f"{reason}; the tool is offered without it")
    return tuple(reasons)


def _effect(method: str, declared: Json) -> Effect:
    stated = declared.get("x-toolwharf-effect")
    if stated is not None:
        return "read" if stated == "read" else "write"
    is_consequential = is_on(declared.get("x-openai-isConsequential"))
    return "read" if method in SAFE_METHODS and not is_consequential else "write"


def _requirements(security: Any) -> tuple[Requirement, ...]:
    return tuple(
        {name: tuple(map(as_text, as_list(scopes))) for name, scopes in alternative.items()}
        if isinstance(alternative, dict)
        else {as_text(alternative): ()}
        for alternative in as_list(security)
    )


def _parameters(document: Document, declared: list[Json], route: Route) -> tuple[Parameter, ...]:
    in_path = PLACEHOLDER.findall(route.template)
    found: dict[tuple[str, str], Parameter] = {}
    for written in declared:
        name = as_text(written.get("name"))
        location = as_text(written.get("in")).lower() or ("path" if name in in_path else "query")
        if name in route.query_names and location in ("path", "query"):
            name, location = route.query_names[name], "query"
        key = name.lower() if location == "header" else name
        if location == "header":
            is_usable = key not in _NOT_PARAMETERS and bool(HEADER_NAME.fullmatch(name))
        else:
            is_usable = name in in_path if location == "path" else location in _STYLES
        if name and is_usable:
            found[location, key] = _parameter(document, name, location, written)
    for location, names in (("path", in_path), ("query", route.query_names.values())):
        for name in names:
            if (location, name) not in found:
                undeclared = {"schema": {"type": ["string", "integer"]}}
                found[location, name] = _parameter(document, name, location, undeclared)
    return tuple(found.values())


def _parameter(document: Document, name: str, location: str, declared: Json) -> Parameter:
    is_swagger = document.is_swagger or "collectionFormat" in declared
    spelling = swagger.style_of(declared) | declared if is_swagger else declared
    style, schema = _style(spelling, location), swagger.schema_of(declared)
    required = location == "path" or is_on(declared.get("required"))
    if not (content := as_object(declared.get("content"))):
        return Parameter(name, location, style, schema, required, declared)
    style = replace(style, media_type=media.preferred(content))
    described = document.expand(content[media.preferred(content)])
    members = _member_styles(as_object(described.get("encoding")))
    return Parameter(name, location, style, described.get("schema"), required, declared, members)


def _member_styles(encoding: Json) -> dict[str, Style]:
    return {
        name: _style(member, "query")
        for name, member in encoding.items()
        if as_object(member).keys() & {"style", "explode", "allowReserved"}
    }


def _style(declared: Json, location: str) -> Style:
    name = declared.get("style")
    if name not in _STYLES[location]:
        name = _STYLES[location][0]
    explode = is_on(declared.get("explode", name in ("form", "cookie")))
    return Style(str(name), explode, is_on(declared.get("allowReserved")))


def _body(document: Document, declared: Json) -> Body | None:
    content = _content(document, declared)
    required = is_on(declared.get("required"))
    if not content and not required:
        return None
    content = content or {media.JSON: {}}
    media_type = media.preferred(content)
    described = document.expand(content[media_type])
    schema = described.get("schema")
    if schema is None and "itemSchema" in described:
        schema = {"type": "array", "items": described["itemSchema"]}
    if _takes_nothing(as_object(document.follow(schema))) and not required:
        return None
    upload = document.peek(content.get(media.MULTIPART))
    encoding = {
        name: as_object(member)
        for name, member in as_object(described.get("encoding") or upload.get("encoding")).items()
    }
    # OpenAPI 3.0 alone has styles ignored in multipart bodies.
    has_styles = document.is_swagger or not (
        document.is_before_3_1 and media.is_multipart(media_type)
    )
    return Body(
        media_type=media_type,
        schema=schema,
        required=required,
        description=as_text(declared.get("description")),
        declared=described,
        offered=tuple(content),
        styles=_member_styles(encoding) if has_styles else {},
        part_types={
            name: kind
            for name, member in encoding.items()
            if (kind := as_text(member.get("contentType"))) and not CONTROL_CHARACTER.search(kind)
        },
        may_upload=bool(upload) and upload.get("schema") == schema,
    )


def _takes_nothing(schema: Json) -> bool:
    """Stripe gives every GET an optional body that may hold no member."""
    others = schema.keys() - {"type", "properties", "additionalProperties"}
    return schema.get("additionalProperties") is False and not (schema.get("properties") or others)


def _content(document: Document, declared: Json) -> Json:
    content = document.peek(declared.get("content"))
    return {kind: value for kind, value in content.items() if not CONTROL_CHARACTER.search(kind)}


def _answer(document: Document, operation: Json) -> Answer:
    responses = document.peek(operation.get("responses"))
    codes = sorted(code for code in responses if code.startswith("2"))
    successes = [document.peek(responses[code]) for code in codes]
    headers = tuple(name.lower() for s in successes for name in as_object(s.get("headers")))
    for success in successes or [{}]:
        if document.is_swagger:
            produces = operation.get("produces", document.root.get("produces"))
            success = swagger.response(success, produces)
        if content := _content(document, success):
            best = media.preferred(content)
            if media.is_json(best) or best == "*/*":
                accept = media.JSON if media.is_json(best) and media.is_range(best) else best
                return Answer(accept, document.peek(content[best]).get("schema"), headers)
            return Answer(", ".join(content), None, headers)
    return Answer(headers=headers)
