"""Sources declared through the API, every source's last good snapshot, and tool switches."""

from sqlalchemy import Connection, delete, select

from toolwharf.core.jsontext import Json
from toolwharf.core.source import SourceConfig
from toolwharf.store.changes import announce
from toolwharf.store.database import Database
from toolwharf.store.queries import upsert
from toolwharf.store.tables import disabled_tools, snapshots, sources


class StoredSources:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def versions(self) -> dict[str, str]:
        query = select(sources.c.name, sources.c.version)
        return await self._database.read(lambda c: {r.name: r.version for r in c.execute(query)})

    async def get(self, name: str) -> Json | None:
        def work(connection: Connection) -> Json | None:
            sealed = connection.scalar(
                select(sources.c.sealed_config).where(sources.c.name == name)
            )
            return self._database.vault.open(sealed) if sealed else None

        return await self._database.read(work)

    async def put(self, name: str, version: str, config: SourceConfig) -> None:
        def work(connection: Connection) -> None:
            sealed = self._database.vault.seal(_fields(config))
            upsert(
                connection, sources, [{"name": name, "version": version, "sealed_config": sealed}]
            )
            # Declaring a source again is how an admin accepts a document's new servers.
            connection.execute(delete(snapshots).where(snapshots.c.name == name))
            announce(connection, "sources")

        await self._database.write(work)

    async def delete(self, name: str) -> None:
        def work(connection: Connection) -> None:
            connection.execute(delete(sources).where(sources.c.name == name))
            connection.execute(delete(snapshots).where(snapshots.c.name == name))
            announce(connection, "sources")

        await self._database.write(work)


class StoredSnapshots:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, name: str, config: SourceConfig) -> bytes | None:
        def work(connection: Connection) -> bytes | None:
            is_same = snapshots.c.config_signature == self._database.vault.sign(_fields(config))
            query = select(snapshots.c.content).where(snapshots.c.name == name, is_same)
            content: bytes | None = connection.scalar(query)
            return content

        return await self._database.read(work)

    async def put(self, name: str, config: SourceConfig, snapshot: bytes) -> None:
        def work(connection: Connection) -> None:
            signature = self._database.vault.sign(_fields(config))
            row = {"name": name, "config_signature": signature, "content": snapshot}
            upsert(connection, snapshots, [row])

        await self._database.write(work)


class Switches:
    """The names of tools that an admin has switched off."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def disabled(self) -> frozenset[str]:
        return await self._database.read(lambda c: frozenset(c.scalars(select(disabled_tools))))

    async def set(self, name: str, *, enabled: bool) -> None:
        def work(connection: Connection) -> None:
            if enabled:
                connection.execute(delete(disabled_tools).where(disabled_tools.c.name == name))
            else:
                upsert(connection, disabled_tools, [{"name": name}])
            announce(connection, "switches")

        await self._database.write(work)


def _fields(config: SourceConfig) -> Json:
    """Only what was said, so that a later release's new defaults change nothing stored."""
    return config.model_dump(mode="json", exclude_unset=True) | {"type": config.type}
