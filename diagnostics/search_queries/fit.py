"""Fit the weights of search's signals, and print the table for toolwharf/search/weights.py.

    python -m diagnostics.search_queries.fit DOCUMENTS SETS

DOCUMENTS is as for search_quality.py. SETS holds toole/ and seal-tools/, each with openapi.json
and dev.jsonl. The fit maximises the chance that ranking gives to the labelled tools.
"""

import argparse
import asyncio
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from diagnostics.search_quality import CACHE, Case, load_section, read_cases, source_name
from toolwharf.core.source import Listing
from toolwharf.search.config import DEFAULT_EMBEDDING_MODEL
from toolwharf.search.encoder import Encoder
from toolwharf.search.index import SourceIndex
from toolwharf.search.query import Clause, parse
from toolwharf.search.ranking import CONTEXT_SHARE, candidates, prior
from toolwharf.search.scope import Scope
from toolwharf.search.signals import signals
from toolwharf.search.vectors import Embedder, SourceVectors

CROWD = ("github.json", "stripe.json", "kubernetes.json", "toole")
# The requests and the synonyms have one author, so they agree more than strangers' would.
LOST_SYNONYMS = 0.4
MAX_CANDIDATES = 500
MAX_FLAT_TOOLS = 400
RIDGE = 0.0003
NEWTON_STEPS = 10


@dataclass(frozen=True)
class Mix:
    """One way of putting requests to the ranking, and its share of the fit."""

    cases: list[Case]
    share: float
    beside: tuple[str, ...] = ()
    # Without methods and paths, as an MCP server would offer the same tools.
    flat: bool = False


@dataclass(frozen=True)
class Example:
    signals: np.ndarray  # by clause, tool and signal
    priors: np.ndarray  # by clause and tool
    needs: list[np.ndarray]
    share: float


class Corpus:
    def __init__(self, listings: dict[str, Listing], embedder: Embedder) -> None:
        self.listings = listings
        self.names: list[str] = []
        self._embedder = embedder
        self._random = random.Random(0)
        self._index = cache(self._build_index)
        self._scope = cache(Scope)

    def examples(self, mix: Mix, *, with_vectors: bool) -> Iterator[Example]:
        for case in mix.cases:
            documents = dict.fromkeys((case.document, *mix.beside))
            indexes, vectors = zip(*(self._index(d, mix.flat) for d in documents), strict=True)
            scope = self._scope(indexes)
            clauses = [self._forget(clause) for clause in parse(case.query, scope.labels)]
            found = signals(clauses, scope, vectors if with_vectors else ())
            self.names = list(found[0])
            operations = [tool.operation for tool in self.listings[case.document].tools]
            needs = [[operations.index(operation) for operation in need] for need in case.needs]
            crude = sum(f["words"] + f.get("meaning", 0) + f["intent"] / 6 for f in found)
            kept = np.zeros(len(scope.tools), bool)
            kept[np.argsort(-crude)[:MAX_CANDIDATES]] = True
            rows = np.flatnonzero(candidates(clauses[0], found[0], scope, kept))
            wanted = [at for need in needs if len(at := np.flatnonzero(np.isin(rows, need)))]
            if wanted:
                table = np.array([[values[rows] for values in f.values()] for f in found])
                priors = np.array([prior(clause, scope)[rows] for clause in clauses])
                share = mix.share / len(mix.cases) / len(wanted)
                yield Example(_blend(table.transpose(0, 2, 1)), _blend(priors), wanted, share)

    def _forget(self, clause: Clause) -> Clause:
        concepts = [
            replace(c, synonyms=frozenset()) if self._random.random() < LOST_SYNONYMS else c
            for c in clause.concepts
        ]
        return replace(clause, concepts=tuple(concepts))

    def _build_index(self, document: str, flat: bool) -> tuple[SourceIndex, SourceVectors | None]:
        listing = self.listings[document]
        if flat:
            tools = [
                replace(
                    t, operation=None, description=t.description.replace(f"({t.operation})", "")
                )
                for t in listing.tools
            ]
            listing = replace(listing, tools=tuple(tools))
        index = SourceIndex(listing)
        list(index.build())
        return index, list(self._embedder.embed_source(index))[-1]


def _blend(by_clause: np.ndarray) -> np.ndarray:
    return (1 - CONTEXT_SHARE) * by_clause + CONTEXT_SHARE * by_clause[:1]


def fit(examples: list[Example], size: int) -> np.ndarray:
    """Newton's method, with steps cut short while they are far from the optimum."""
    weights = np.zeros(size)
    for _ in range(NEWTON_STEPS):
        slope, curvature = -RIDGE * weights, RIDGE * np.eye(size)
        for example in examples:
            scores = example.signals @ weights + example.priors
            chances = np.exp(scores - scores.max(axis=1, keepdims=True))
            chances /= chances.sum(axis=1, keepdims=True)
            expected = np.einsum("ct,cts->cs", chances, example.signals)
            apart = example.signals - expected[:, None]
            # Each need is put down to the clauses that are likeliest to have asked for it.
            of_clause = np.zeros(len(chances))
            for need in example.needs:
                credit = chances[:, need] / chances[:, need].sum()
                slope += example.share * np.einsum("ct,cts->s", credit, apart[:, need])
                of_clause += credit.sum(axis=1)
            spread = (apart * np.sqrt(chances * of_clause[:, None])[..., None]).reshape(-1, size)
            curvature += example.share * spread.T @ spread
        step = np.linalg.solve(curvature, slope)
        weights += step * min(1, 1.5 / np.sqrt(step @ curvature @ step + 1e-9))
    return weights


def read_dev(folder: Path) -> list[Case]:
    rows = map(json.loads, (folder / "dev.jsonl").read_text("utf-8").splitlines())
    return [Case(folder.name, row["query"], [[name] for name in row["relevant"]]) for row in rows]


async def main(options: argparse.Namespace) -> None:
    own, toole = read_cases("tune"), read_dev(options.sets / "toole")
    paths = {d: options.documents / d for d in (*CROWD, *(case.document for case in own))}
    paths |= {name: options.sets / name / "openapi.json" for name in ("toole", "seal-tools")}
    listings = {d: (await load_section(source_name(d), path)).listing for d, path in paths.items()}
    small = [case for case in own if len(listings[case.document].tools) <= MAX_FLAT_TOOLS]
    mixes = [
        Mix(own, 0.36),
        Mix(own[::2], 0.12, beside=CROWD),
        Mix(small, 0.1, flat=True),
        Mix(toole, 0.28),
        Mix(toole[::3], 0.06, beside=CROWD),
        Mix(read_dev(options.sets / "seal-tools"), 0.08),
    ]
    corpus = Corpus(listings, Embedder(Encoder(DEFAULT_EMBEDDING_MODEL), options.cache))
    columns = []
    for with_vectors in (False, True):
        examples = [e for mix in mixes for e in corpus.examples(mix, with_vectors=with_vectors)]
        columns.append(dict(zip(corpus.names, fit(examples, len(corpus.names)), strict=True)))
    for name, weight in columns[1].items():
        print(f'    "{name}": ({columns[0].get(name, 0):.1f}, {weight:.1f}),')


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("documents", type=Path)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--cache", type=Path, default=CACHE)
    asyncio.run(main(parser.parse_args()))
