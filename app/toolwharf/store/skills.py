"""Skills that were uploaded, each as a ZIP."""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, select

from toolwharf.store.changes import announce
from toolwharf.store.database import Database
from toolwharf.store.queries import upsert
from toolwharf.store.tables import skills

TOPIC = "skills"


class StoredSkills:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def checksums(self) -> dict[str, str]:
        query = select(skills.c.name, skills.c.sha256)
        return await self._database.read(lambda c: {r.name: r.sha256 for r in c.execute(query)})

    async def archive(self, name: str) -> bytes | None:
        query = select(skills.c.archive).where(skills.c.name == name)
        archive: bytes | None = await self._database.read(lambda c: c.scalar(query))
        return archive

    async def put(self, archives: Mapping[str, tuple[str, bytes]]) -> None:
        """Store each name's checksum and archive, all or none."""

        def work(connection: Connection) -> None:
            rows = [{"name": n, "sha256": s, "archive": a} for n, (s, a) in archives.items()]
            upsert(connection, skills, rows)
            announce(connection, TOPIC)

        await self._database.write(work)

    async def delete(self, name: str) -> bool:
        def work(connection: Connection) -> bool:
            if count := connection.execute(delete(skills).where(skills.c.name == name)).rowcount:
                announce(connection, TOPIC)
            return count > 0

        return await self._database.write(work)
