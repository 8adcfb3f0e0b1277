"""Conversations: trees of turns, each found again by a fingerprint of the text that led to it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, insert, select

from toolwharf.core.caller import Caller
from toolwharf.core.errors import NotFound
from toolwharf.core.jsontext import Json
from toolwharf.store.database import Database
from toolwharf.store.queries import Page, insert_into, newest_first, owned_by
from toolwharf.store.tables import conversations, turns

_MATCHING = (
    select(turns.c.id, turns.c.conversation_id, turns.c.fingerprint)
    .where(turns.c.fingerprint.in_(bindparam("fingerprints", expanding=True)))
    .order_by(turns.c.id.desc())
)


@dataclass(frozen=True, kw_only=True)
class Conversation:
    id: str
    key_id: str
    agent: str
    title: str
    created_at: float
    updated_at: float


@dataclass(frozen=True, kw_only=True)
class StoredTurn:
    # The id of the run that made it.
    id: str
    conversation_id: str
    parent_id: str | None
    # Covers the key, and every visible message up to and including the reply.
    fingerprint: str
    created_at: float
    content: Json


class Conversations:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def recognise(
        self, fingerprints: Sequence[str], conversation_id: str | None
    ) -> list[StoredTurn]:
        """The branch that ends in the last fingerprint that is known, oldest turn first."""
        query = _MATCHING
        if conversation_id:
            query = query.where(turns.c.conversation_id == conversation_id)

        def work(connection: Connection) -> list[StoredTurn]:
            rows = connection.execute(query, {"fingerprints": list(fingerprints)}).all()
            depth = {fingerprint: index for index, fingerprint in enumerate(fingerprints)}
            tip = max(rows, key=lambda row: depth[row.fingerprint], default=None)
            return self._branch(connection, tip.conversation_id, tip.id) if tip else []

        return await self._database.read(work) if fingerprints else []

    async def get(
        self, conversation_id: str, caller: Caller
    ) -> tuple[Conversation, list[StoredTurn]]:
        """A conversation and its newest branch."""

        def work(connection: Connection) -> tuple[Conversation, list[StoredTurn]]:
            mine = select(conversations).where(owned_by(conversations, caller))
            row = connection.execute(mine.where(conversations.c.id == conversation_id)).first()
            if not row:
                raise _missing(conversation_id)
            return _conversation(row), self._branch(connection, conversation_id, None)

        return await self._database.read(work)

    async def add(self, conversation: Conversation, turn: StoredTurn) -> None:
        def work(connection: Connection) -> None:
            statement = insert_into(connection.dialect.name, conversations)
            touch = {"updated_at": statement.excluded.updated_at}
            connection.execute(
                statement.on_conflict_do_update(index_elements=["id"], set_=touch),
                asdict(conversation),
            )
            row = vars(turn) | {"sealed_content": self._database.vault.seal(turn.content)}
            del row["content"]
            connection.execute(insert(turns), row)

        await self._database.write(work)

    async def page(self, caller: Caller, *, limit: int, after: str | None) -> Page[Conversation]:
        mine = owned_by(conversations, caller)
        return await self._database.read(
            lambda c: newest_first(
                c, conversations, mine, limit=limit, after=after, convert=_conversation
            )
        )

    async def delete(self, conversation_id: str, caller: Caller) -> None:
        statement = delete(conversations).where(
            conversations.c.id == conversation_id, owned_by(conversations, caller)
        )
        if not await self._database.write(lambda c: c.execute(statement).rowcount):
            raise _missing(conversation_id)

    async def purge(self, before: float) -> None:
        statement = delete(conversations).where(conversations.c.updated_at < before)
        await self._database.write(lambda c: c.execute(statement))

    def _branch(
        self, connection: Connection, conversation_id: str, tip: str | None
    ) -> list[StoredTurn]:
        query = select(turns).where(turns.c.conversation_id == conversation_id)
        rows = {row.id: row for row in connection.execute(query)}
        branch = []
        row = rows.get(tip or max(rows, default=""))
        while row:
            fields = row._asdict()
            content = self._database.vault.open(fields.pop("sealed_content"))
            branch.append(StoredTurn(**fields, content=content))
            row = rows.get(row.parent_id)
        return branch[::-1]


def _conversation(row: Row[Any]) -> Conversation:
    return Conversation(**row._asdict())


def _missing(conversation_id: str) -> NotFound:
    return NotFound(
        f"There is no conversation {conversation_id[:80]!r}. List them at /v1/conversations.",
        param="conversation_id",
    )
