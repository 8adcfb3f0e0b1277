"""docker-compose.yml, built and run. The tests share one stack, and leave it working."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import httpx
import openai
import pytest
import yaml

from tests.stack.compose import PROJECT, Stack, docker, engine_host
from tests.support.serving import ADMIN_KEY, free_port, wait_for

pytestmark = [pytest.mark.stack, pytest.mark.timeout(1200)]

INVENTORY_IMAGE = "test-toolwharf-inventory"
PRINTED_KEY = re.compile(r"The admin key.*: (\S+)")
MODEL_SERVICE = {
    "image": INVENTORY_IMAGE,
    "pull_policy": "never",
    "command": "uvicorn --app-dir /model tests.stack.model:app --host 0.0.0.0",
    "volumes": ["./tests:/model/tests:ro"],
    "user": "0",
    "healthcheck": {"disable": True},
}
CONFIG = {
    "sources": {"inventory": {"type": "docker", "approval": "never", "headers": {"x-k": "${SHH}"}}}
}
COUNT_ANCHORS = """
from generated.servers.inventory import list_items
[anchor] = await list_items(name="anchor")
anchor["quantity"]
"""
SLOW_SCRIPT = """
import time
from generated.servers.inventory import get_item
await get_item(id=1)
time.sleep(5)
"slept well".upper()
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    stack = Stack(
        tmp_path_factory.mktemp("stack"),
        TOOLWHARF_MODEL="openai/scripted",
        TOOLWHARF_MODEL_BASE_URL="http://model:8000/v1",
        TOOLWHARF_EMBEDDING_MODEL="none",
        SHH="a-secret-from-the-env-file",
    )
    (stack.folder / "toolwharf.yaml").write_text(yaml.safe_dump(CONFIG))
    (stack.folder / "toolwharf.yaml").chmod(0o644)
    override = {"services": {"model": MODEL_SERVICE, "toolwharf": {"depends_on": ["model"]}}}
    (stack.folder / "docker-compose.override.yml").write_text(yaml.safe_dump(override))
    if "/user/" in engine_host():  # Rootless.
        stack.set(DOCKER_SOCKET=engine_host().removeprefix("unix://"))
    stack.compose("down", "--volumes", "--remove-orphans")
    try:
        # Alone first: the legacy builder would make shared layers once for each image.
        stack.compose("build", "toolwharf")
        stack.up()
        [stack.key] = PRINTED_KEY.findall(stack.compose("logs", "toolwharf"))
        stack.http.headers["authorization"] = f"Bearer {stack.key}"
        wait_for(lambda: stack.has_tool("inventory__list_items"))
        wait_for(lambda: stack.call("run_code", code="1")["ok"])
        yield stack
    finally:
        stack.http.close()
        stack.compose("down", "--volumes", "--remove-orphans", "--timeout", "1")


def chat(stack, tool, **arguments):
    with openai.OpenAI(base_url=f"{stack.url}/v1", api_key=stack.key) as client:
        messages = [{"role": "user", "content": json.dumps([tool, arguments])}]
        reply = client.chat.completions.create(model="toolwharf", messages=messages)
    return reply.choices[0].message.content


@contextmanager
def labelled(name, *options):
    """Yield once the container's API answers."""
    port = free_port()
    container = docker(
        *("run", "--detach", "--name", f"{PROJECT}-{name}", "--publish", f"127.0.0.1:{port}:8000"),
        *("--label", "toolwharf.openapi=/openapi.json", "--label", f"toolwharf.name={name}"),
        *(*options, INVENTORY_IMAGE),
    )

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/openapi.json").is_success

    try:
        wait_for(answers)
        yield container
    finally:
        docker("rm", "--force", container)


def test_a_chat_is_answered_from_the_example(stack):
    assert "42" in chat(stack, "inventory__list_items", name="brass lanterns")
    assert httpx.get(f"{stack.url}/v1/tools").status_code == 401


def test_a_labelled_container_is_tools_within_five_seconds_and_until_it_goes(stack):
    with labelled("depot", "--network", PROJECT):
        answered = time.monotonic()
        wait_for(lambda: stack.has_tool("depot__list_items"), 5)
        print(f"Tools came {time.monotonic() - answered:.2f} s after the container answered.")
        assert "128" in chat(stack, "depot__list_items", name="life jacket")
    wait_for(lambda: "depot" not in stack.sources())
    assert not stack.has_tool("depot__list_items")


def test_the_remedy_for_an_unshared_network_works(stack):
    with labelled("island"):
        error = wait_for(lambda: stack.sources().get("island", {}).get("error"))
        docker(*error.partition("run: docker ")[2].split())
        wait_for(lambda: stack.has_tool("island__list_items"))


def test_code_runs_in_the_worker_and_calls_a_tool(stack):
    assert stack.call("run_code", code=COUNT_ANCHORS)["result"]["value"] == 17
    assert "17" in chat(stack, "run_code", code=COUNT_ANCHORS)


def test_a_killed_worker_comes_back_by_itself(stack):
    # Docker takes `docker kill` for a wish to keep it down, so its process is killed instead.
    kill = "import os; os.kill(1, 15)"
    with suppress(AssertionError):  # The killer dies with its container.
        stack.python("worker", kill)
    wait_for(lambda: stack.inspect("worker")["RestartCount"])
    wait_for(lambda: stack.call("run_code", code=COUNT_ANCHORS)["ok"])


def test_the_service_outlives_its_worker_and_its_proxy(stack):
    stack.compose("kill", "worker")
    stack.compose("stop", "docker-proxy")
    assert stack.compose("logs", "docker-proxy") == ""
    assert stack.call("run_code", code="1")["error"]["type"] == "sandbox_unavailable"
    assert stack.call("calculate", expression="6 * 7")["result"] == 42
    with labelled("unseen", "--network", PROJECT):
        stack.compose("start", "worker", "docker-proxy")
        wait_for(lambda: stack.has_tool("unseen__list_items"))
    wait_for(lambda: stack.call("run_code", code=COUNT_ANCHORS)["ok"])


def test_each_container_has_only_what_it_needs(stack):
    service, worker = stack.inspect("toolwharf"), stack.inspect("worker")
    assert service["HostConfig"]["PortBindings"]["8080/tcp"][0]["HostIp"] == "127.0.0.1"
    assert not [mount for mount in service["Mounts"] if mount["Source"].endswith(".sock")]
    assert stack.python("toolwharf", "import os; print(os.getuid())") == "10001"
    assert "a-secret" in str(service["Config"]["Env"])

    assert "a-secret" not in str(worker["Config"]["Env"])
    limits = worker["HostConfig"]
    assert limits["ReadonlyRootfs"] and limits["Memory"] and limits["PidsLimit"]
    assert (limits["NetworkMode"], limits["CapDrop"], limits["CapAdd"]) == ("none", ["ALL"], None)
    find = (
        "import importlib.util as u; print(u.find_spec('fastapi'), u.find_spec('toolwharf.core'))"
    )
    assert stack.python("worker", find) == "None None"


def test_every_health_check_passes(stack):
    for service in ("toolwharf", "worker", "docker-proxy", "inventory"):
        test = stack.inspect(service)["Config"]["Healthcheck"]["Test"]
        assert test[0] == "CMD"
        stack.compose("exec", "-T", service, *test[1:])


def test_a_restart_drains_turns_keeps_data_and_takes_a_config_file(stack):
    user_key = stack.http.post("/v1/keys", json={"name": "kept"}).json()["key"]
    source = {"type": "openapi", "url": "http://inventory:8000", "headers": {"x-k": "encrypted"}}
    assert stack.http.put("/v1/sources/kept", json=source).is_success
    assert stack.call("inventory__adjust_stock", id=6, body={"change": 7})["ok"]

    with ThreadPoolExecutor() as pool:
        turn = pool.submit(chat, stack, "run_code", code=SLOW_SCRIPT)
        wait_for(lambda: "inventory__get_item" in stack.compose("logs", "toolwharf"))
        stack.compose("down")
        assert "SLEPT WELL" in turn.result()
    stack.set(TOOLWHARF_CONFIG="./toolwharf.yaml")
    stack.up("--no-build")

    assert not PRINTED_KEY.search(stack.compose("logs", "toolwharf"))
    assert stack.http.get("/v1/tools", headers={"authorization": f"Bearer {user_key}"}).is_success
    wait_for(lambda: stack.has_tool("inventory__get_item") and stack.has_tool("kept__get_item"))
    assert stack.call("kept__get_item", id=6)["result"]["quantity"] == 7
    # Only the config file could have let a model write without asking.
    assert "8" in chat(stack, "inventory__adjust_stock", id=6, body={"change": 1})
    assert stack.call("kept__get_item", id=6)["result"]["quantity"] == 8


def test_the_portainer_stack_runs_from_the_images_alone(stack, tmp_path):
    port, name = free_port(), f"{PROJECT}-pasted"
    (tmp_path / "compose.yml").write_text((stack.folder / "stacks/core-ai.yml").read_text())
    (tmp_path / "stack.env").write_text(
        (stack.folder / ".env").read_text()
        + f"TOOLWHARF_PORT={port}\nNETWORK_NAME={name}\nTOOLWHARF_API_KEY={ADMIN_KEY}\n"
        + "TOOLWHARF_CONFIG=\n"
    )
    compose = partial(docker, "compose", "-p", name, "--env-file", "stack.env", cwd=tmp_path)

    def runs_code():
        with suppress(httpx.TransportError):
            return httpx.post(
                f"http://127.0.0.1:{port}/v1/tools/run_code/call",
                json={"arguments": {"code": "6 * 7"}},
                headers={"authorization": f"Bearer {ADMIN_KEY}"},
                timeout=60,
            ).json()

    try:
        compose("up", "--detach")
        assert wait_for(runs_code, 120)["result"]["value"] == 42
    finally:
        compose("down", "--volumes", "--timeout", "1")
