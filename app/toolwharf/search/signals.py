"""The evidence that a tool answers a clause: a number of each kind for every tool in scope."""

from collections.abc import Sequence

import numpy as np

from toolwharf.search.actions import FIT
from toolwharf.search.index import Floats
from toolwharf.search.query import Clause
from toolwharf.search.scope import Scope
from toolwharf.search.vectors import SourceVectors

SYNONYM_STRENGTH = 0.7
# A small tag is judged as if it had this many more tools, all of them average.
_GROUP_PADDING = 2

Signals = dict[str, Floats]


def signals(clause: Clause, scope: Scope, vectors: Sequence[SourceVectors]) -> Signals:
    """`vectors` has an entry for each index of the scope, or none at all."""
    found = _from_words(clause, scope) | _from_shape(clause, scope)
    return found | _from_meaning(clause, scope, vectors) if vectors else found


def _from_words(clause: Clause, scope: Scope) -> Signals:
    words, own_words, concepts, head = np.zeros((4, len(scope.tools)), np.float32)
    said: dict[str, float] = {}
    for concept in clause.concepts:
        held = [(t, m) for t in (concept.term, *concept.synonyms) if (m := scope.matches(t))]
        if not held:
            continue
        # A concept counts once for a tool, through whichever of its terms serves best.
        best = np.zeros_like(words)
        for term, matches in held:
            strength = concept.weight * (1 if term == concept.term else SYNONYM_STRENGTH)
            said[term] = max(said.get(term, 0), strength)
            best[matches.rows] = np.maximum(best[matches.rows], strength * matches.scores)
            if term == concept.term:
                own_words[matches.rows] += strength * matches.scores
        words += best
        concepts += best > 0
    for term, strength in sorted(said.items()):
        if found := scope.matches(term):
            head[found.rows] += strength * found.shares
    spoken = [concept.weight for concept in clause.concepts if concept.is_spoken]
    length = np.float32(max(1, sum(spoken)) ** 0.5)
    best_of_collection = np.zeros_like(words)
    np.maximum.at(best_of_collection, scope.collections, words)
    return {
        "words": words / length,
        "own words": own_words / length,
        # What one operation on a resource says about it holds for the others too.
        "collection": best_of_collection[scope.collections] / length,
        "request covered": concepts / max(1, len(spoken)),
        "head covered": head,
    }


def _from_shape(clause: Clause, scope: Scope) -> Signals:
    traits = scope.traits
    fit = np.array(FIT[clause.intent], np.float32)[scope.actions]
    return {
        "intent": fit,
        "intent, rest": fit * traits["rest"],
        **{
            name: traits[name]
            for name in ("rest", "depth", "richness", "bulk", "twin", "search", "deprecated")
        },
        "parameters, named": traits["parameters"] * clause.has_name,
        "parameters, id": traits["parameters"] * clause.has_id,
        "own": traits["own"] * clause.is_own,
    }


def _from_meaning(clause: Clause, scope: Scope, vectors: Sequence[SourceVectors]) -> Signals:
    query = vectors[0].embedder.embed_clause(clause)
    # einsum stays on this thread, where `@` would wake a BLAS thread on every core.
    meaning = np.hstack([np.einsum("ij,j", source.rows, query) for source in vectors])
    sums = np.bincount(scope.groups, meaning - meaning.mean())
    of_group = sums / (np.bincount(scope.groups) + _GROUP_PADDING)
    return {
        "meaning": meaning,
        "meaning, rest": meaning * scope.traits["rest"],
        "meaning of tag": of_group.astype(np.float32)[scope.groups],
    }
