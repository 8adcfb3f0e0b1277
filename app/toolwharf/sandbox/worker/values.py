"""A script's objects as JSON."""

import base64
import dataclasses
import datetime
import decimal
import enum
import inspect
import math
import pathlib
import uuid
from collections import deque
from collections.abc import Mapping, MappingView, Set
from typing import Any

MAX_DEPTH = 100
# JSON parsers refuse integers of more than about 4,300 digits.
MAX_INTEGER_BITS = 14_000


def plain(value: Any, *, strict: bool = False, depth: int = 0) -> Any:
    """Convert what has an evident JSON form. All else is its repr, or an error if `strict`."""
    if depth > MAX_DEPTH:
        raise ValueError(f"A value contains itself, or is nested over {MAX_DEPTH} deep.")
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int):
        return value if value.bit_length() <= MAX_INTEGER_BITS else str(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {
            _key(key): plain(each, strict=strict, depth=depth + 1) for key, each in value.items()
        }
    if isinstance(value, list | tuple | range | deque | Set | MappingView):
        return [plain(each, strict=strict, depth=depth + 1) for each in value]  # type: ignore[union-attr]
    return plain(_simpler(value, strict), strict=strict, depth=depth + 1)


def _key(key: Any) -> str:
    simple = plain(key)
    return simple if isinstance(simple, str) else str(key)


def _simpler(value: Any, strict: bool) -> Any:
    kind = type(value)
    if kind.__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | uuid.UUID | pathlib.PurePath):
        return str(value)
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, enum.Enum):
        return value.value
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if kind.__module__.startswith("pandas") and hasattr(value, "to_dict"):
        if value.ndim == 1:
            return value.to_dict()
        is_labelled = any(value.index.names) or value.index.dtype.kind != "i"
        return value.reset_index(drop=not is_labelled).to_dict("records")
    if hasattr(kind, "tolist"):
        return value.tolist()
    if strict:
        remedy = "Await it first." if inspect.isawaitable(value) else "Convert it first."
        raise TypeError(f"A {kind.__name__} cannot be sent to a tool. {remedy}")
    return repr(value)
