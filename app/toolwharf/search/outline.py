"""What search reads out of one tool."""

import re
from collections.abc import Container
from dataclasses import dataclass

from toolwharf.core.tool import Tool
from toolwharf.search.actions import Action, action_of, intent_of
from toolwharf.search.words import STOP_WORDS, unglue, words

MAX_DESCRIPTION_CHARS = 600
MAX_SUMMARY_WORDS = 16

_SENTENCE_END = re.compile(r"(?<=[.!?])\s|[\n。]")
_MARKUP = re.compile(r"\]\([^)\s]*\)|https?://\S+|</?\w[^<>]{0,200}>|[*`#\[\]]")
_PARAMETER = re.compile(r"\{([^{}]*)\}")
_DEPRECATED = re.compile(r"\A\W{0,8}deprecated\b|\bdeprecated\.\Z", re.IGNORECASE)
_PLUMBING = re.compile(r"api|apis|rest|json|v\d+(?:(?:alpha|beta)\d*)?|\d+")
_SEARCHES = frozenset({"search", "lookup", "find"})
_OWN = frozenset({"me", "@me", "my", "self", "current"})

# A path's segments, with "{}" for each that holds a parameter.
Route = tuple[str, ...]
Words = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Outline:
    """For a tool that is no HTTP operation, the method, route, parameters and place are empty."""

    action: Action
    method: str
    route: Route
    parameters: tuple[str, ...]
    # The words of the whole path, and the nouns of its last segment that has any.
    place: Words
    subject: Words
    name: Words
    summary: Words
    description: str
    is_deprecated: bool

    @property
    def collection(self) -> Route:
        """The route that a list, its items and the ways to change them have in common."""
        return self.route[:-1] if self.route[-1:] == ("{}",) else self.route

    @property
    def is_search(self) -> bool:
        return self.action == "list" and not _SEARCHES.isdisjoint(self.place)

    @property
    def is_own(self) -> bool:
        """Whether the operation concerns the caller's own things."""
        return not _OWN.isdisjoint(self.route)


def sentences(tool: Tool) -> list[str]:
    """The start of the description, without markup and without the operation's own path."""
    text = tool.description[: 2 * MAX_DESCRIPTION_CHARS].replace(f"({tool.operation})", "")
    text = _MARKUP.sub("", text)[:MAX_DESCRIPTION_CHARS]
    return [tidy for part in _SENTENCE_END.split(text) if (tidy := " ".join(part.split()))]


def outline(tool: Tool, *, known: Container[str], boilerplate: Container[str]) -> Outline:
    """`known` holds the stems of the source's prose, by which glued words are taken apart."""

    def split(text: str) -> Words:
        kept = (word for word in words(text) if not _PLUMBING.fullmatch(word))
        return tuple(p for word in kept for p in unglue(word, known) if p not in STOP_WORDS)

    method, _, path = (tool.operation or "").partition(" ")
    segments = [segment for segment in path.split("/") if segment]
    route = tuple("{}" if "{" in segment else segment for segment in segments)
    places = [said for segment in segments if (said := split(_PARAMETER.sub(" ", segment)))]
    name = split(tool.short_name)
    prose = sentences(tool)
    prose = [text for text in prose if text not in boilerplate] or prose[:1]
    first = "".join(prose[:1])
    summary = tuple(word for word in words(first)[:MAX_SUMMARY_WORDS] if word not in STOP_WORDS)
    return Outline(
        action=_action(method, route, places[-1] if places else (), name, summary),
        method=method,
        route=route,
        parameters=tuple(_PARAMETER.findall(path)),
        place=tuple(word for said in places for word in said),
        subject=next(filter(None, map(_nouns, reversed(places))), ()),
        name=name,
        summary=summary,
        description=" ".join(prose),
        is_deprecated=bool(_DEPRECATED.search(tool.description)),
    )


def _nouns(said: Words) -> Words:
    return tuple(word for word in said if not action_of(word) or word.endswith("s"))


def _action(method: str, route: Route, ending: Words, name: Words, summary: Words) -> Action:
    if method in ("GET", "QUERY"):
        return "get" if route[-1:] == ("{}",) else "list"
    if method == "DELETE":
        return "delete"
    if method in ("HEAD", "OPTIONS", "TRACE"):
        return "act"
    # POST, PUT and PATCH are used for anything, so the words come before the method.
    verbs = [word for word in ending if word not in _nouns(ending)]
    for word in (*verbs, *summary[:1], *name):
        if action := action_of(word):
            return "list" if action == "get" else action
    is_plural = bool(ending) and ending[-1].endswith("s")
    if method == "POST" and is_plural:
        return "create"
    for word in (*summary[:1], *name[:1]):
        if (intent := intent_of(word)) in ("create", "update", "delete", "act"):
            return intent
    if method in ("PUT", "PATCH"):
        return "update"
    return "act" if len(route) > 1 else "unknown"
