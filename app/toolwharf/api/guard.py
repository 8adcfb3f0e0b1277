"""What stands before every route of the API, in order: load, database, key, rate, size."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolwharf.api.access import Access
from toolwharf.api.config import Limits
from toolwharf.api.replies import error_reply
from toolwharf.api.services import Services
from toolwharf.core.caller import Caller
from toolwharf.core.errors import TooLarge, Unavailable

_GUARDED = ("/v1/", "/mcp", "/metrics")
_UPLOADS = ("/v1/sources", "/v1/skills", "/v1/toolsets")
# What `curl -d` and `fetch` send unless told otherwise. The Origin check keeps forms out.
_UNSTATED_TYPES = ("", "application/x-www-form-urlencoded", "text/plain")


class Guard:
    def __init__(self, app: ASGIApp, *, access: Access, limits: Limits) -> None:
        self._app = app
        self._access = access
        self._limits = limits
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if scope["type"] != "http" or not path.startswith(_GUARDED):
            return await self._app(scope, receive, send)
        has_started = False

        async def send_noted(message: Message) -> None:
            nonlocal has_started
            has_started = True
            await send(message)

        self._in_flight += 1
        try:
            headers = Headers(scope=scope)
            caller = await self._admit(scope, headers)
            is_upload = caller.is_admin and path.startswith(_UPLOADS)
            max_bytes = self._limits.max_upload_bytes if is_upload else self._limits.max_body_bytes
            receive = _bounded(receive, headers, max_bytes)
            if headers.get("content-type", "").partition(";")[0] in _UNSTATED_TYPES:
                MutableHeaders(scope=scope)["content-type"] = "application/json"
            await self._app(scope, receive, send_noted)
        except Exception as error:
            if has_started:
                raise
            await error_reply(error)(scope, receive, send)
        finally:
            self._in_flight -= 1

    async def _admit(self, scope: Scope, headers: Headers) -> Caller:
        services: Services = scope["app"].state.services
        if self._in_flight > self._limits.max_concurrent_requests:
            raise Unavailable("This instance is at its limit of requests. Try again shortly.")
        if not services.changes.is_current:
            raise Unavailable("The database cannot be reached. Try again shortly.")
        caller = await self._access.identify(scope, headers, services.keys)
        services.dispatcher.limiter.take(caller)
        scope.setdefault("state", {})["caller"] = caller
        return caller


def _bounded(receive: Receive, headers: Headers, max_bytes: int) -> Receive:
    def check(size: int) -> None:
        if size > max_bytes:
            raise TooLarge(
                f"The body is over the limit of {max_bytes:,} bytes. "
                "Send less, or raise it under `limits` in the config file."
            )

    check(int(headers.get("content-length", 0)))
    received = 0

    async def receive_counted() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    return receive_counted
