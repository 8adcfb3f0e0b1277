"""The service's models, by profile name."""

from collections.abc import Callable, Mapping
from pathlib import Path

from toolwharf.core.jsontext import Json
from toolwharf.models.connections import Connections
from toolwharf.models.direct import DirectModel
from toolwharf.models.fallback import FallbackModel
from toolwharf.models.profile import ModelProfile
from toolwharf.models.protocol import Delta, Model, ModelRequest


class Models:
    def __init__(self, profiles: Mapping[str, ModelProfile], *, cache_folder: Path) -> None:
        self.profiles = profiles
        self._connections = Connections()
        self._models = {
            name: DirectModel(profile, self._connections, label=f"The model {name!r}")
            for name, profile in profiles.items()
        }

    def get(self, name: str) -> Model:
        return FallbackModel([self._models[n] for n in (name, *self.profiles[name].fallbacks)])

    async def start(self) -> None:
        pass

    def warm(self, name: str, request: ModelRequest) -> None:
        pass

    async def ready(self, name: str, on_delta: Callable[[Delta], None] | None = None) -> None:
        pass

    def status(self) -> list[Json]:
        idle = {"state": "ready", "done_bytes": None, "total_bytes": None, "detail": None}
        return [{"name": name, "model": p.model, **idle} for name, p in self.profiles.items()]

    async def close(self) -> None:
        await self._connections.close()
