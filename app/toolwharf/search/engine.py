"""Search over a catalog."""

import asyncio
import math
import re
from collections import Counter
from pathlib import Path
from weakref import WeakKeyDictionary

import Stemmer

from toolwharf.core.catalog import Catalog, Section
from toolwharf.core.jsontext import Json
from toolwharf.core.tool import Tool

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")


def _terms(text: str) -> list[str]:
    return list(Stemmer.Stemmer("english").stemWords([w.lower() for w in _WORD.findall(text)]))


class ToolSearch:
    def __init__(self, *, embedding_model: str | None, cache_folder: Path) -> None:
        self._indexes: WeakKeyDictionary[Section, dict[str, Counter[str]]] = WeakKeyDictionary()

    def track(self, catalog: Catalog) -> None:
        """Follow the registry's catalog."""

    async def search(
        self, catalog: Catalog, query: str, *, limit: int, source: str | None = None
    ) -> list[Tool]:
        return await asyncio.to_thread(self._rank, catalog, query[:2000], limit, source)

    def indexed(self, source_name: str) -> bool:
        return True

    def status(self) -> Json:
        return {"mode": "keywords", "detail": "No embedding model is set."}

    async def close(self) -> None:
        self._indexes.clear()

    def _rank(self, catalog: Catalog, query: str, limit: int, source: str | None) -> list[Tool]:
        for section in catalog.sections.values():
            if section not in self._indexes:
                self._indexes[section] = {
                    t.name: Counter(_terms(f"{t.name} {t.name} {t.description[:300]}"))
                    for t in section.listing.tools
                }
        tools = [t for t in catalog if source in (None, t.source)]
        counts = {t: self._indexes[catalog.sections[t.source]][t.name] for t in tools}
        scores = {t: 1000.0 for t in tools if t.name == query.strip()}
        for term in set(_terms(query)):
            holders = [t for t in tools if term in counts[t]]
            for tool in holders:
                share = counts[tool][term] / (counts[tool][term] + 0.5 + len(counts[tool]) / 20)
                scores[tool] = scores.get(tool, 0) + share * math.log1p(len(tools) / len(holders))
        return sorted(scores, key=lambda tool: -scores[tool])[:limit]
