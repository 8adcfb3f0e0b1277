"""ADK's part in a turn: ask the model, run its calls together, and go round until it answers.

The transcript stays with the turn, in OpenAI's format. Passing it through ADK's own would cost
more CPU than all the rest, and lose content parts, provider signatures and malformed arguments.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, Protocol

from google.adk.agents.llm_agent import LlmAgent
from google.adk.agents.run_config import RunConfig
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import Runner
from google.adk.sessions.in_memory_session_service import InMemorySessionService
from google.adk.telemetry.context import TelemetryConfig
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types

_NAME = "toolwharf"
# The turn has its own limits. The stable conventions keep ADK from serializing every request.
_RUN_CONFIG = RunConfig(
    max_llm_calls=1_000_000, telemetry=TelemetryConfig(genai_semconv_stability_opt_in="stable")
)


class Steps(Protocol):
    async def think(self) -> int:
        """Ask the model, and return how many calls to make. None ends the turn."""

    async def act(self, index: int) -> None:
        """Make one of those calls."""


async def run_loop(steps: Steps) -> None:
    dispatch = _Dispatch(steps)
    runner = Runner(
        app_name=_NAME,
        agent=LlmAgent(name=_NAME, model=_Think(model=_NAME, dispatch=dispatch)),
        session_service=InMemorySessionService(),
        auto_create_session=True,
    )
    opening = types.Content(role="user", parts=[types.Part(text="Begin.")])
    events = runner.run_async(
        user_id=_NAME, session_id=_NAME, new_message=opening, run_config=_RUN_CONFIG
    )
    async with aclosing(events):
        async for _ in events:
            pass
    if dispatch.failure:
        raise dispatch.failure


class _Dispatch(BaseTool):
    """One ADK tool for every call, so that no name a model invents means anything to ADK."""

    def __init__(self, steps: Steps) -> None:
        super().__init__(name="dispatch", description="Hands a call to the dispatcher.")
        self.steps = steps
        # ADK logs whatever is raised through it, so a failure is carried around it.
        self.failure: Exception | None = None

    async def run_async(self, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        try:
            await self.steps.act(args["index"])
        except Exception as error:
            self.failure = error
        return {"done": True}


class _Think(BaseLlm):
    dispatch: _Dispatch

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        dispatch, calls = self.dispatch, 0
        try:
            if not dispatch.failure:
                # Without a task of its own, each chunk would resume dozens of ADK's generators.
                calls = await asyncio.create_task(dispatch.steps.think())
        except Exception as error:
            dispatch.failure = error
        llm_request.tools_dict[dispatch.name] = dispatch
        parts = [
            types.Part.from_function_call(name=dispatch.name, args={"index": n})
            for n in range(calls)
        ]
        yield LlmResponse(
            content=types.Content(role="model", parts=parts or [types.Part(text="Done.")]),
            # The run counts the tokens, but ADK warns of a response that has no usage.
            usage_metadata=types.GenerateContentResponseUsageMetadata(prompt_token_count=0),
        )
