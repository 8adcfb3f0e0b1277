"""One HTTP exchange at a time: guarded, capped in size, and with no memory of the last.

This sits on httpcore, beneath httpx's client, which would keep cookies between callers, follow
redirects by rules of its own, and log each URL with the keys in its query.
"""

import asyncio
import ssl
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urljoin

import httpcore
import httpx

from toolwharf.core.addresses import origin_of
from toolwharf.sources.openapi.config import is_web_url
from toolwharf.sources.openapi.connections import Connections, NetworkError, guard_connection
from toolwharf.sources.openapi.media import essence

CONNECT_SECONDS = 10
MAX_REDIRECTS = 5
# Below this, handing work to a thread costs more than doing it.
THREAD_WORTHY_BYTES = 128 * 1024

_NO_CONNECTION = (httpcore.ConnectError, httpcore.ConnectTimeout, httpcore.ProxyError)
_BROKEN_CONNECTION = (
    *(httpcore.NetworkError, httpcore.ProtocolError, httpcore.TimeoutException),
    ssl.SSLError,
)
_USUAL_HEADERS = {"user-agent": "toolwharf", "accept": "*/*", "accept-encoding": "gzip, deflate"}
_OPEN_ENDED_TYPES = {"text/event-stream", "application/x-ndjson", "application/jsonl"}


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    # Names are in lower case.
    headers: Mapping[str, str] = field(default_factory=dict)
    content: bytes | None = None


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx.Headers
    content: bytes
    # An open-ended stream that was left before its end.
    is_cut: bool = False

    def redirect_from(self, url: str) -> str | None:
        """The web address that this reply sends a request for `url` on to, if any."""
        if self.status in (301, 302, 303, 307, 308) and "location" in self.headers:
            with suppress(ValueError):
                target = urljoin(url, self.headers["location"]).partition("#")[0]
                return target if is_web_url(origin_of(target)) else None
        return None


class Network:
    def __init__(self, ca_certificate: str | None, *, use_proxy: bool) -> None:
        self._connections = Connections(ca_certificate, use_proxy=use_proxy)

    async def send(
        self, request: Request, *, max_bytes: int, listen_seconds: float | None = None
    ) -> Reply:
        """Raise NetworkError or return any reply. The caller sets the deadline.

        An event stream may never end, so it is left after `listen_seconds`.
        """
        outgoing, origin = _prepare(request)
        connection = await self._connections.take(origin, outgoing.url)
        try:
            response = await connection.handle_async_request(outgoing)
            reply = await _read(response, max_bytes, listen_seconds)
            await response.aclose()
        except (*_NO_CONNECTION, *_BROKEN_CONNECTION) as error:
            raise _explain(error, origin) from None
        finally:
            await self._connections.give_back(origin, connection)
        return reply

    async def close(self) -> None:
        await self._connections.close()


def _prepare(request: Request) -> tuple[httpcore.Request, str]:
    try:
        # The guard, the Host header and the connection all go by this one reading of the URL.
        url = httpx.URL(request.url)
        host = url.netloc.decode()
        headers = {**_USUAL_HEADERS, **request.headers}
        headers = {"Host": headers.pop("host", host), **headers}
        if request.content or request.method in ("POST", "PUT", "PATCH"):
            headers["Content-Length"] = str(len(request.content or b""))
        outgoing = httpcore.Request(
            request.method,
            httpcore.URL(
                scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
            ),
            headers=[(name.encode(), value.strip().encode()) for name, value in headers.items()],
            content=request.content,
            extensions={"timeout": {"connect": CONNECT_SECONDS}, "trace": guard_connection},
        )
    except (httpx.InvalidURL, ValueError):
        message = "The request's URL is malformed, or longer than 65,536 characters."
        raise NetworkError(message, type="invalid_arguments", was_sent=False) from None
    return outgoing, f"{url.scheme}://{host}"


def _explain(error: Exception, origin: str) -> NetworkError:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return NetworkError(
            f"The certificate of {origin} is not trusted ({error}). "
            "If a private CA signed it, set the source's `ca_certificate`.",
            type="unreachable",
            was_sent=False,
        )
    if isinstance(error, _NO_CONNECTION):
        return NetworkError(
            f"{origin} cannot be reached ({str(error) or 'no answer'}). "
            "Check the address, and that the service is running.",
            type="unreachable",
            was_sent=False,
            is_passing=True,
        )
    return NetworkError(
        f"{origin} broke off its reply ({type(error).__name__}).",
        type="connection_lost",
        was_sent=True,
        is_passing=True,
    )


async def _read(response: httpcore.Response, max_bytes: int, listen_seconds: float | None) -> Reply:
    headers, content, is_cut = httpx.Headers(response.headers), bytearray(), False
    is_open_ended = essence(headers.get("content-type", "")) in _OPEN_ENDED_TYPES
    try:
        async with asyncio.timeout(listen_seconds if is_open_ended else None):
            async for chunk in response.aiter_stream():
                content += chunk
                if len(content) > max_bytes:
                    raise _too_large(max_bytes)
    except TimeoutError:
        is_cut = True
    body = bytes(content)
    for coding in reversed(headers.get_list("content-encoding", split_commas=True)):
        if not body or coding.lower() not in ("gzip", "x-gzip", "deflate"):
            continue
        # Packed data may grow a thousandfold.
        if len(body) > THREAD_WORTHY_BYTES // 16:
            body = await asyncio.to_thread(_unpack, body, max_bytes, is_cut)
        else:
            body = _unpack(body, max_bytes, is_cut)
    return Reply(response.status, headers, body, is_cut)


def _unpack(packed: bytes, max_bytes: int, is_cut: bool) -> bytes:
    """Unpack gzip, zlib or bare deflate data. Anything else was mislabelled, and stays as it is."""
    for window_bits in (zlib.MAX_WBITS | 32, -zlib.MAX_WBITS):
        body, rest = bytearray(), packed
        with suppress(zlib.error):
            while rest.strip(b"\0"):
                unpacker = zlib.decompressobj(window_bits)
                body += unpacker.decompress(rest, max_bytes + 1 - len(body))
                if len(body) > max_bytes:
                    raise _too_large(max_bytes)
                rest = unpacker.unused_data
                if not rest and (unpacker.eof or is_cut):
                    return bytes(body)
    if packed.startswith(b"\x1f\x8b"):
        message = "The reply is compressed, and damaged or cut short."
        raise NetworkError(message, type="connection_lost", was_sent=True, is_passing=True)
    return packed


def _too_large(max_bytes: int) -> NetworkError:
    message = f"The reply is larger than the limit of {max_bytes:,} bytes."
    return NetworkError(message, type="too_large", was_sent=True)
