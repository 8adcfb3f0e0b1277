import asyncio

import pytest

from tests.models.wire import HELLO, Answer, after_a_call, ask, calls_of, chunk, ending, said, tool
from toolwharf.models.protocol import Delta, ModelRequest

TOOLS = [tool("add", {"type": "object", "properties": {"a": {"type": "integer"}}}, "Adds.")]
ADDED = [("add", {"a": 1})]


@pytest.fixture
def react(model):
    return model(tool_format="react")


@pytest.mark.parametrize(
    ("text", "calls"),
    [
        ('Thought: Sum.\nAction: add\nAction Input: {"a": 1}', ADDED),
        (
            '**Thought:** Sum.\r\n**Action:** `add`\r\n**Action Input:**\n```json\n{"a": 1}\n```',
            ADDED,
        ),
        ('Thought: Sum.\nAction: add({"a": 1})', ADDED),
        ('Sum.\nAction: add\nAction Input: {"a": 1}\nObservation: 9\nFinal Answer: 9', ADDED),
        ("Thought: Sum.\nAction: add\nAction Input: None", [("add", {})]),
        ("Thought: Sum.\n" + 'Action: add\nAction Input: {"a": 1}\n' * 2, ADDED * 2),
    ],
)
async def test_an_action_is_a_call_and_nothing_of_it_is_streamed(react, wire, text, calls):
    wire.play(said(text))
    reply, streamed = await ask(react, tools=TOOLS)
    assert (calls_of(reply), reply.reasoning, streamed) == (calls, "Sum.", "")
    assert (reply.message["content"], reply.finish_reason) == (None, "tool_calls")


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Thought: I know.\nFinal Answer: It is **2**\n", "It is **2**"),
        ("Thought: I know. Final Answer: 2", "2"),
        ("Action: None\n**Final Answer:** Two.\nAction: relax", "Two.\nAction: relax"),
        ("It is 2.", "It is 2."),
        ("Thought: It is 2.", "It is 2."),
        ("My plan.\nAction: call Bob", "My plan.\nAction: call Bob"),
    ],
)
async def test_only_the_answer_is_content(react, wire, text, answer):
    wire.play(said(text))
    reply, streamed = await ask(react, tools=TOOLS)
    assert (reply.message, streamed) == ({"role": "assistant", "content": answer}, answer)


async def test_the_answer_streams_while_it_is_written(react, wire):
    heard, deltas = asyncio.Event(), []
    wire.play(Answer([chunk(content="Final Answer: It"), heard, chunk(content=" is."), ending()]))
    request = ModelRequest(messages=HELLO, tools=TOOLS)
    await react.complete(request, lambda delta: (deltas.append(delta), heard.set()))
    assert deltas == [Delta("content", "It"), Delta("content", " is.")]


async def test_tools_and_history_are_sent_as_text(react, wire):
    messages = [{"role": "system", "content": "Be brief."}, *after_a_call("add", '{"a":1}', "2")]
    await ask(react, messages, TOOLS, stop="END", tool_choice="none")
    system, *turns = wire.body["messages"]
    assert '- add: Adds.\n  "a" (integer, optional)\n' in system["content"]
    assert system["content"].endswith("Be brief.")
    assert [turn["content"] for turn in turns] == [
        "Hello",
        'Thought: I need a tool.\nAction: add\nAction Input: {"a":1}',
        "Observation: 2\nUse no more tools. Give your Final Answer now.",
    ]
    assert wire.body["stop"] == ["END", "\nObservation:"]
    assert not {"tools", "tool_choice"} & set(wire.body)


async def test_a_chat_with_no_tools_is_left_alone(react, wire):
    await ask(react)
    assert wire.body["messages"] == HELLO
