"""Tell the reasoning of a model that opens its reply with <think> from the reply itself."""

from collections.abc import Callable

from toolwharf.models.protocol import Delta

_OPEN, _CLOSE = "<think>", "</think>"


def unfinished(text: str, marker: str) -> int:
    """Count the characters at the end of `text` that may turn out to begin `marker`."""
    longest = min(len(text), len(marker) - 1)
    return next((size for size in range(longest, 0, -1) if text.endswith(marker[:size])), 0)


class ThinkTags:
    def __init__(self, emit: Callable[[Delta], None]) -> None:
        self._emit = emit
        self._held = ""
        self.feed: Callable[[str], None] = self._before

    def close(self) -> None:
        if self._held:
            is_thought = self.feed == self._inside
            self._emit(Delta("reasoning_content" if is_thought else "content", self._held))

    def _before(self, text: str) -> None:
        text, self._held = self._held + text, ""
        start = text.lstrip()
        if start.startswith(_OPEN):
            self.feed = self._inside
            self.feed(start.removeprefix(_OPEN))
        elif _OPEN.startswith(start):
            self._held = text
        else:
            # A template that closes an empty thought for the model leaves a line break behind.
            self.feed = self._answer
            self.feed(text.lstrip("\n"))

    def _inside(self, text: str) -> None:
        thought, closed, rest = (self._held + text).partition(_CLOSE)
        end = len(thought) - (0 if closed else unfinished(thought, _CLOSE))
        self._held = thought[end:]
        if end:
            self._emit(Delta("reasoning_content", thought[:end]))
        if closed:
            self.feed = self._after
            self.feed(rest)

    def _after(self, text: str) -> None:
        if text := text.lstrip():
            self.feed = self._answer
            self.feed(text)

    def _answer(self, text: str) -> None:
        self._emit(Delta("content", text))
