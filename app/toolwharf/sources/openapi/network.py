"""One HTTP exchange at a time: guarded, capped in size, and with no memory of the last.

This sits on httpx's transport rather than its client, which would keep cookies between callers,
follow redirects by rules of its own, and log each URL with the keys in its query.
"""

import asyncio
import ipaddress
import socket
import ssl
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from toolwharf.sources.openapi.addresses import (
    is_forbidden,
    is_this_machine,
    origin_of,
    parse_address,
)
from toolwharf.sources.openapi.config import is_web_url
from toolwharf.sources.openapi.media import essence

CONNECT_SECONDS = 10
MAX_IDLE_CONNECTIONS = 64
MAX_REDIRECTS = 5
# Below this, handing work to a thread costs more than doing it.
THREAD_WORTHY_BYTES = 128 * 1024

_ONE_CONNECTION = httpx.Limits(max_connections=1, keepalive_expiry=4)
_USUAL_HEADERS = {"user-agent": "toolwharf", "accept": "*/*", "accept-encoding": "gzip, deflate"}
_OPEN_ENDED_TYPES = {"text/event-stream", "application/x-ndjson", "application/jsonl"}


class NetworkError(Exception):
    """No usable reply came. The message names an origin at most, never a path or a query."""

    def __init__(self, message: str, *, type: str, was_sent: bool, is_passing: bool = False):
        super().__init__(message)
        self.type = type
        self.was_sent = was_sent
        self.is_passing = is_passing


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
        self._use_proxy = use_proxy
        self._ca_certificate = ca_certificate
        # A transport for each connection: the time that httpx's pool spends on each request
        # grows with the square of its connections.
        self._idle: dict[str, list[httpx.AsyncHTTPTransport]] = {}
        self._is_closed = False

    async def send(
        self, request: Request, *, max_bytes: int, listen_seconds: float | None = None
    ) -> Reply:
        """Raise NetworkError or return any reply. The caller sets the deadline.

        An event stream may never end, so it is left after `listen_seconds`.
        """
        outgoing, origin = _prepare(request)
        idle = self._idle.setdefault(origin, [])
        transport = idle.pop() if idle else await self._open(origin)
        reply = None
        try:
            response = await transport.handle_async_request(outgoing)
            reply = await _read(response, max_bytes, listen_seconds)
        except (httpx.TransportError, ssl.SSLError) as error:
            raise _explain(error, origin) from None
        finally:
            is_reusable = reply and not reply.is_cut and not self._is_closed
            if is_reusable and len(idle) < MAX_IDLE_CONNECTIONS:
                idle.append(transport)
            else:
                await transport.aclose()
        return reply

    async def close(self) -> None:
        """Close idle connections. Those in use close when their exchange ends."""
        self._is_closed = True
        for idle in list(self._idle.values()):
            while idle:
                await idle.pop().aclose()

    async def _open(self, origin: str) -> httpx.AsyncHTTPTransport:
        host = urlsplit(origin).hostname or ""
        if is_forbidden(host):
            raise _refusal(host)
        if origin.startswith("https:"):
            context = await asyncio.to_thread(_trust, self._ca_certificate)
        else:
            context = _trust_nobody()
        try:
            proxy = proxy_for(origin) if self._use_proxy else None
            return httpx.AsyncHTTPTransport(verify=context, limits=_ONE_CONNECTION, proxy=proxy)
        except (ValueError, ImportError, httpx.InvalidURL):
            raise NetworkError(
                f"The environment's proxy cannot be used for {origin}. "
                "Name an http:// proxy, or add the host to NO_PROXY.",
                type="unreachable",
                was_sent=False,
            ) from None


def proxy_for(origin: str) -> str | None:
    """The environment's proxy for an origin. This machine is always reached directly."""
    parts, proxies = urlsplit(origin), getproxies()
    proxy, host = proxies.get(parts.scheme) or proxies.get("all"), parts.hostname or ""
    if not proxy or is_this_machine(host) or proxy_bypass(parts.netloc):
        return None
    if address := parse_address(host):
        for entry in proxies.get("no", "").split(","):
            with suppress(ValueError):
                if address in ipaddress.ip_network(entry.strip(), strict=False):
                    return None
    return proxy if "://" in proxy else f"http://{proxy}"


@lru_cache(maxsize=32)
def _trust(ca_certificate: str | None) -> ssl.SSLContext:
    context = httpx.create_ssl_context()
    context.load_default_certs()
    if ca_certificate:
        context.load_verify_locations(cadata=ca_certificate)
    return context


@lru_cache(maxsize=1)
def _trust_nobody() -> ssl.SSLContext:
    """For plain HTTP, where httpx would still load every root certificate."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _prepare(request: Request) -> tuple[httpx.Request, str]:
    headers = {**_USUAL_HEADERS, **request.headers}
    try:
        outgoing = httpx.Request(
            request.method,
            request.url,
            headers=[(name.encode(), value.strip().encode()) for name, value in headers.items()],
            content=request.content,
            extensions={"timeout": {"connect": CONNECT_SECONDS}, "trace": guard_connection},
        )
    except (httpx.InvalidURL, ValueError):
        message = "The request's URL is malformed, or longer than 65,536 characters."
        raise NetworkError(message, type="invalid_arguments", was_sent=False) from None
    # From the parser that connects, so that the guard and the connection cannot disagree.
    return outgoing, f"{outgoing.url.scheme}://{outgoing.url.netloc.decode()}"


async def guard_connection(event: str, info: dict[str, Any]) -> None:
    """Check where a name leads before connecting, and again after, in case its answer changed."""
    if event.endswith("connect_tcp.started") and not parse_address(info["host"]):
        with suppress(OSError, UnicodeError):  # connecting reports it
            loop = asyncio.get_running_loop()
            found = await loop.getaddrinfo(info["host"], None, type=socket.SOCK_STREAM)
            if all(is_forbidden(str(address[4][0])) for address in found):
                raise _refusal(info["host"])
    elif event.endswith("connect_tcp.complete"):
        stream = info["return_value"]
        peer = stream.get_extra_info("server_addr")
        if peer and is_forbidden(peer[0]):
            await stream.aclose()
            raise _refusal(peer[0])


def _refusal(host: str) -> NetworkError:
    return NetworkError(
        f"{host} is a link-local or cloud metadata address, which toolwharf never contacts. "
        "Use the service's ordinary address.",
        type="denied",
        was_sent=False,
    )


def _explain(error: Exception, origin: str) -> NetworkError:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return NetworkError(
            f"The certificate of {origin} is not trusted ({error}). "
            "If a private CA signed it, set the source's `ca_certificate`.",
            type="unreachable",
            was_sent=False,
        )
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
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


async def _read(response: httpx.Response, max_bytes: int, listen_seconds: float | None) -> Reply:
    headers, content, is_cut = response.headers, bytearray(), False
    is_open_ended = essence(headers.get("content-type", "")) in _OPEN_ENDED_TYPES
    try:
        async with asyncio.timeout(listen_seconds if is_open_ended else None):
            async for chunk in response.aiter_raw():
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
    return Reply(response.status_code, headers, body, is_cut)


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
