"""The tools that the conformance suite expects a server to have, as a user would write them."""

import asyncio
import base64

from toolwharf import register_tool
from toolwharf.core.context import CallContext


def file(content_type):
    return {"content_type": content_type, "content_base64": base64.b64encode(b"data").decode()}


@register_tool(name="test_simple_text")
def simple_text():
    return "This is a simple text response for testing."


@register_tool(name="test_image_content")
def image():
    return file("image/png")


@register_tool(name="test_audio_content")
def audio():
    return file("audio/wav")


@register_tool(name="test_embedded_resource")
def resource():
    return file("application/pdf")


@register_tool(name="test_multiple_content_types")
def mixed():
    return {"text": "Two files.", "attachments": [image(), resource()]}


@register_tool(name="test_error_handling")
def failure():
    raise RuntimeError("This tool always fails.")


@register_tool(name="test_tool_with_progress")
async def progress(context: CallContext):
    for _ in range(3):
        await context.call("test_simple_text", {})
        await asyncio.sleep(0.1)


@register_tool(name="test_elicitation", effect="write")
def gated(message: str):
    return message
