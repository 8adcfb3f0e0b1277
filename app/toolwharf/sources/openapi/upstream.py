"""Send a call to its service: credentials, redirects, retries, and the reply."""

import asyncio
import random
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from toolwharf.core.addresses import is_same_service, origin_of
from toolwharf.core.errors import ToolError
from toolwharf.core.redaction import Scrubber
from toolwharf.sources.openapi.config import OpenAPIConfig
from toolwharf.sources.openapi.connections import NetworkError
from toolwharf.sources.openapi.credentials import Additions, Credentials, secrets_in
from toolwharf.sources.openapi.model import SAFE_METHODS, Operation
from toolwharf.sources.openapi.network import (
    MAX_REDIRECTS,
    THREAD_WORTHY_BYTES,
    Network,
    Reply,
    Request,
)
from toolwharf.sources.openapi.oauth import Tokens
from toolwharf.sources.openapi.replies import read_reply, retry_after_seconds

FIRST_RETRY_SECONDS = 0.2
# A longer wait is the caller's to decide on, so the error passes it on.
MAX_RETRY_SECONDS = 10
MAX_LISTEN_SECONDS = 30

_PASSING_STATUSES = (429, 502, 503, 504)


class Upstream:
    """The service behind one version of a document."""

    def __init__(
        self,
        config: OpenAPIConfig,
        network: Network,
        tokens: Tokens,
        credentials: Credentials,
        trusted: Collection[str],
    ) -> None:
        self._config = config
        self._network = network
        self._tokens = tokens
        self._credentials = credentials
        self._trusted = trusted
        self._secrets = [secret for secret in secrets_in(config) if secret]
        self._scrub = Scrubber(self._secrets) if self._secrets else None

    async def call(
        self,
        operation: Operation,
        request: Request,
        caller_headers: Mapping[str, str],
        *,
        is_write: bool,
    ) -> Any:
        may_repeat = operation.method in SAFE_METHODS and not is_write
        secrets: list[str] = []
        try:
            for is_renewal in (False, True):
                added = await self._credentials.additions(operation, caller_headers, self._trusted)
                secrets += added.secrets
                reply = await self._persist(request, added, may_repeat)
                if reply.status != 401 or not added.tokens or is_renewal:
                    break
                for grant, token in added.tokens.items():
                    self._tokens.forget(grant, token)
        except NetworkError as error:
            advice = " Ask for less, or page through it." if error.type == "too_large" else ""
            if is_write and error.was_sent:
                advice = " The call may have taken effect: check before repeating it."
            raise ToolError(f"{operation.label}: {error}{advice}", type=error.type) from None
        scrub = Scrubber(self._secrets + secrets) if secrets else self._scrub
        hint = self._hint(operation) if reply.status >= 400 else ""
        if len(reply.content) > THREAD_WORTHY_BYTES:
            return await asyncio.to_thread(read_reply, reply, operation, scrub, hint)
        return read_reply(reply, operation, scrub, hint)

    async def _persist(self, request: Request, added: Additions, may_repeat: bool) -> Reply:
        """Try again after a passing failure, for as long as a reply could still be in time."""
        deadline = time.monotonic() + self._config.timeout_seconds * 0.8
        for attempt in range(self._config.retries if may_repeat else 0):
            wait = FIRST_RETRY_SECONDS * 2**attempt * random.uniform(0.5, 1)
            try:
                reply = await self._follow(request, added)
            except NetworkError as error:
                if not error.is_passing or time.monotonic() + wait > deadline:
                    raise
            else:
                if reply.status not in _PASSING_STATUSES:
                    return reply
                wait = retry_after_seconds(reply) or wait
                if wait > MAX_RETRY_SECONDS or time.monotonic() + wait > deadline:
                    return reply
            await asyncio.sleep(wait)
        return await self._follow(request, added)

    async def _follow(self, request: Request, added: Additions) -> Reply:
        """Follow redirects that keep to the service and to the method. Others are the reply."""
        for _ in range(MAX_REDIRECTS + 1):
            reply = await self._network.send(
                added.onto(request),
                max_bytes=self._config.max_reply_bytes,
                listen_seconds=min(MAX_LISTEN_SECONDS, self._config.timeout_seconds / 2),
            )
            target = reply.redirect_from(request.url)
            keeps_method = request.method in ("GET", "HEAD") or reply.status in (307, 308)
            if not target or not keeps_method:
                return reply
            if not is_same_service(origin_of(request.url), origin_of(target)):
                return reply
            request = replace(request, url=target)
        message = f"The service redirected more than {MAX_REDIRECTS} times."
        raise NetworkError(message, type="http_error", was_sent=True)

    def _hint(self, operation: Operation) -> str:
        if lacking := self._credentials.lacking(operation):
            return (
                f" The source has no credential for {' and '.join(lacking)}; an admin can add it."
            )
        return ""
