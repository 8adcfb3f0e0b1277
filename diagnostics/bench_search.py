"""CPU time of a query at 10,000 tools, beside FastMCP's BM25 search in the same run.

    python -m diagnostics.bench_search DOCUMENTS [--model none]

DOCUMENTS is as for search_quality.py. Each request is asked once, so that no cached vector of a
query is counted.
"""

import argparse
import asyncio
import statistics
import sys
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

from diagnostics.peers import peer_python
from diagnostics.search_quality import CACHE, load_catalog, load_section, open_search, read_cases
from toolwharf.core.catalog import Catalog
from toolwharf.core.jsontext import encode
from toolwharf.search.config import DEFAULT_EMBEDDING_MODEL

TOOLS = 10_000
# The most that a query may take, as a share of FastMCP's time.
GOALS = {"keywords": 0.25, "hybrid": 1.0}

# Prints the mean seconds of FastMCP's search, and of the part of it that reads the index.
PEER = """
import asyncio, json, sys, time
from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.tools import Tool

async def main(tools, queries):
    tools, search = [Tool(**tool) for tool in tools], BM25SearchTransform()
    await search._search(tools, "warm up")
    started = time.process_time()
    for query in queries:
        await search._search(tools, query)
    middle = time.process_time()
    for query in queries:
        search._index.query(query, 5)
    print((middle - started) / len(queries), (time.process_time() - middle) / len(queries))

asyncio.run(main(**json.load(sys.stdin)))
"""


async def large_catalog(folder: Path, documents: set[str]) -> Catalog:
    """The documents, and as many more copies of GitHub's as it takes."""
    sections = dict((await load_catalog(folder, sorted(documents))).sections)
    names = (f"copy{number}" for number in count())
    while (missing := TOOLS - len(Catalog(sections))) > 0:
        name = next(names)
        section = await load_section(name, folder / "github.json")
        listing = replace(section.listing, tools=section.listing.tools[:missing])
        sections[name] = replace(section, listing=listing)
    return Catalog(sections)


async def time_peer(catalog: Catalog, queries: list[str]) -> list[float]:
    tools = [
        {
            "name": tool.name,
            "description": tool.description,
            "parameters": _shallow(tool.schemas.input),
        }
        for tool in catalog
    ]
    pipe = asyncio.subprocess.PIPE
    peer = await asyncio.create_subprocess_exec(peer_python(), "-c", PEER, stdin=pipe, stdout=pipe)
    output, _ = await peer.communicate(encode({"tools": tools, "queries": queries}))
    if peer.returncode:
        sys.exit("FastMCP failed.")
    return [float(figure) for figure in output.split()]


def _shallow(schema: dict) -> dict:
    """All that FastMCP's search reads of a schema."""
    members = schema.get("properties", {}).items()
    return {"properties": {n: {"description": m.get("description", "")} for n, m in members}}


async def time_own(catalog: Catalog, model: str | None, cache: Path, queries: list[str]) -> float:
    started = time.process_time()
    search = await open_search(catalog, model, cache)
    print(f"{search.status()['mode']}: indexed in {time.process_time() - started:.1f} CPU s")
    seconds = []
    for query in queries:
        started = time.process_time()
        await search.search(catalog, query, limit=5)
        seconds.append(time.process_time() - started)
    await search.close()
    return statistics.mean(seconds)


async def main(options: argparse.Namespace) -> int:
    cases = read_cases("tune") + read_cases("held-out")
    catalog = await large_catalog(options.documents, {case.document for case in cases})
    queries = list(dict.fromkeys(case.query for case in cases[::4]))
    whole, index_only = await time_peer(catalog, queries)
    print(f"{len(catalog)} tools, {len(queries)} requests")
    print(f"FastMCP: {whole * 1000:.1f} ms a query, of which {index_only * 1000:.1f} in its index")
    models = {"keywords": None} | ({} if options.model == "none" else {"hybrid": options.model})
    missed = False
    for mode, model in models.items():
        seconds = await time_own(catalog, model, options.cache, queries)
        print(
            f"{mode}: {seconds * 1000:.1f} ms a query, {seconds / whole:.3f} of FastMCP's "
            f"(at most {GOALS[mode]}), {seconds / index_only:.2f} of its index alone"
        )
        missed |= seconds / whole > GOALS[mode]
    return int(missed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("documents", type=Path)
    parser.add_argument("--model", default=DEFAULT_EMBEDDING_MODEL)
    parser.add_argument("--cache", type=Path, default=CACHE)
    sys.exit(asyncio.run(main(parser.parse_args())))
