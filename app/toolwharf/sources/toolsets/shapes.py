"""A Python type's JSON Schema, and the code that turns such JSON into a value of that type."""

import ast
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from toolwharf.core.jsontext import Json


class Unreadable(Exception):
    """A function cannot be a tool. The message says why, and what to do."""


@dataclass(frozen=True)
class Shape:
    schema: Json
    # Given an expression for the JSON value, writes one for the value that the function expects.
    convert: Callable[[str], str] | None = None
    # The modules that such an expression names.
    modules: frozenset[str] = frozenset()


class Member(NamedTuple):
    name: str
    shape: Shape
    default: ast.expr | None = None
    is_required: bool = True


def _parsed(maker: str, **schema: str) -> Shape:
    module = frozenset([maker.partition(".")[0]])
    return Shape({"type": "string", **schema}, lambda value: f"{maker}({value})", module)


SIMPLE = {
    **dict.fromkeys(("Any", "object"), Shape({})),
    "str": Shape({"type": "string"}),
    # To JSON Schema 3.0 is an integer, and some models write every number so.
    "int": Shape({"type": "integer"}, lambda value: f"int({value})"),
    "float": Shape({"type": "number"}),
    "bool": Shape({"type": "boolean"}),
    "bytes": _parsed("base64.b64decode", contentEncoding="base64"),
    "date": _parsed("datetime.date.fromisoformat", format="date"),
    "datetime": _parsed("datetime.datetime.fromisoformat", format="date-time"),
    "time": _parsed("datetime.time.fromisoformat", format="time"),
    "UUID": _parsed("uuid.UUID", format="uuid"),
    "Path": _parsed("pathlib.Path"),
    "Decimal": Shape(
        {"type": ["number", "string"]},
        lambda value: f"decimal.Decimal(str({value}))",
        frozenset(["decimal"]),
    ),
}
_CONSTRAINTS = {
    "ge": "minimum",
    "le": "maximum",
    "gt": "exclusiveMinimum",
    "lt": "exclusiveMaximum",
    "description": "description",
}


def object_of(members: Iterable[Member]) -> Shape:
    """The shape of keyword arguments, or of a class's fields."""
    members = list(members)
    schema: Json = {"type": "object", "additionalProperties": False}
    schema["properties"] = {m.name: m.shape.schema | _default(m.default) for m in members}
    if required := [m.name for m in members if m.is_required and m.default is None]:
        schema["required"] = required
    cases = "".join(
        f"{m.shape.convert('v')} if k == {m.name!r} else " for m in members if m.shape.convert
    )
    return Shape(
        schema,
        (lambda value: f"{{k: {cases}v for k, v in {value}.items()}}") if cases else None,
        _modules(m.shape for m in members),
    )


def union(options: list[Shape]) -> Shape:
    schemas = [each for option in options for each in _branches(option.schema)]
    match [option for option in options if option.schema != {"type": "null"}]:
        case [Shape(convert=inner) as only] if inner:
            return Shape(
                {"anyOf": schemas},
                lambda value: f"(None if {value} is None else {inner(value)})",
                only.modules,
            )
    # With several types to choose from, the function gets the JSON as it is.
    return Shape({"anyOf": schemas})


def array(item: Shape, maker: str) -> Shape:
    """`maker` is the built-in that takes the list, if a list will not do."""
    schema: Json = {"type": "array"} | ({"items": item.schema} if item.schema else {})
    if not (maker or item.convert):
        return Shape(schema)
    each = (item.convert or str)("v")
    return Shape(schema, lambda value: f"{maker}([{each} for v in {value}])", item.modules)


def fixed_tuple(items: list[Shape]) -> Shape:
    def convert(value: str) -> str:
        parts = ((item.convert or str)(f"{value}[{n}]") for n, item in enumerate(items))
        return f"({', '.join(parts)},)"

    schema = {"type": "array", "prefixItems": [item.schema for item in items]}
    return Shape(
        schema | {"minItems": len(items), "maxItems": len(items)}, convert, _modules(items)
    )


def mapping(key: Shape, member: Shape) -> Shape:
    schema: Json = {"type": "object"}
    schema |= {"additionalProperties": member.schema} if member.schema else {}
    pair = f"{(key.convert or str)('k')}: {(member.convert or str)('v')}"
    if pair == "k: v":
        return Shape(schema)
    return Shape(schema, lambda v: f"{{{pair} for k, v in {v}.items()}}", _modules([key, member]))


def enum(nodes: list[ast.expr]) -> Shape:
    values = [constant(node) for node in nodes]
    if all(isinstance(value, str) for value in values):
        return Shape({"type": "string", "enum": values})
    return Shape({"enum": values})


def remarks(nodes: list[ast.expr]) -> Json:
    """What `Annotated` adds: a description, or the keywords of a `Field(...)`."""
    found: Json = {}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            found["description"] = node.value
        for keyword in node.keywords if isinstance(node, ast.Call) else ():
            if name := _CONSTRAINTS.get(keyword.arg or ""):
                value = constant(keyword.value)
                if type(value) in ((str,) if name == "description" else (int, float)):
                    found[name] = value
    return found


def constant(node: ast.expr) -> Any:
    try:
        return json.loads(json.dumps(ast.literal_eval(node), allow_nan=False))
    except (ValueError, TypeError):
        raise Unreadable(
            f"line {node.lineno} has a value that is known only by running it. Write it out."
        ) from None


def _default(node: ast.expr | None) -> Json:
    try:
        return {"default": constant(node)} if node else {}
    except Unreadable:
        return {}  # Python still applies it


def _branches(schema: Json) -> list[Json]:
    return list(schema["anyOf"]) if schema.keys() == {"anyOf"} else [schema]


def _modules(shapes: Iterable[Shape]) -> frozenset[str]:
    return frozenset(module for shape in shapes for module in shape.modules)
