"""Read the JSON in a stream of server-sent events, a whole network read at a time."""

import json
from typing import Any

import pydantic_core

_BOM = b"\xef\xbb\xbf"


def parse_json(text: str | bytes) -> Any:
    """Raises ValueError for what is not JSON."""
    try:
        return pydantic_core.from_json(text)
    except (ValueError, TypeError):
        # Slower, but it takes half a surrogate pair and a raw line break in a string.
        try:
            return json.loads(text, strict=False)
        except RecursionError:
            raise ValueError("JSON nested too deeply") from None


class EventReader:
    """Works on bytes, so a character that is split between reads is never decoded in halves."""

    def __init__(self) -> None:
        self.done = False
        self._line = bytearray()
        self._data = b""

    def feed(self, received: bytes) -> list[Any]:
        """Return the values that `received` completes. Raises ValueError for a broken one."""
        end = received.rfind(b"\n") + 1
        if not end:
            self._line += received
            return []
        lines = (bytes(self._line) + received[:end]).removeprefix(_BOM).splitlines()
        self._line[:] = received[end:]
        values = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data += line[5:].lstrip()
                if self._data.startswith(b"[DONE]"):
                    self.done = True
                    break
                # Some servers leave out the blank line, so a value ends as soon as it is whole.
                try:
                    values.append(parse_json(self._data))
                except ValueError:
                    continue
                self._data = b""
            elif line.startswith(b"error:"):
                values.append({"error": line[6:].decode(errors="replace")})
            elif self._data and not line:
                raise ValueError("an event is not JSON")
        return values

    def close(self) -> list[Any]:
        """Return a last value that had no line break after it."""
        return [] if self.done else self.feed(b"\n\n")
