"""Stock ADK with OpenAPIToolset, in the peers' environment: a line of JSON in, and one out."""

import asyncio
import json
import sys
from contextlib import redirect_stdout, suppress

import httpx
from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.invocation_context import LlmCallsLimitExceededError
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.adk.tools.openapi_tool import OpenAPIToolset
from google.genai import types


def make_agent(order: dict) -> LlmAgent:
    url = order["service_url"]
    # ADK does not take the address from where the document was found.
    document = httpx.get(f"{url}/openapi.json").json() | {"servers": [{"url": url}]}
    return LlmAgent(
        name="assistant",
        instruction=order["instructions"],
        model=LiteLlm(
            "openai/toolwharf-simple",
            api_base=order["model_url"],
            api_key=order["key"],
            temperature=0,
            timeout=order["timeout_seconds"],
        ),
        tools=[OpenAPIToolset(spec_dict=document, allow_private_network_access=True)],
        # Without this, a call that raises ends the turn, and the model cannot correct it.
        on_tool_error_callback=lambda error, **_: {"error": repr(error)},
    )


async def attempt(order: dict) -> dict:
    runner = InMemoryRunner(make_agent(order))
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="user")
    events = runner.run_async(
        user_id="user",
        session_id=session.id,
        new_message=types.Content(role="user", parts=[types.Part(text=order["question"])]),
        run_config=RunConfig(max_llm_calls=order["max_calls"] + 1),
    )
    texts, steps, calls = [], [], {}
    with suppress(LlmCallsLimitExceededError):
        async for event in events:
            if usage := event.usage_metadata:
                steps.append((usage.prompt_token_count, usage.candidates_token_count))
            for call in event.get_function_calls():
                calls[call.id] = {"tool": call.name, "arguments": call.args}
            for response in event.get_function_responses():
                calls[response.id]["result"] = response.response
            parts = event.content.parts if event.content else ()
            texts += [part.text for part in parts or () if part.text and not part.thought]
    return {"answer": "\n\n".join(texts), "steps": steps, "calls": list(calls.values())}


async def main() -> None:
    while line := await asyncio.to_thread(sys.stdin.readline):
        with redirect_stdout(sys.stderr):
            result = await attempt(json.loads(line))
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
