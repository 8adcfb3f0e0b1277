"""Pages of a list, an object or a text."""

from itertools import islice
from typing import Any

from toolwharf.budget.preview import preview
from toolwharf.budget.size import prompt_text
from toolwharf.core.jsontext import Json, dumps


def page(value: Any, *, offset: int, limit: int | None, max_chars: int | None = None) -> Json:
    """Offsets count items, members or characters. `next_offset` is null on the last page."""
    if not isinstance(value, list | dict | str):
        return {"value": value}
    end = len(value) if limit is None else offset + limit
    part = (
        dict(islice(value.items(), offset, end)) if isinstance(value, dict) else value[offset:end]
    )
    if max_chars is not None:
        part = _fit(part, max_chars - len(dumps(_envelope("", len(value), len(value) * 2))))
    return _envelope(part, offset, len(value))


def _envelope(part: Any, offset: int, total: int) -> Json:
    end = offset + len(part)
    return {
        "total": total,
        "offset": offset,
        "next_offset": end if end < total else None,
        "value": part,
    }


def _fit(part: Any, room: int) -> Any:
    """Take whole entries while they fit. One that no page could hold is shown abridged."""
    if isinstance(part, str):
        part = part[: max(room, 1)]
        while (chars := len(dumps(part))) > room and len(part) > 1:
            part = part[: max(len(part) * room // chars, 1)]
        return part
    if isinstance(part, dict):
        # With its large members abridged, an object shows more than it does cut after the first.
        share = max(room // max(len(part), 1), room // 8)
        pairs = (([name, preview(member, share - len(name) - 8)]) for name, member in part.items())
        return dict(_leading(pairs, room))
    return _leading(part, room) or [preview(item, room - len("[]")) for item in part[:1]]


def _leading(entries: Any, room: int) -> list[Any]:
    taken = []
    for entry in entries:
        text = prompt_text(entry, room - len("[]"))
        if text is None:
            break
        taken.append(entry)
        room -= len(text) + 1
    return taken
