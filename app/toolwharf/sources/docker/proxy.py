"""A read-only stand-in for the Docker socket, which is root on the host.

    python proxy.py ENGINE_SOCKET PROXY_SOCKET

It passes the container list, events and the version handshake, and refuses all else. A request
is never forwarded: a new one is written from its target alone, so no header, body or second
request can reach the engine. Standard library only, since it runs alone in its container.
"""

import asyncio
import json
import os
import re
import signal
import sys
from asyncio import StreamReader, StreamWriter
from contextlib import closing, suppress
from http import HTTPStatus
from pathlib import Path

MAX_HEAD_BYTES = 16 * 1024
MAX_CONNECTIONS = 64
TIMEOUT_SECONDS = 10

_ALLOWED = re.compile(
    rb"GET ((?:/v\d\.\d{1,3})?/(?:_ping|version|events|containers/json)(?:\?[\w%&=+.,*~-]*)?)"
    rb" HTTP/1\.[01]\r\n"
)


class Proxy:
    def __init__(self, engine_path: str) -> None:
        self._engine_path = engine_path
        self._slots = asyncio.Semaphore(MAX_CONNECTIONS)

    async def answer(self, reader: StreamReader, writer: StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError):
            if self._slots.locked():
                _refuse(writer, 503, f"The proxy serves {MAX_CONNECTIONS} connections at once.")
                return
            async with self._slots:
                head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), TIMEOUT_SECONDS)
                if allowed := _ALLOWED.match(head):
                    await self._relay(allowed[1], reader, writer)
                else:
                    _refuse(writer, 403, "This proxy passes only the container list and events.")

    async def _relay(self, target: bytes, reader: StreamReader, writer: StreamWriter) -> None:
        try:
            reply, engine = await asyncio.wait_for(
                asyncio.open_unix_connection(self._engine_path), TIMEOUT_SECONDS
            )
        except OSError as error:
            remedy = "Set DOCKER_SOCKET to the engine's socket"
            _refuse(writer, 502, f"The proxy cannot open the engine's socket ({error}). {remedy}")
            return
        with closing(engine):
            engine.write(b"GET %b HTTP/1.1\r\nHost: docker\r\nConnection: close\r\n\r\n" % target)
            # Events may be silent for days, so a client's leaving has to be watched for.
            hang_up = asyncio.create_task(_close_after(reader, engine))
            try:
                while chunk := await reply.read(2**16):
                    writer.write(chunk)
                    await asyncio.wait_for(writer.drain(), TIMEOUT_SECONDS)
            finally:
                hang_up.cancel()


async def _close_after(client: StreamReader, engine: StreamWriter) -> None:
    with closing(engine), suppress(OSError):
        while await client.read(2**16):
            pass


def _refuse(writer: StreamWriter, status: int, message: str) -> None:
    body = json.dumps({"message": message})
    writer.write(
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n{body}".encode()
    )


async def serve(engine_path: str, proxy_path: str) -> None:
    answer = Proxy(engine_path).answer
    server = await asyncio.start_unix_server(answer, proxy_path, limit=MAX_HEAD_BYTES)
    # Whoever is given the folder may connect, as whichever user.
    await asyncio.to_thread(Path(proxy_path).chmod, 0o666)
    await server.serve_forever()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    # A container's first process has no default handler, and there is nothing to save.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    asyncio.run(serve(*sys.argv[1:]))
