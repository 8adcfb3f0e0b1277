"""Turns signals into each tool's chance of being wanted, and chances into a list.

Each clause of a request spreads a chance of 1 over the tools, by a softmax of their weighted
signals. The clauses' chances add up, and a tool passes a share of its own to the tools that find
the ids it needs.
"""

import re
from collections.abc import Sequence
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from toolwharf.core.catalog import Catalog
from toolwharf.core.tool import Tool
from toolwharf.search.index import SourceIndex
from toolwharf.search.query import MAX_QUERY_CHARS, Clause, parse
from toolwharf.search.scope import Scope
from toolwharf.search.signals import Signals, signals
from toolwharf.search.vectors import SourceVectors
from toolwharf.search.weights import WEIGHTS

# How much of a clause's score comes from the whole request.
CONTEXT_SHARE = 0.2
LOOKUP_SHARE = 0.4
# Added to the scores of a source that the request names.
NAMED_SOURCE_BONUS = 4
# Twice the tools do not make a source twice as likely to be wanted.
SIZE_PENALTY = 0.7
SMALL_SOURCE = 50
DEPRECATED_PENALTY = 1
# A tool that shares no word with the request needs this cosine, and the best of them the second.
MIN_MEANING = 0.1
MIN_BEST_MEANING = 0.3

# Written as no ordinary word is: get_item, listPets, shop__get_item.
_TOOL_NAME = re.compile(r"(?<![\w-])[\w-]*?(?:_|[a-z][A-Z])[\w-]*")

Mask = NDArray[np.bool_]
Chances = NDArray[np.float64]
Indexes = tuple[SourceIndex, ...]


class Ranker:
    """Keeps what it works out about a view for as long as the view lives. For one thread."""

    def __init__(self) -> None:
        self._scopes: WeakValueDictionary[Indexes, Scope] = WeakValueDictionary()
        self._views: WeakKeyDictionary[Catalog, dict[Indexes, tuple[Scope, Mask]]]
        self._views = WeakKeyDictionary()

    def rank(
        self,
        view: Catalog,
        indexes: Indexes,
        vectors: Sequence[SourceVectors],
        query: str,
        limit: int,
    ) -> list[Tool]:
        """`vectors` has an entry for each index, or none at all."""
        known = self._views.setdefault(view, {})
        if indexes not in known:
            scope = self._scopes.get(indexes) or self._scopes.setdefault(indexes, Scope(indexes))
            known[indexes] = scope, np.array([tool.name in view for tool in scope.tools])
        scope, visible = known[indexes]
        chances = _chances(parse(query, scope.labels), scope, vectors, visible)
        rows = np.flatnonzero(chances > 0)
        if len(rows) > limit:
            rows = rows[chances[rows] >= np.partition(chances[rows], -limit)[-limit]]
        best = rows[np.argsort(-chances[rows], kind="stable")].tolist()
        called = [row for row in _called(query, scope) if visible[row]]
        called.sort(key=lambda row: -chances[row])
        return [scope.tools[row] for row in dict.fromkeys(called + best)][:limit]


def _called(query: str, scope: Scope) -> list[int]:
    """The tools that the request gives by name, or by method and path."""
    query = query[:MAX_QUERY_CHARS]
    names = [query.strip(" \n`'\""), *_TOOL_NAME.findall(query)]
    return [row for name in names for row in scope.rows_called.get(name.lower(), ())]


def _chances(
    clauses: list[Clause], scope: Scope, vectors: Sequence[SourceVectors], visible: Mask
) -> Chances:
    evidence = signals(clauses, scope, vectors)
    scores = [
        _score(found) + prior(clause, scope)
        for found, clause in zip(evidence, clauses, strict=True)
    ]
    rows = np.flatnonzero(candidates(clauses[0], evidence[0], scope, visible))
    chances = np.zeros(len(visible))
    if not len(rows):
        return chances
    for score in scores:
        blended = (1 - CONTEXT_SHARE) * score[rows] + CONTEXT_SHARE * scores[0][rows]
        odds = np.exp(blended - blended.max())
        chances[rows] += odds / odds.sum()
    whole = clauses[0]
    if whole.has_name or not whole.has_id:
        needy, finders = scope.lookups[:, 0], scope.lookups[:, 2 if whole.is_own else 1]
        chances += LOOKUP_SHARE * np.bincount(finders, chances[needy], len(chances))
    return chances * visible


def _score(found: Signals) -> Chances:
    column = int("meaning" in found)
    weights = np.array([WEIGHTS[name][column] for name in found], np.float32)
    score: Chances = np.einsum("i,ij", weights, np.array(list(found.values()))).astype(np.float64)
    return score


def prior(clause: Clause, scope: Scope) -> Chances:
    """What a tool's score gains or loses by rule, where the labelled requests cannot say."""
    sizes = np.array([max(SMALL_SOURCE, len(index.tools)) for index in scope.indexes])
    by_source: Chances = NAMED_SOURCE_BONUS * _named(clause, scope) - SIZE_PENALTY * np.log(sizes)
    gain: Chances = by_source[scope.sources] - DEPRECATED_PENALTY * scope.traits["deprecated"]
    return gain


def _named(clause: Clause, scope: Scope) -> Mask:
    return np.array([not index.labels.isdisjoint(clause.labels) for index in scope.indexes])


def candidates(whole: Clause, found: Signals, scope: Scope, visible: Mask) -> Mask:
    """The tools that have anything at all to do with the request."""
    matched = visible & ((found["words"] > 0) | _named(whole, scope)[scope.sources])
    if "meaning" in found:
        meaning = found["meaning"] * visible
        if matched.any() or (whole.concepts and meaning.max() >= MIN_BEST_MEANING):
            matched |= meaning >= MIN_MEANING
    return matched
