"""Set the stages up for a task: the model, the tools' signatures and the conversation."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from toolwharf.agent.config import AgentConfig, PipelineConfig
from toolwharf.agent.pipeline.prompts import system_text
from toolwharf.agent.pipeline.signatures import find_signatures
from toolwharf.agent.pipeline.stages import RUN_CODE, Stages
from toolwharf.agent.steps import ChosenModel
from toolwharf.core.context import CallContext
from toolwharf.core.jsontext import Json
from toolwharf.sandbox.client import Sandbox
from toolwharf.search.engine import ToolSearch

# A follow-up such as "now for March" names no tool, so the questions before it are searched too.
SEARCHED_QUESTIONS = 3

# An agent may be tied to a model so that its data goes nowhere else, so its tools use that too.
turn_model: ContextVar[ChosenModel | None] = ContextVar("turn_model", default=None)


@contextmanager
def using_model(model: ChosenModel) -> Iterator[None]:
    token = turn_model.set(model)
    try:
        yield
    finally:
        turn_model.reset(token)


@dataclass(frozen=True)
class Coder:
    search: ToolSearch
    sandbox: Sandbox

    def obstacle(self, config: PipelineConfig, context: CallContext) -> str | None:
        """Why no script could run, said before any tokens are spent on one."""
        if "execute" in config.skip or RUN_CODE in context.catalog.usable():
            return None
        if not self.sandbox.available:
            return (
                "No code can run here, because no sandbox works. "
                "An admin can see why with `toolwharf doctor`."
            )
        return f"No code can run: `{RUN_CODE}` is switched off, or is not among this key's tools."

    async def prepare(
        self,
        agent: AgentConfig,
        model: ChosenModel,
        context: CallContext,
        *,
        messages: Sequence[Json],
        system: Sequence[str] = (),
        code: str = "",
        options: Json | None = None,
    ) -> Stages:
        """`messages` are the conversation, as text. `code` is a script to start from."""
        questions = [m["content"] for m in reversed(messages) if m["role"] == "user"]
        signatures = await find_signatures(
            self.search,
            context.catalog,
            questions=questions[:SEARCHED_QUESTIONS],
            code=code,
            primary=agent.primary_tools,
            budget_tokens=model.profile.tool_budget,
        )
        text = system_text(self.sandbox.guide, signatures, [agent.instructions, *system])
        return Stages(
            config=agent.pipeline or PipelineConfig(),
            model=model,
            context=context,
            sandbox=self.sandbox,
            prompt=[{"role": "system", "content": text}, *messages],
            options=options or {},
            code=code,
        )
