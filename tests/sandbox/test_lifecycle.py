"""Choosing a sandbox, waiting for it, losing it and closing it."""

import asyncio
import os
import signal
import socket
import sys
from pathlib import Path

import pydantic
import pytest
import yaml

from tests.sandbox.support import is_alive, needs_linux, open_scripts, open_worker, parent_of, until
from toolwharf.core.errors import ToolError
from toolwharf.sandbox.client import Sandbox
from toolwharf.sandbox.config import SandboxConfig


async def worker_behind(scripts):
    """Start a run that waits. Return it, its id, its worker's id and the worker's folder."""
    code = """
        import os
        from generated.servers.shop import echo
        await echo(value=[os.getpid(), os.getcwd()])
    """
    run = await scripts.holding(code)
    pid, folder = scripts.bench.finished[-1].outcome.result
    return run, pid, parent_of(parent_of(pid)), Path(folder).parent


@needs_linux
async def test_linux_gets_a_local_worker_that_leaves_nothing(monkeypatch):
    monkeypatch.setenv("CANARY", "of the service")
    async with open_scripts() as scripts:
        assert scripts.sandbox.status()["mode"] == "process"
        run, _, worker, home = await worker_behind(scripts)
        assert b"CANARY" not in Path(f"/proc/{worker}/environ").read_bytes()  # noqa: ASYNC240
    assert (await run).error.type == "sandbox_unavailable"
    assert not is_alive(worker) and not home.exists()


@needs_linux
async def test_a_dead_worker_fails_its_runs_and_is_replaced():
    async with open_scripts() as scripts:
        run, script, worker, home = await worker_behind(scripts)
        os.kill(worker, signal.SIGKILL)
        assert "worker died" in str((await run).error)
        assert await scripts.value("1 + 1") == 2
        assert not is_alive(script) and not home.exists()


@needs_linux
async def test_a_killed_service_leaves_no_worker():
    program = """if True:
        import asyncio, os, sys
        from tests.sandbox.support import open_scripts
        from tests.sandbox.test_lifecycle import worker_behind
        async def main():
            async with open_scripts() as scripts:
                print(*(await worker_behind(scripts))[1:], flush=True)
                os.kill(os.getpid(), 9)
        asyncio.run(main())
    """
    service = await asyncio.create_subprocess_exec(
        sys.executable, "-c", program, stdout=asyncio.subprocess.PIPE, cwd=Path(__file__).parents[2]
    )
    script, worker, home = (await service.communicate())[0].decode().split()
    await until(lambda: not (is_alive(script) or is_alive(worker) or Path(home).exists()))


@needs_linux
async def test_a_socket_worker_may_come_late_and_restart():
    with open_worker() as worker:
        assert worker.check().returncode == 0
        assert worker.stop() == 0
        assert b"does not work" in worker.check().stdout
        async with open_scripts(socket=worker.socket) as scripts:
            for _ in range(2):
                run = asyncio.create_task(scripts.value("1 + 1"))
                await until(lambda: scripts.sandbox.status()["running"])
                worker.start()
                assert await run == 2
                worker.stop()


@needs_linux
async def test_services_that_share_a_worker_share_its_slots():
    with open_worker("--slots=1") as worker:
        async with (
            open_scripts(socket=worker.socket) as one,
            open_scripts(socket=worker.socket) as two,
        ):
            first = await one.holding()
            second = asyncio.create_task(two.value("2"))
            assert (await asyncio.to_thread(worker.check)).returncode == 0
            assert not second.done()
            one.shop.release.set()
            assert (await first).ok and await second == 2


def test_a_worker_refuses_a_service_of_another_release(shared_worker):
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(shared_worker.socket)
        link.sendall(b'{"version": 0}\n')
        assert b"Rebuild its image" in link.recv(1000)


async def test_a_full_queue_answers_busy(either):
    async with open_scripts(**either, slots=1, queue=1) as scripts:
        running = await scripts.holding()
        waiting = asyncio.create_task(scripts.value("2"))
        await until(lambda: scripts.sandbox.status()["waiting"])
        assert (await scripts.error("3")).type == "busy"
        scripts.shop.release.set()
        assert (await running).ok and await waiting == 2


async def test_a_run_cannot_ask_for_more_than_the_longest_deadline(either):
    async with open_scripts(**either, timeout_seconds=0.2, max_timeout_seconds=0.3) as scripts:
        error = await scripts.error("for _ in range(10**10): pass", timeout_seconds=999)
    assert "stopped after 0.3 s" in str(error)


async def test_without_linux_or_docker_code_runs_in_monty(monkeypatch, tmp_path):
    import docker  # noqa: F401 - these choose their own code by platform as they are imported
    import pydantic_monty  # noqa: F401

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    async with open_scripts() as scripts:
        status = scripts.sandbox.status()
        assert (status["mode"], list(status["passed_over"])) == ("monty", ["process", "docker"])
        assert await scripts.value("1 + 1") == 2


async def test_monty_reaches_no_file_and_stops_at_its_memory(tmp_path):
    (canary := tmp_path / "canary").write_text("secret")
    async with open_scripts(mode="monty") as scripts:
        assert "PermissionError" in str(await scripts.error(f"open({str(canary)!r}).read()"))
        assert (await scripts.error("x = b'x' * 2**29")).type == "limit_exceeded"


@pytest.mark.parametrize(
    ("mode", "remedy"), [("off", "Set sandbox.mode"), ("docker", "DOCKER_HOST")]
)
async def test_with_no_sandbox_no_code_runs_and_the_status_says_why(
    bench, monkeypatch, tmp_path, mode, remedy
):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    sandbox = Sandbox(SandboxConfig(mode=mode))
    await sandbox.start()
    assert not sandbox.available and remedy in sandbox.status()["problem"]
    with pytest.raises(ToolError, match="did not run"):
        await sandbox.run("1", bench.context())
    await sandbox.close()


def test_the_config_is_read_as_people_write_it():
    assert SandboxConfig(**yaml.safe_load("mode: off")).mode == "off"
    with pytest.raises(pydantic.ValidationError, match="needs `socket`"):
        SandboxConfig(mode="socket")
