"""The connections that every direct model shares."""

import asyncio
import os
import ssl

import aiohttp
import certifi

from toolwharf.core.errors import ModelError

_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Connections:
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        self._trust: ssl.SSLContext | None = None
        self._loading_trust = asyncio.Lock()

    @property
    def session(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                # Each stream holds a connection, so the service's own limits are the only cap.
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"user-agent": "toolwharf", "content-type": "application/json"},
            )
        return self._session

    async def trust(self) -> ssl.SSLContext:
        if self._trust is None:
            async with self._loading_trust:
                self._trust = self._trust or await asyncio.to_thread(_load_trust)
        return self._trust

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()


def _load_trust() -> ssl.SSLContext:
    context = ssl.create_default_context()
    named = {name: os.environ[name] for name in _BUNDLE_VARIABLES if os.environ.get(name)}
    for name, path in named.items():
        try:
            context.load_verify_locations(path)
        except OSError as error:
            raise ModelError(f"{name} is {path}, which is no file of PEM certificates.") from error
    if not named:
        # Python from python.org, on macOS, knows no authority otherwise.
        context.load_verify_locations(certifi.where())
    return context
