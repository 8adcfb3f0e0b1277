"""A real model, in the real service, beside the example application."""

import json

import pytest

from stacks.inventory.app import create_app
from tests.support.serving import Service, serve_app

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
WAIT_SECONDS = 900

pytestmark = [pytest.mark.model, pytest.mark.timeout(WAIT_SECONDS)]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    with serve_app(create_app(folder / "stock.sqlite3")) as inventory:
        config = {
            "models": {"default": {"temperature": 0, "max_tokens": 80}},
            # Few tools, because a processor takes seconds to read each.
            "agents": {"toolwharf": {"tools": ["calculate", "inventory__list_items"]}},
            "sources": {"inventory": {"type": "openapi", "url": inventory}},
        }
        model = {"model": f"embedded/{MODEL}", "model_base_url": None}
        with Service(folder / "service", config=config, **model) as running:
            yield running


def chat(service, question):
    """Return the streamed answer, and the tools that were called with success."""
    body = {"messages": [{"role": "user", "content": question}], "stream": True}
    text = service.http.post("/v1/chat/completions", json=body, timeout=WAIT_SECONDS).text
    if f"The hub refused {MODEL} " in text:
        pytest.skip(f"NO REAL MODEL WAS TESTED: the hub refused {MODEL}")
    chunks = [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: {")]
    assert chunks and all("choices" in chunk for chunk in chunks), text
    answer = "".join(chunk["choices"][0]["delta"].get("content") or "" for chunk in chunks)
    return answer, [call["tool"] for call in chunks[-1]["toolwharf"]["calls"] if call["ok"]]


@pytest.mark.parametrize(
    ("question", "tool", "fact"),
    [
        ("What is 1234 * 5678?", "calculate", "7006652"),
        ("How many brass lanterns are in stock?", "inventory__list_items", "42"),
    ],
)
def test_the_answer_comes_through_a_tool(service, question, tool, fact):
    answer, called = chat(service, question)
    assert (fact in answer.replace(",", ""), called) == (True, [tool]), answer
    assert "tool_" not in answer
