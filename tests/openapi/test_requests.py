"""Combinations beyond the cases in wire/."""

import pytest

from tests.openapi.documents import INTEGER, STRING, body, members, one, parameter

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
BINARY = {"type": "string", "format": "binary"}
FILE = {"filename": "a.png", "content_base64": "AP8="}


@pytest.mark.parametrize(
    ("path", "declared", "value", "target"),
    [
        ("/a/{v}", {"style": "label", "explode": True}, ["x", "y"], "/a/.x.y"),
        ("/a/{v}", {"style": "label", "explode": True}, {"k": 1, "l": 2}, "/a/.k=1.l=2"),
        ("/a{v}", {"style": "matrix"}, "", "/a;v"),
        ("/a/{v}", {}, "../../admin", "/a/..%2F..%2Fadmin"),
        ("/a/{v}", {}, "é ;@", "/a/%C3%A9%20%3B%40"),
        ("/a/{v}", {"allowReserved": True}, "x:y/z?", "/a/x:y%2Fz%3F"),
        ("/a/{v}/{v}", {}, 1e-7, "/a/0.0000001/0.0000001"),
        ("/a/{v}", {"content": {"application/json": {}}}, {"k": 1}, "/a/%7B%22k%22%3A1%7D"),
        ("/a/{v}#upload", {}, 1, "/a/1"),
        ("/a/{v}?action=stop", {}, 1, "/a/1?action=stop"),
        ("/a?v={v}&full", {}, "x&y", "/a?full&v=x%26y"),
        ("/a{?v}", {"in": "query"}, 1, "/a?v=1"),
        ("a b/:v", {}, 1, "/a%20b/1"),
        (r"/a/{v:\d{4}}", {}, 2031, "/a/2031"),
        ("/v1/{v=shelves/*}:move", {}, "shelves/7", "/v1/shelves/7:move"),
        ("/a", {"in": "query"}, [None, 1], "/a?v=1"),
        ("/a", {"in": "query"}, {"k": [1, 2], "n": None}, "/a?k=1&k=2"),
        ("/a", {"in": "query", "explode": False}, [], "/a"),
        ("/a", {"in": "query", "style": "pipeDelimited", "explode": True}, [1, 2], "/a?v=1&v=2"),
        ("/a", {"in": "query", "allowReserved": True}, "a&b+#%", "/a?v=a%26b%2B%23%25"),
        (
            "/a",
            {"in": "query", "style": "deepObject"},
            {"k": [{"l": 1}]},
            "/a?v%5Bk%5D%5B0%5D%5Bl%5D=1",
        ),
        ("/a", {"in": "querystring", "content": {"application/json": {}}}, [1], "/a?%5B1%5D"),
    ],
)
async def test_a_value_reaches_the_url(path, declared, value, target, publish, bench, site):
    await publish(one("get", path, parameters=[parameter("v", "path") | declared]))
    await bench.call("shop__op", {"v": value})
    assert [seen.target for seen in site.calls] == [target]


@pytest.mark.parametrize(
    ("path", "declared", "value"),
    [
        ("/a/{v}", {}, "."),
        ("/a/{v}", {}, []),
        ("/a/{v}", {"style": "label"}, "."),
        ("/a/{v}", {"allowReserved": True}, "%2e%2E"),
        ("/a/.{v}", {}, "."),
        ("/a/{+v}", {}, "x/../../y"),
        ("/a", {"in": "query", "required": True}, []),
        ("/a", {"in": "cookie", "style": "cookie"}, "x; admin=1"),
        ("/a", {"in": "query"}, "\ud800"),
        ("/a", {"in": "query"}, "x" * 70_000),
    ],
    ids=lambda value: ascii(value)[:30],
)
async def test_a_value_that_would_change_the_call_is_refused(
    path, declared, value, publish, bench, site
):
    await publish(one("delete", path, parameters=[parameter("v", "path") | declared]))
    outcome = await bench.call("shop__op", {"v": value})
    assert (outcome.error.type, site.calls) == ("invalid_arguments", [])


async def test_an_undeclared_path_parameter_is_an_argument(publish, bench, site):
    await publish(one("get", "/a/{id}", parameters=[parameter("gone", "path", required=True)]))
    await bench.call("shop__op", {"id": 7})
    assert site.calls[0].target == "/a/7"


@pytest.mark.parametrize(
    ("declared", "value", "content_type", "content"),
    [
        (
            body(members(n=INTEGER, x={"type": "number"})),
            {"n": 2.0, "x": 2.0},
            "application/json",
            b'{"n":2,"x":2.0}',
        ),
        (body({"type": ["object", "null"]}), None, "application/json", b"null"),
        (body({}, "application/*+json"), [1], "application/json", b"[1]"),
        (body(members(a=STRING), "application/xml"), "<a/>", "application/xml", b"<a/>"),
        (body(STRING, "text/plain; charset=latin-1"), "é", "text/plain; charset=latin-1", b"\xe9"),
        (body(INTEGER, "text/plain"), 0, "text/plain", b"0"),
        (body(members(), "application/x-ndjson"), [{}, {}], "application/x-ndjson", b"{}\n{}\n"),
        (body(None, "image/*"), FILE, "image/png", b"\0\xff"),
        (body(BINARY, "application/octet-stream"), FILE, "application/octet-stream", b"\0\xff"),
        (body(BINARY, "*/*"), {"content_text": "hi"}, "application/octet-stream", b"hi"),
        (body(BINARY, "text/csv"), "a,b", "text/csv", b"a,b"),
        (body({}, FORM), {"a": None, "b": "", "c": [{"d": 1}]}, FORM, b"b=&c=%7B%22d%22%3A1%7D"),
        (
            body({}, FORM, encoding={"items": {"style": "deepObject", "explode": True}}),
            {"items": [{"price": "p", "tax": ["t"]}]},
            FORM,
            b"items%5B0%5D%5Bprice%5D=p&items%5B0%5D%5Btax%5D%5B0%5D=t",
        ),
    ],
)
async def test_a_body_is_written_in_its_media_type(
    declared, value, content_type, content, publish, bench, site
):
    await publish(one("post", requestBody=declared))
    assert (await bench.call("shop__op", {"body": value})).error is None
    assert (site.calls[0].headers["content-type"], site.calls[0].body) == (content_type, content)


async def test_parts_take_their_types_from_the_encoding(publish, bench, site):
    encoding = {
        "scan": {"contentType": "image/*, image/tiff"},
        "note": {"contentType": "text/x-rst"},
    }
    await publish(
        one("post", requestBody=body(members(scan={}, note=STRING), MULTIPART, encoding=encoding))
    )
    scan = {"filename": 'a"\r\n.bin', "content_base64": "AP8"}
    await bench.call("shop__op", {"body": {"scan": scan, "note": "hi"}})
    assert site.calls[0].parts == [
        ("scan", "a%22%0D%0A.bin", "image/tiff", b"\0\xff"),
        ("note", None, "text/x-rst", b"hi"),
    ]


async def test_a_body_offered_both_ways_is_multipart_only_with_a_file(publish, bench, site):
    described = {"schema": members(name=STRING, photo=BINARY)}
    content = {"application/json": described, MULTIPART: described}
    await publish(one("post", requestBody={"content": content}))
    await bench.call("shop__op", {"body": {"name": "a"}})
    await bench.call("shop__op", {"body": {"photo": FILE}})
    assert site.calls[0].body == b'{"name":"a"}'
    assert site.calls[1].parts == [("photo", "a.png", "image/png", b"\0\xff")]


async def test_swagger_form_fields_follow_their_collection_format(publish, bench, site):
    array = {"in": "formData", "type": "array", "items": INTEGER}
    fields = [{"name": "a", **array}, {"name": "b", "collectionFormat": "multi", **array}]
    await publish(one("post", version="2.0", parameters=fields))
    await bench.call("shop__op", {"body": {"a": [1, 2], "b": [3, 4]}})
    assert (site.calls[0].headers["content-type"], site.calls[0].body) == (FORM, b"a=1,2&b=3&b=4")


async def test_json_is_asked_for_where_it_is_offered(publish, bench, site):
    await publish(one(responses={"200": {"content": {"text/xml": {}, "application/hal+json": {}}}}))
    await bench.call("shop__op")
    assert site.calls[0].headers["accept"] == "application/hal+json"
