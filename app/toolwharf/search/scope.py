"""The indexes of the sources that one search covers, read as one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from toolwharf.search.index import COVERED_FIELDS, FIELDS, TRAITS, Floats, Rows, SourceIndex, rarity

MAX_CACHED_TERMS = 1024
# BM25's k1: how soon further matches of one term stop adding to its worth.
SATURATION = 1.2


@dataclass(frozen=True, slots=True)
class Matches:
    """The tools that hold one term."""

    rows: Rows
    # BM25F, scaled so that it stays under 1 whatever the size of the catalog.
    scores: Floats
    # How much of each tool's subject, and of its head, the term makes up.
    shares: Floats


class Scope:
    """Each array has an entry for each of `tools`. For one thread at a time."""

    def __init__(self, indexes: Sequence[SourceIndex]) -> None:
        self.indexes = indexes
        self.tools = [tool for index in indexes for tool in index.tools]
        self.labels = frozenset[str]().union(*(index.labels for index in indexes))
        sizes = [len(index.tools) for index in indexes]
        self._placed = placed = list(zip(indexes, accumulate(sizes, initial=0), strict=False))
        self.sources = np.repeat(np.arange(len(indexes)), sizes)
        self.traits = dict(zip(TRAITS, np.hstack([i.traits for i in indexes]), strict=True))
        self.actions = np.hstack([index.actions for index in indexes])
        self.collections = np.hstack([index.collections + start for index, start in placed])
        self.groups = np.hstack([index.groups + start for index, start in placed])
        self.lookups = np.vstack(
            [np.array(index.lookups, np.intp).reshape(-1, 3) + start for index, start in placed]
        )
        self.rows_called: dict[str, list[int]] = {}
        for row, tool in enumerate(self.tools):
            for name in {tool.name, tool.short_name, tool.operation or tool.name}:
                self.rows_called.setdefault(name.lower(), []).append(row)
        self._matches: dict[str, Matches | None] = {}

    def matches(self, term: str) -> Matches | None:
        if term not in self._matches:
            if len(self._matches) >= MAX_CACHED_TERMS:
                del self._matches[next(iter(self._matches))]
            self._matches[term] = self._gather(term)
        return self._matches[term]

    def _gather(self, term: str) -> Matches | None:
        found = [
            (index, start, field, np.frombuffer(index.postings[field][term], np.uintc))
            for index, start in self._placed
            for field in FIELDS
            if term in index.postings[field]
        ]
        if not found:
            return None
        size = len(self.tools)
        weights = np.zeros(size, np.float32)
        shares = np.zeros((len(COVERED_FIELDS), size), np.float32)
        for index, start, field, held in found:
            weights[start:][held] += index.field_weights[field][held]
            if field in COVERED_FIELDS:
                share = index.worth(term) / index.masses[field][held]
                shares[COVERED_FIELDS.index(field), start:][held] = share
        rows = np.flatnonzero(weights > 0)
        weights = weights[rows]
        # A tool that only mentions the term in passing counts as part of a holder.
        worth = rarity(float(np.minimum(1, weights).sum()), size) / math.log(2 + size)
        return Matches(rows, worth * weights / (weights + SATURATION), shares[:, rows])
