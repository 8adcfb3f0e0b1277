"""Everything that the user sees of a turn's text, however many steps wrote it."""

from collections.abc import Callable

from toolwharf.agent.events import TurnEvent
from toolwharf.models.protocol import Delta


class Speech:
    def __init__(self, emit: Callable[[TurnEvent], None]) -> None:
        self._emit = emit
        self._pieces: dict[str, list[str]] = {"content": [], "reasoning_content": [], "status": []}
        self._needs_break = False

    @property
    def text(self) -> str:
        return "".join(self._pieces["content"])

    @property
    def reasoning(self) -> str:
        return "".join(self._pieces["reasoning_content"])

    def hear(self, delta: Delta) -> None:
        if not delta.text:
            return
        if self._needs_break and delta.kind == "content":
            delta, self._needs_break = Delta("content", f"\n\n{delta.text}"), False
        self._pieces[delta.kind].append(delta.text)
        self._emit(delta)

    def new_paragraph(self) -> None:
        self._needs_break = bool(self._pieces["content"])

    def say(self, text: str) -> None:
        """Add a paragraph of the server's own, outside any code block that the model left open."""
        if self.text.count("```") % 2:
            self.hear(Delta("content", "\n```"))
        self.new_paragraph()
        self.hear(Delta("content", text))
