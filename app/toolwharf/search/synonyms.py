"""The words that an API may use for a request's everyday wording."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files

from toolwharf.search.words import stem, terms, words

_MAX_PHRASE_WORDS = 3
# Listed in such a form, a word means something of its own: "starred" in a film, TV "shows".
_INFLECTED = re.compile(r"\w+(ed|ing|[^s]s)")


def synonyms(spoken: Sequence[str]) -> Iterator[tuple[str, frozenset[str]]]:
    """Yield each known word or phrase, as stems, with the terms that it may stand for."""
    stems = [stem(word) for word in spoken]
    table = _table()
    for start, word in enumerate(spoken):
        if meant := table.get(word, frozenset()) | table.get(stems[start], frozenset()):
            yield stems[start], meant
        for end in range(start + 2, min(start + _MAX_PHRASE_WORDS, len(stems)) + 1):
            if (phrase := " ".join(stems[start:end])) in table:
                yield phrase, table[phrase]


@cache
def _table() -> dict[str, frozenset[str]]:
    table: dict[str, frozenset[str]] = {}
    for line in files("toolwharf.search").joinpath("synonyms.txt").read_text("utf-8").splitlines():
        if not line or line.startswith("#"):
            continue
        left, arrow, right = re.split(" ([=>]) ", line)
        said, meant = left.split(", "), right.split(", ")
        if arrow == "=":
            said = meant = said + meant
        # Half of a phrase means something else, so only single words are stood for.
        singles = frozenset(term for text in meant if " " not in text for term in terms(text))
        for text in said:
            stems = " ".join(map(stem, words(text)))
            key = text if _INFLECTED.fullmatch(text) else stems
            table[key] = table.get(key, frozenset()) | (singles - {stems})
    return table
