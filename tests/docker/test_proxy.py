import asyncio
from contextlib import closing

import pytest

from tests.docker.fake_engine import until


async def ask(path, line, rest="\r\n"):
    reader, writer = await asyncio.open_unix_connection(path)
    with closing(writer):
        writer.write(f"{line} HTTP/1.1\r\nHost: x\r\n{rest}".encode())
        return (await reader.read()).decode()


@pytest.mark.parametrize("target", ["/_ping", "/version", "/v1.44/containers/json?all=0&a=%7B"])
async def test_the_list_and_the_handshake_pass(engine, proxy_path, target):
    assert (await ask(proxy_path, f"GET {target}")).startswith("HTTP/1.1 200")
    assert [request.raw_path for request in engine.requests] == [target]


async def test_nothing_else_reaches_the_engine(engine, proxy_path):
    for line in (
        "POST /v1.44/containers/create",
        "POST /containers/json",
        "DELETE /containers/json",
        "GET /containers/shop/json",
        "GET /containers/json/archive?path=/",
        "GET /containers/json/../shop/logs",
        "GET /containers/json%2Flogs",
        "GET /containers/shop/logs?/events",
        "GET http://x/events",
        "GET /secrets",
        "GET /info",
    ):
        assert (await ask(proxy_path, line)).startswith("HTTP/1.1 403"), line
    assert engine.requests == []


async def test_no_header_body_or_second_request_is_passed_on(engine, proxy_path):
    second = "POST /containers/create HTTP/1.1\r\nHost: x\r\n\r\n"
    await ask(proxy_path, "GET /version", f"Upgrade: tcp\r\nContent-Length: 2\r\n\r\n{{}}{second}")
    [request] = engine.requests
    assert dict(request.headers) == {"Host": "docker", "Connection": "close"}


async def test_events_flow_until_the_client_leaves(engine, proxy_path):
    reader, writer = await asyncio.open_unix_connection(proxy_path)
    with closing(writer):
        writer.write(b"GET /events HTTP/1.1\r\n\r\n")
        await until(lambda: engine.followers)
        engine.announce("start", {"Id": "abc"})
        assert b'"start"' in await reader.readuntil(b"abc")
    await until(lambda: not engine.followers)


async def test_a_missing_engine_is_explained(engine, proxy_path):
    await engine.stop()
    reply = await ask(proxy_path, "GET /version")
    assert reply.startswith("HTTP/1.1 502") and "Set DOCKER_SOCKET" in reply
