"""Who is calling, and how often they may."""

import time
from dataclasses import dataclass
from typing import Literal

from toolwharf.core.errors import RateLimited

Role = Literal["user", "admin"]


@dataclass(frozen=True, kw_only=True)
class Caller:
    """A key's rights. `id` owns whatever the key makes."""

    id: str
    name: str
    role: Role = "user"
    tools: tuple[str, ...] = ("*",)
    agents: tuple[str, ...] = ("*",)
    requests_per_minute: int | None = None
    may_approve: bool = True

    @property
    def is_admin(self) -> bool:
        return self.role == "admin"


# The holder of TOOLWHARF_API_KEY, the user of an open loopback instance, or a Python program.
ADMIN = Caller(id="admin", name="admin", role="admin")


class RateLimiter:
    """A token bucket per key, holding one minute's worth."""

    def __init__(self) -> None:
        self._buckets: dict[str, tuple[float, float]] = {}

    def take(self, caller: Caller) -> None:
        limit = caller.requests_per_minute
        if limit is None:
            return
        now = time.monotonic()
        tokens, then = self._buckets.get(caller.id, (limit, now))
        tokens = min(limit, tokens + (now - then) * limit / 60)
        if tokens < 1:
            raise RateLimited(
                f"This key may make {limit} requests a minute. Wait, then try again.",
                retry_after_seconds=(1 - tokens) * 60 / limit,
            )
        self._buckets[caller.id] = (tokens - 1, now)
