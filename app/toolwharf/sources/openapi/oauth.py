"""Fetch OAuth2 access tokens, and keep each until it runs out (RFC 6749, sections 4.3 and 4.4)."""

import asyncio
import base64
import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote_plus, urlencode

from toolwharf.core.addresses import origin_of
from toolwharf.core.errors import ToolError
from toolwharf.core.jsontext import Json
from toolwharf.sources.openapi import media
from toolwharf.sources.openapi.config import CONTROL_CHARACTER, Login, OAuthClient
from toolwharf.sources.openapi.document import as_object, as_text
from toolwharf.sources.openapi.network import Network, Reply, Request

MAX_REPLY_BYTES = 2**20
USUAL_LIFETIME_SECONDS = 3600
RENEW_EARLY_SECONDS = 30

# Only a standard code is repeated: a description may quote the secret that was sent.
_ERROR_CODE = re.compile(r"(invalid|unauthorized|unsupported|access)_[a-z_]{1,20}")


@dataclass(frozen=True)
class Grant:
    url: str
    credential: OAuthClient | Login
    scopes: tuple[str, ...]

    def __hash__(self) -> int:
        return hash((self.url, self.scopes))


class Tokens:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._held: dict[Grant, tuple[str, float]] = {}
        self._fetching = asyncio.Lock()

    async def get(self, grant: Grant) -> str:
        """Calls that arrive together share one request. Raises ToolError or NetworkError."""
        if not self._is_fresh(grant):
            async with self._fetching:
                if not self._is_fresh(grant):
                    self._held[grant] = await self._fetch(grant)
        return self._held[grant][0]

    def forget(self, grant: Grant, token: str) -> None:
        """Drop a token that was refused, unless another call has replaced it already."""
        if grant in self._held and self._held[grant][0] == token:
            del self._held[grant]

    def _is_fresh(self, grant: Grant) -> bool:
        return grant in self._held and time.monotonic() < self._held[grant][1]

    async def _fetch(self, grant: Grant) -> tuple[str, float]:
        for request in _requests(grant):
            reply = await self._network.send(request, max_bytes=MAX_REPLY_BYTES)
            if reply.status not in (400, 401, 403, 422):
                break
        answer = _answer(reply)
        token = as_text(answer.get("access_token"))
        if reply.status >= 300 or not token or CONTROL_CHARACTER.search(token):
            code = _ERROR_CODE.fullmatch(as_text(answer.get("error")))
            raise ToolError(
                f"{origin_of(grant.url)} gave no access token ({code[0] if code else reply.status})"
                ". An admin has to check the source's credentials.",
                type="unauthorized",
            )
        seconds: float = USUAL_LIFETIME_SECONDS
        with suppress(ValueError):
            seconds = float(as_text(answer.get("expires_in")))
        return token, time.monotonic() + seconds - min(RENEW_EARLY_SECONDS, seconds / 10)


def basic_authorization(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def _requests(grant: Grant) -> list[Request]:
    """The ways to ask, in order. Servers should take a client's secret as Basic; not all do."""

    def post(fields: Json, **headers: str) -> Request:
        form = urlencode({k: v for k, v in fields.items() if v is not None}).encode()
        headers |= {"content-type": media.FORM, "accept": media.JSON}
        return Request("POST", grant.url, headers, form)

    given, scope = grant.credential, " ".join(grant.scopes) or None
    if isinstance(given, Login):
        return [post({"grant_type": "password", "scope": scope, **given.model_dump()})]
    fields = {"grant_type": "client_credentials", "scope": scope, "audience": given.audience}
    login = basic_authorization(quote_plus(given.client_id), quote_plus(given.client_secret))
    in_form = {"client_id": given.client_id, "client_secret": given.client_secret}
    return [post(fields, authorization=login), post(fields | in_form)]


def _answer(reply: Reply) -> Json:
    try:
        return as_object(json.loads(reply.content))
    except (ValueError, RecursionError):
        return dict(parse_qsl(reply.content.decode(errors="replace")))
