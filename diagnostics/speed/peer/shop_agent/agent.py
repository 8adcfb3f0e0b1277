"""A stock ADK agent, for `adk api_server`: LiteLLM and OpenAPIToolset, with nothing tuned."""

import os

import httpx
from google.adk.agents import LlmAgent
from google.adk.models.lite_llm import LiteLlm
from google.adk.tools.openapi_tool import OpenAPIToolset

document = httpx.get(f"{os.environ['SHOP_URL']}/openapi.json").json()
root_agent = LlmAgent(
    name="shop_agent",
    instruction="Answer with your tools.",
    model=LiteLlm("openai/m", api_base=os.environ["MODEL_URL"], api_key="unused"),
    tools=[OpenAPIToolset(spec_dict=document, allow_private_network_access=True)],
)
