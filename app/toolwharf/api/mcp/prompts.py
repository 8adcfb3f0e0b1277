"""The prompts that a host offers its user, often as slash commands."""

from mcp import MCPError, types

_TEXTS = {
    "solve_task": (
        "Do this task with toolwharf's tools:\n\n{task}\n\n"
        "If no listed tool fits and tool_store is offered, search with it before you give up. "
        "To loop over, join or count results, write one script for run_code. If a call waits "
        "for approval, tell me so and do not send it again. Answer from what the tools return."
    ),
    "full_pipeline": (
        "Have toolwharf write, review and run a Python program for this task:\n\n{task}\n\n"
        "Call run_full_pipeline with the task. Show me the final code and its output. If it "
        "failed, say at which stage and why."
    ),
}
_TASK = types.PromptArgument(name="task", description="What should be done.", required=True)
_PROMPTS = [
    types.Prompt(
        name="solve_task", description="Do a task with the catalog's tools.", arguments=[_TASK]
    ),
    types.Prompt(
        name="full_pipeline",
        description="Have a program written, reviewed, run and repaired.",
        arguments=[_TASK],
    ),
]


async def list_prompts(request: object, params: object) -> types.ListPromptsResult:
    return types.ListPromptsResult(prompts=_PROMPTS)


async def get_prompt(
    request: object, params: types.GetPromptRequestParams
) -> types.GetPromptResult:
    if params.name not in _TEXTS:
        message = f"There is no prompt {params.name[:80]!r}. Use {' or '.join(_TEXTS)}."
        raise MCPError(types.INVALID_PARAMS, message)
    if not (task := (params.arguments or {}).get("task", "").strip()):
        raise MCPError(types.INVALID_PARAMS, f"{params.name} needs the argument `task`.")
    text = types.TextContent(text=_TEXTS[params.name].format(task=task))
    return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=text)])
