"""The worker in a container that the service starts, on the engine that DOCKER_HOST names."""

import asyncio
import sys
from contextlib import asynccontextmanager, closing
from pathlib import Path

import docker
import pytest

from tests.sandbox.support import open_scripts, until
from toolwharf.sandbox.client import Sandbox
from toolwharf.sandbox.config import SandboxConfig

pytestmark = [pytest.mark.engine, pytest.mark.timeout(900)]


@pytest.fixture
def engine():
    try:
        client = docker.from_env()
    except docker.errors.DockerException as error:
        pytest.fail(f"Start a Docker engine, or point DOCKER_HOST at one: {error}")
    with closing(client.api) as api:
        yield api


def exists(engine, container):
    return bool(engine.containers(all=True, filters={"id": container}))


@asynccontextmanager
async def contained(**config):
    async with open_scripts(mode="docker", **config) as scripts:
        while (error := (await scripts.call("1")).error) and error.type == "busy":
            pass  # the image is being built
        assert not error, scripts.sandbox.status()
        yield scripts


async def container_of(scripts):
    return await scripts.value("import os\nos.uname().nodename")


async def test_code_runs_in_a_locked_down_container_that_is_removed_afterwards(engine):
    code = """
        import asyncio, pandas
        from generated.servers.shop import echo, get_item
        items = await asyncio.gather(*(get_item(id=n) for n in range(100)))
        pandas.DataFrame(items).stock.sum(), len(await echo(value="x" * 5_000_000))
    """
    async with contained() as scripts:
        assert await scripts.value(code) == [49_500, 5_000_000]
        assert await asyncio.gather(*(scripts.value(str(n)) for n in range(6))) == list(range(6))
        assert "PermissionError" in str(await scripts.error("import os\nos.listdir('/tmp')"))
        assert (await scripts.error("x = b'x' * 2**29")).type == "limit_exceeded"
        slow = await scripts.error("import time\ntime.sleep(60)", timeout_seconds=0.5)
        assert slow.type == "timeout"
        container = await container_of(scripts)
        found = engine.inspect_container(container)
    host = found["HostConfig"]
    assert (host["NetworkMode"], host["ReadonlyRootfs"], host["CapDrop"]) == ("none", True, ["ALL"])
    assert host["Memory"] and host["PidsLimit"] and host["NanoCpus"]
    assert (found["Config"]["User"], found["Mounts"]) == ("65534:65534", [])
    await until(lambda: not exists(engine, container))


async def test_a_killed_container_fails_its_runs_and_is_replaced(engine):
    async with contained() as scripts:
        first = await container_of(scripts)
        run = await scripts.holding()
        engine.kill(first)
        assert "worker died" in str((await run).error)
        assert await container_of(scripts) != first


async def test_a_cancelled_run_frees_its_slot(engine):
    async with contained(slots=1) as scripts:
        container = await container_of(scripts)
        (await scripts.holding()).cancel()
        assert await container_of(scripts) == container


async def test_a_killed_service_leaves_no_container(engine):
    program = """if True:
        import asyncio, os
        from tests.sandbox.test_container import contained, container_of
        async def main():
            async with contained() as scripts:
                print(await container_of(scripts), flush=True)
                os.kill(os.getpid(), 9)
        asyncio.run(main())
    """
    service = await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, stdout=asyncio.subprocess.PIPE, cwd=Path(__file__).parents[2]
    )
    (container,) = (await service.communicate())[0].decode().split()
    await until(lambda: not exists(engine, container))


async def test_an_image_without_the_worker_is_reported(engine):
    async with contained():
        pass  # building the worker's image has fetched its base
    sandbox = Sandbox(SandboxConfig(mode="docker", image="python:3.11-slim"))
    await sandbox.start()
    await until(lambda: not sandbox.available)
    assert "No module named 'toolwharf'" in sandbox.status()["problem"]
    await sandbox.close()
