"""A reply in the shape of OpenAI's chat completion."""

import time

from toolwharf.agent.events import Reply
from toolwharf.core.jsontext import Json
from toolwharf.models.protocol import Usage


def completion(reply: Reply) -> Json:
    message = reply.message | ({"reasoning_content": reply.reasoning} if reply.reasoning else {})
    return {
        "id": f"chatcmpl-{reply.run_id}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": reply.agent,
        "choices": [{"index": 0, "message": message, "finish_reason": reply.finish_reason}],
        "usage": usage_json(reply.usage),
        "toolwharf": reply.report,
    }


def usage_json(usage: Usage) -> Json:
    return vars(usage) | {"total_tokens": usage.prompt_tokens + usage.completion_tokens}
