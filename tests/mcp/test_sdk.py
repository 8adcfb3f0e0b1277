import subprocess
import sys

BOTH_AT_ONCE = """
import asyncio, sys
import toolwharf.main
from toolwharf.sources.mcp.sdk import import_with_sdk

async def main():
    assert "mcp" not in sys.modules
    await asyncio.gather(
        import_with_sdk("toolwharf.sources.mcp.connection"),
        import_with_sdk("toolwharf.api.mcp.http"),
    )

asyncio.run(main())
"""


def test_the_sdk_loads_on_demand_even_for_a_source_and_a_client_at_once():
    ended = subprocess.run([sys.executable, "-c", BOTH_AT_ONCE], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
