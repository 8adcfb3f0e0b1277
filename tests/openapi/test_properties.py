"""Whatever the value, it can be read back; whatever the document, its tools are sound."""

import asyncio
import copy
import json
import random
from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx
import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.openapi.documents import BASE_URL, document, listing_of, one, parameter
from tests.openapi.strategies import json_values
from tests.openapi.test_wire import CASES
from toolwharf.core.errors import SourceError, ToolError
from toolwharf.core.tool import TOOL_NAME
from toolwharf.sources.openapi.request import build_request
from toolwharf.sources.openapi.review import review

words = st.text(min_size=1, max_size=8) | st.text("./%,;=&?#+ \\2eE", min_size=1, max_size=6)
KEYS = [
    *("$ref", "$id", "type", "enum", "const", "default", "example", "examples", "format", "items"),
    *("properties", "required", "allOf", "anyOf", "oneOf", "not", "if", "nullable", "readOnly"),
    *("pattern", "minimum", "exclusiveMinimum", "maxLength", "multipleOf", "prefixItems", "xml"),
    *("additionalProperties", "patternProperties", "dependentRequired", "contentMediaType"),
    *("name", "in", "style", "schema", "content", "encoding", "servers", "security", "tags"),
    *("consumes", "produces", "collectionFormat", "description", "flows", "variables", "host"),
]
JUNK = [None, True, False, -1, 0.5, "", "x", "#", "#/paths", "http://[", "array", "file", [], {}]
JUNK += [[None], [[]], [{}], ["x", "x"], {"x": None}, {"x": []}, {"$ref": "#"}, {"$ref": "#/x"}]


def request_for(path, declared, value):
    endpoint = asyncio.run(listing_of(one("get", path, parameters=[declared]))).tools[0].run
    return build_request(endpoint.operation, endpoint.parameters, {"v": value})


@given(
    words | json_values,
    st.sampled_from(["simple", "label", "matrix"]),
    st.booleans(),
    st.booleans(),
)
def test_a_path_value_stays_in_its_segment(value, style, explode, reserved):
    declared = parameter("v", "path", style=style, explode=explode, allowReserved=reserved)
    with suppress(ToolError):
        url = httpx.URL(request_for("/a/{v}/b", declared, value).url)
        _, first, middle, last = url.raw_path.decode().split("/")
        assert (first, last, url.query, url.fragment) == ("a", "b", b"", "")
        assert unquote(middle) not in ("", ".", "..")


@given(st.lists(words, min_size=1, max_size=4), st.booleans())
def test_a_query_list_is_read_back(items, explode):
    query = urlsplit(request_for("/a", parameter("v", explode=explode), items).url).query
    pieces = query.removeprefix("v=").split("&v=" if explode else ",")
    assert [unquote(piece) for piece in pieces] == items


@given(st.dictionaries(words, words, max_size=4))
def test_a_query_object_is_read_back(members):
    url = httpx.URL(request_for("/a", parameter("v"), members).url)
    assert dict(parse_qsl(url.query.decode())) == members


@given(json_values.filter(lambda value: value is not None))
def test_a_content_parameter_is_read_back(value):
    request = request_for("/a", parameter("v", content={"application/json": {}}), value)
    assert json.loads(httpx.URL(request.url).params["v"]) == value


@given(st.dictionaries(st.text(max_size=6), st.text(max_size=80) | st.just("same"), min_size=1))
def test_names_are_valid_and_distinct(ids):
    paths = {f"/{path}": {"get": {"operationId": name}} for path, name in ids.items()}
    tools = asyncio.run(listing_of(document(paths))).tools
    assert len({tool.name for tool in tools if TOOL_NAME.fullmatch(tool.name)}) == len(paths)


def damaged(written, chance):
    written = copy.deepcopy(written)
    nodes = [written]
    for node in nodes:
        children = node.values() if isinstance(node, dict) else node
        nodes += [child for child in children if isinstance(child, dict | list)]
    for node in chance.choices(nodes, k=4):
        junk = copy.deepcopy(chance.choice(JUNK + nodes[-5:]))
        if isinstance(node, list):
            node.append(junk)
        else:
            node[chance.choice([*node] if node and chance.random() < 0.3 else KEYS)] = junk
    return written


@pytest.mark.parametrize("seed", range(8))
async def test_a_damaged_document_gives_sound_tools_or_a_reason(seed):
    chance, tools = random.Random(seed), 0
    for case in (case for case in CASES if "spec" in case):
        text = json.dumps(damaged(case["spec"], chance)).replace("{{origin}}", BASE_URL)
        with suppress(SourceError):
            listing = await listing_of(text, base_url=chance.choice([BASE_URL, None]))
            review(listing)
            for tool in listing.tools:
                tools += 1
                assert tool.description and all(isinstance(word, str) for word in tool.keywords())
                for schema in (tool.schemas.input, tool.schemas.output or {}):
                    jsonschema_rs.Draft202012Validator(schema, offline=True)
                with suppress(ToolError):
                    arguments = tool.check_arguments(case["arguments"])
                    build_request(tool.run.operation, tool.run.parameters, arguments)
    assert tools > 50
