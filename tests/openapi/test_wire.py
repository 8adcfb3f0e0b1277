"""The cases in wire/: a document and arguments in, the exact request out."""

import base64
import json
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from toolwharf.core.tool import TOOL_NAME

FILES = sorted(Path(__file__).with_name("wire").glob("*.json"))
CASES = [case for file in FILES for case in json.loads(file.read_bytes())]


def compact(text):
    return json.dumps(json.loads(text), sort_keys=True) if text.startswith(("{", "[")) else text


def by_name(pairs):
    return sorted(([name, compact(value)] for name, value in pairs), key=lambda pair: pair[0])


def check_request(seen, expect):
    path, _, query = seen.target.partition("?")
    text = seen.body.decode(errors="backslashreplace")
    assert (seen.method, path) == (expect["method"], expect["path"])
    assert by_name(parse_qsl(query, keep_blank_values=True)) == by_name(expect["query"])
    assert all(piece in query for piece in expect.get("raw_query_contains", ()))
    for name, value in expect.get("headers", {}).items():
        assert seen.headers[name] == value or seen.headers[name].startswith(f"{value};")
    assert not seen.headers.keys() & set(expect.get("absent_headers", ()))
    if "cookies" in expect:
        assert dict(c.split("=") for c in seen.headers["cookie"].split("; ")) == expect["cookies"]
    if "json" in expect:
        assert json.dumps(json.loads(text)) == json.dumps(expect["json"])
    if "form" in expect:
        assert by_name(parse_qsl(text)) == by_name(expect["form"])
    if "multipart" in expect:
        for want, (name, filename, kind, content) in zip(
            expect["multipart"], seen.parts, strict=True
        ):
            assert (name, filename) == (want["name"], want.get("filename"))
            assert kind == want.get("content_type", kind)
            assert compact(content.decode(errors="backslashreplace")) == compact(want["text"])
    assert text == expect.get("text", text)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
async def test_the_request_is_what_the_specification_says(case, site, publish, bench):
    files = {"openapi": case.get("spec_text") or json.dumps(case["spec"]), **case.get("files", {})}
    for name, text in files.items():
        filled = text.replace("{{origin}}", site.origin).replace("{{host}}", site.host)
        site.pages[f"/docs/{name}"] = filled
    if reply := case.get("reply"):
        content = base64.b64decode(reply.get("body_base64", "")) or reply["body"]
        site.otherwise = reply["status"], reply["headers"], content
    url, expect = f"{site.origin}/docs/openapi", case["expect"]
    tools = (await publish(None, url=url, credentials=case.get("credentials", {}))).tools
    [tool] = [tool for tool in tools if tool.operation == case["operation"]]

    outcome = await bench.call(tool.name, case["arguments"])

    assert bool(outcome.error) == bool(expect.get("no_request") or expect.get("tool_error"))
    assert len(site.calls) == (0 if expect.get("no_request") else 1)
    for seen in site.calls:
        check_request(seen, expect)
    said = outcome.error.as_json() if outcome.error else outcome.result
    said, schema = (json.dumps(value, ensure_ascii=False) for value in (said, tool.schemas.input))
    assert all(
        s in said for key in ("result_contains", "error_contains") for s in expect.get(key, ())
    )
    assert all(piece in schema for piece in expect.get("schema_has", ()))
    assert not any(piece in schema for piece in expect.get("schema_lacks", ()))
    names = {tool.name for tool in tools if TOOL_NAME.fullmatch(tool.name)}
    assert len(names) == expect.get("tool_count", len(tools))
