"""Small catalogs to search, and a tiny embedding model that needs no download."""

import asyncio

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from toolwharf.core.catalog import Catalog, Section
from toolwharf.core.source import Listing, SourceConfig
from toolwharf.core.tool import LOCAL, Tool


def make_tool(source, name, description="", *, operation=None, keywords=tuple):
    def refuse(*_):
        raise AssertionError("search must neither run a tool nor build its schemas")

    return Tool(
        name=name if source == LOCAL else f"{source}__{name}",
        source=source,
        description=description,
        effect="read",
        run=refuse,
        build_schemas=refuse,
        operation=operation,
        keywords=keywords,
    )


def resource(source, path, *members):
    """The operations that a framework generates for a resource, with no descriptions."""
    name = path.strip("/").replace("/", "_").replace("-", "_")
    routes = {
        "list": f"GET {path}",
        "create": f"POST {path}",
        "bulk_destroy": f"DELETE {path}",
        "retrieve": f"GET {path}/{{id}}",
        "update": f"PUT {path}/{{id}}",
        "partial_update": f"PATCH {path}/{{id}}",
        "destroy": f"DELETE {path}/{{id}}",
    }
    return [
        make_tool(source, f"{name}_{verb}", operation=route, keywords=lambda: ("name", *members))
        for verb, route in routes.items()
    ]


def catalog_of(*tools):
    sources = dict.fromkeys(tool.source for tool in tools)
    listings = {s: Listing(tuple(tool for tool in tools if tool.source == s)) for s in sources}
    return Catalog({s: Section(SourceConfig(type="test"), listings[s]) for s in sources})


async def until(condition, timeout_seconds=150):
    async with asyncio.timeout(timeout_seconds):
        while not condition():  # noqa: ASYNC110 - `indexed` is there to be polled
            await asyncio.sleep(0.02)


def write_model(folder, *meanings):
    """Write a model in which the words of each string mean the same, and all others nothing."""
    folder.mkdir()
    known = [(word, axis) for axis, group in enumerate(meanings) for word in group.split()]
    vocabulary = {"[UNK]": 0} | {word: row for row, (word, _) in enumerate(known, 1)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    table = np.zeros((len(vocabulary), len(meanings)), "<f4")
    for row, (_, axis) in enumerate(known, 1):
        table[row, axis] = 1
    (folder / "model.onnx").write_bytes(_lookup_network(table))
    return str(folder)


def _lookup_network(table):
    """An ONNX graph of one Gather. The numbers are the fields of onnx.proto."""

    def tensor(name, element_type):
        return _message((1, name), (2, _message((1, _message((1, element_type))))))

    node = _message((1, b"table"), (1, b"input_ids"), (2, b"states"), (4, b"Gather"))
    weights = _message(*((1, n) for n in table.shape), (2, 1), (8, b"table"), (9, table.tobytes()))
    ends = (11, tensor(b"input_ids", 7)), (12, tensor(b"states", 1))
    graph = _message((1, node), (2, b"lookup"), (5, weights), *ends)
    return _message((1, 8), (7, graph), (8, _message((2, 13))))


def _message(*fields):
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
        for number, value in fields
    )


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
