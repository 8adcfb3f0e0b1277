"""`toolwharf mcp`, as a host starts it."""

import json
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from tests.mcp.clients import Person, call, listed
from tests.support.serving import ADMIN_KEY, TOOLWHARF, clean_environment, free_port

NOISY_MODULE = '''
from toolwharf import register_tool

print("imported")

@register_tool
def shout() -> str:
    """Print."""
    print("called")
    return "done"
'''


def environment(folder, **more):
    places = {"TOOLWHARF_HOME": str(folder / "home"), "XDG_CACHE_HOME": str(folder / "cache")}
    return clean_environment() | places | {"TOOLWHARF_EMBEDDING_MODEL": "none"} | more


def command(folder, *args, **env):
    return StdioServerParameters(
        command=TOOLWHARF, args=["mcp", *args], cwd=folder, env=environment(folder, **env)
    )


async def test_one_line_makes_a_document_a_server_and_fetches_no_model(shop, deleted, tmp_path):
    program = command(tmp_path, "--openapi", f"shop={shop.url}")
    person = Person("accept")
    async with Client(program, mode="2026-07-28", elicitation_callback=person) as client:
        assert "shop__get_item" in await listed(client)
        assert (await call(client, "shop__get_item", id=7))["name"] == "Anchor"
        await call(client, "shop__delete_item", id=7)
    assert (deleted, len(person.shown)) == ([7], 1)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_standard_output_holds_only_messages_and_the_end_of_input_ends_it(shop, deleted, tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY_MODULE)
    (tmp_path / "mine.yaml").write_text("modules: [noisy]")
    args = [
        "--config",
        "mine.yaml",
        "--openapi",
        f"shop={shop.url}",
        "--approval",
        "never",
        "--all",
    ]
    with subprocess.Popen(
        [TOOLWHARF, "mcp", *args],
        cwd=tmp_path,
        env=environment(tmp_path),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as program:

        def ask(method, **params):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            print(json.dumps(request), file=program.stdin, flush=True)
            return json.loads(program.stdout.readline())["result"]

        client = {"name": "test", "version": "1"}
        ask("initialize", protocolVersion="2024-11-05", capabilities={}, clientInfo=client)
        assert "tool_store" in [tool["name"] for tool in ask("tools/list")["tools"]]
        assert ask("tools/call", name="shout")["content"][0]["text"] == "done"
        ask("tools/call", name="shop__delete_item", arguments={"id": 3})
        assert program.communicate(timeout=60)[0] == ""
    assert (program.returncode, deleted) == (0, [3])


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_the_bridge_reaches_a_running_service(service, deleted, tmp_path, mode):
    program = command(tmp_path, "--url", service.url, TOOLWHARF_API_KEY=ADMIN_KEY)
    async with Client(program, mode=mode, elicitation_callback=Person("accept")) as client:
        assert "shop__get_item" in await listed(client)
        assert await call(client, "shop__delete_item", id=7) == {"deleted": 7}
    assert deleted == [7]
    assert not (tmp_path / "home").exists()


def test_a_bridge_that_cannot_work_says_why(service, tmp_path):
    closed = f"http://127.0.0.1:{free_port()}"
    for url, remedy in [
        (service.url, "Set TOOLWHARF_API_KEY"),
        (closed, "Start `toolwharf serve`"),
    ]:
        ended = subprocess.run(
            [TOOLWHARF, "mcp", "--url", url],
            env=environment(tmp_path),
            capture_output=True,
            text=True,
            input="",
        )
        assert (ended.returncode, ended.stdout) == (2, "")
        assert remedy in ended.stderr
