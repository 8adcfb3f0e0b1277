"""One connection to a Docker engine. The SDK blocks, so it is imported and used in threads."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from toolwharf.core.errors import Unavailable
from toolwharf.core.jsontext import Json

if TYPE_CHECKING:
    from docker import APIClient
    from docker.types import CancellableStream

TIMEOUT_SECONDS = 10

# Not exec events: every health check in every container makes three.
_EVENTS = {
    "type": ["container", "network"],
    "event": [
        *("start", "die", "destroy", "pause", "unpause", "rename", "health_status"),
        *("connect", "disconnect"),
    ],
}


class Engine:
    """Raises Unavailable once the connection is lost. Then close it, and make another."""

    def __init__(self, host: str) -> None:
        self._host = host
        self._client: APIClient | None = None
        self._stream: CancellableStream[Json] | None = None
        self._news: asyncio.Queue[Json | Exception] = asyncio.Queue()
        self._is_closed = False

    async def open(self) -> None:
        """Return once events are being followed, so that no later change can be missed."""
        loop = asyncio.get_running_loop()

        def tell(news: Json | Exception) -> None:
            with suppress(RuntimeError):  # The loop has ended.
                loop.call_soon_threadsafe(self._news.put_nowait, news)

        # A daemon, because the SDK waits for events with no timeout.
        threading.Thread(target=self._follow, args=[tell], name="docker", daemon=True).start()
        if not await self.events(3 * TIMEOUT_SECONDS):
            raise Unavailable("it does not answer")

    async def containers(self) -> list[Json]:
        assert self._client
        try:
            return list(await asyncio.to_thread(self._client.containers))
        except OSError as error:  # All of the SDK's HTTP errors are.
            raise Unavailable(_cause(error)) from error

    async def events(self, timeout_seconds: float) -> list[Json]:
        """Wait for the next event, and return it with all that have come since."""
        batch: list[Json] = []
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_seconds):
                while not batch or not self._news.empty():
                    news = await self._news.get()
                    if isinstance(news, Exception):
                        raise Unavailable(_cause(news)) from news
                    batch.append(news)
        return batch

    def close(self) -> None:
        self._is_closed = True
        if self._stream:
            with suppress(OSError, AttributeError):  # The SDK's way to say "already closed".
                self._stream.close()

    def _follow(self, tell: Callable[[Json | Exception], None]) -> None:
        try:
            import docker

            with docker.APIClient(self._host, version="auto", timeout=TIMEOUT_SECONDS) as client:
                client.trust_env = False  # HTTP_PROXY is for the internet.
                self._client = client
                self._stream = client.events(filters=_EVENTS, decode=True)
                tell({"Action": "subscribed"})
                if self._is_closed:
                    self.close()
                for event in self._stream:
                    tell(event)
            tell(ConnectionError("it closed the connection"))
        except Exception as error:
            tell(error)


def _cause(error: BaseException) -> str:
    """The SDK wraps a plain "Permission denied" in three layers."""
    while not hasattr(error, "explanation") and (inner := error.__cause__ or error.__context__):
        error = inner
    return str(getattr(error, "explanation", None) or error).strip()[:300]
