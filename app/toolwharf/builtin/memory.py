"""Notes that the agent saves, searches and forgets."""

import asyncio
import math
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

from toolwharf.core.context import CallContext
from toolwharf.core.jsontext import Json
from toolwharf.core.tool import Tool
from toolwharf.search.words import terms
from toolwharf.sources.functions import function_tool
from toolwharf.store.notes import MAX_NOTE_CHARS, Note, Notes

NOTES_SHOWN = 10


def memory_tools(notes: Notes) -> list[Tool]:
    async def save_note(context: CallContext, text: str) -> Json:
        """Remember one short fact or preference for later conversations. Never a secret."""
        return {"saved": (await notes.save(text, context.caller)).id}

    async def search_notes(context: CallContext, query: str = "") -> Json:
        """Recall what you were asked to remember in earlier conversations."""
        own = await notes.own(context.caller)
        found = await asyncio.to_thread(_rank, own, query[:MAX_NOTE_CHARS])
        # A note often answers a question with which it shares no word, so the newest fill up.
        shown = list(dict.fromkeys([*found, *own]))[:NOTES_SHOWN]
        return {"total": len(own), "notes": [_show(note) for note in shown]}

    async def forget_note(context: CallContext, id: str) -> Json:
        """Forget a remembered note. search_notes gives its id."""
        # An admin may delete anyone's note, but a model that acts for one may not.
        await notes.delete(id.strip(), replace(context.caller, role="user"))
        return {"forgotten": id.strip()}

    return [
        function_tool(save_note, effect="write"),
        function_tool(search_notes),
        function_tool(forget_note, effect="write"),
    ]


def _rank(notes: list[Note], query: str) -> list[Note]:
    """The notes that share words with the query. Rarer words count for more; ties keep order."""
    wanted = set(terms(query))
    shared = {note: wanted.intersection(terms(note.text)) for note in notes if wanted}
    holders = Counter(term for found in shared.values() for term in found)
    scores = {
        note: math.fsum(math.log1p(len(notes) / holders[term]) for term in found)
        for note, found in shared.items()
        if found
    }
    return sorted(scores, key=lambda note: -scores[note])


def _show(note: Note) -> Json:
    day = datetime.fromtimestamp(note.created_at, UTC).date()
    return {"id": note.id, "text": note.text, "saved_on": day.isoformat()}
