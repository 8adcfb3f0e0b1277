"""The words that an API may use for a request's everyday wording."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files

from toolwharf.search.words import STOP_WORDS, stem, terms, words

_MAX_PHRASE_WORDS = 3


def synonyms(spoken: Sequence[str]) -> Iterator[tuple[str, frozenset[str]]]:
    """Yield each known word or phrase, as stems, with the terms that it may stand for."""
    stems = [word if word in STOP_WORDS else stem(word) for word in spoken]
    table = _table()
    for start in range(len(stems)):
        for end in range(start + 1, min(start + _MAX_PHRASE_WORDS, len(stems)) + 1):
            if (phrase := " ".join(stems[start:end])) in table:
                yield phrase, table[phrase]


@cache
def _table() -> dict[str, frozenset[str]]:
    table: dict[str, frozenset[str]] = {}
    for line in files(__package__).joinpath("synonyms.txt").read_text("utf-8").splitlines():
        if not line or line.startswith("#"):
            continue
        left, arrow, right = re.split(" ([=>]) ", line)
        said = [*left.split(","), *right.split(",")] if arrow == "=" else left.split(",")
        # Half of a phrase means something else, so only single words are stood for.
        meant = [t for text in (said if arrow == "=" else right.split(",")) for t in [terms(text)]]
        singles = frozenset(t[0] for t in meant if len(t) == 1)
        for text in said:
            phrase = " ".join(w if w in STOP_WORDS else stem(w) for w in words(text))
            table[phrase] = table.get(phrase, frozenset()) | (singles - {phrase})
    return table
