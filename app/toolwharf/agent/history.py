"""Recognise a continued conversation, and put back the steps that its client never saw.

Clients send only visible text. A fingerprint chained over the key and those messages names each
turn, so an edited or regenerated message simply matches an earlier turn, and branches from it.
"""

import hashlib
import re
import time
from dataclasses import dataclass
from itertools import accumulate

from toolwharf.agent.request import ChatRequest
from toolwharf.core.caller import Caller
from toolwharf.core.errors import Forbidden
from toolwharf.core.ids import new_id
from toolwharf.core.jsontext import Json, encode
from toolwharf.core.redaction import redact
from toolwharf.models.transcript import text_of
from toolwharf.store.conversations import Conversation, Conversations, StoredTurn

MAX_TITLE_CHARS = 80
# Some clients fold the reasoning that they displayed into the reply that they send back.
_FOLDED_REASONING = re.compile(r"\A\s*<(think|details)\b.*?</\1>", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class History:
    # None when the request asked that nothing be stored.
    conversation_id: str | None
    # The caller's system messages. They change between turns, so no fingerprint covers them.
    system: list[str]
    earlier: list[StoredTurn]
    # The visible messages that follow the earlier turns.
    new: list[Json]
    fingerprint: str

    @property
    def messages(self) -> list[Json]:
        known = [m for t in self.earlier for m in (*t.content["inputs"], *t.content["steps"])]
        return _with_every_call_answered([*known, *self.new])

    @property
    def declared_before(self) -> list[str]:
        return self.earlier[-1].content["declared"] if self.earlier else []


async def recall(conversations: Conversations, request: ChatRequest, caller: Caller) -> History:
    sent = [message.model_dump(exclude_none=True) for message in request.messages]
    system = [text_of(m) for m in sent if m["role"] in ("system", "developer")]
    visible = [m for m in sent if m["role"] not in ("system", "developer")]
    chain = list(accumulate(visible, _extend, initial=caller.id))
    replies = [chain[n] for n, message in enumerate(visible, 1) if message["role"] == "assistant"]
    earlier = await conversations.recognise(replies, request.conversation_id)
    known = chain.index(earlier[-1].fingerprint) if earlier else 0
    if request.conversation_id and not earlier:
        conversation, newest = await conversations.get(request.conversation_id, caller)
        if conversation.key_id != caller.id:
            raise Forbidden("Only the key that began a conversation may continue it.")
        if newest and not replies:
            earlier, system = newest, system or newest[-1].content["system"]
            chain = list(accumulate(visible, _extend, initial=newest[-1].fingerprint))
    conversation_id = earlier[-1].conversation_id if earlier else request.conversation_id
    return History(
        conversation_id=None if request.store is False else conversation_id or new_id("conv"),
        system=system,
        earlier=earlier,
        new=visible[known:],
        fingerprint=chain[-1],
    )


async def remember(
    conversations: Conversations,
    history: History,
    *,
    run_id: str,
    agent: str,
    caller: Caller,
    reply: Json,
    hidden: Json,
) -> None:
    """Store a turn. `hidden` holds its `steps`, the tools `declared`, and its `report`."""
    if not history.conversation_id:
        return
    now = time.time()
    opening = next((text_of(m) for m in history.new if m["role"] == "user"), "")
    conversation = Conversation(
        id=history.conversation_id,
        key_id=caller.id,
        agent=agent,
        title=redact(" ".join(opening[: 4 * MAX_TITLE_CHARS].split()))[:MAX_TITLE_CHARS],
        created_at=now,
        updated_at=now,
    )
    turn = StoredTurn(
        id=run_id,
        conversation_id=conversation.id,
        parent_id=history.earlier[-1].id if history.earlier else None,
        fingerprint=_extend(history.fingerprint, reply),
        created_at=now,
        content={"system": history.system, "inputs": history.new, "reply": reply, **hidden},
    )
    await conversations.add(conversation, turn)


def _extend(fingerprint: str, message: Json) -> str:
    text = text_of(message)
    if message["role"] == "assistant":
        text = _FOLDED_REASONING.sub("", text)
    content = message.get("content")
    attachments = [p for p in content if p["type"] != "text"] if isinstance(content, list) else []
    call_ids = [call["id"] for call in message.get("tool_calls", ())]
    link = [fingerprint, message["role"], text.split(), attachments, call_ids]
    return hashlib.sha256(encode(link)).hexdigest()


def _with_every_call_answered(messages: list[Json]) -> list[Json]:
    """Providers refuse a history in which a call, such as a client's own, has no result."""
    whole: list[Json] = []
    unanswered: list[str] = []
    for message in [*messages, {"role": "end"}]:
        if message["role"] == "tool":
            unanswered = [each for each in unanswered if each != message["tool_call_id"]]
        else:
            whole += [tool_message(each, "No result was given.") for each in unanswered]
            unanswered = [call["id"] for call in message.get("tool_calls") or ()]
        whole.append(message)
    return whole[:-1]


def tool_message(call_id: str, content: str) -> Json:
    return {"role": "tool", "tool_call_id": call_id, "content": content}
