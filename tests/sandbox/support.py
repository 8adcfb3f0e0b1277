"""A sandbox with a small shop behind it, and workers that the tests start themselves."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import pytest

import toolwharf.sandbox
from tests.support.dispatch import open_bench
from toolwharf.builtin.run_code import run_code_tool
from toolwharf.core.errors import ToolError
from toolwharf.sandbox.client import Sandbox
from toolwharf.sandbox.config import SandboxConfig
from toolwharf.sources.functions import function_tool

NOBODY = 65534
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="the worker needs Linux")


def tool_of(source, name, function, **options):
    tool = function_tool(function, name="unnamed", **options)
    return replace(tool, name=f"{source}__{name}", source=source)


class Shop:
    def __init__(self):
        self.deleted = []
        self.arrived = asyncio.Queue()
        self.release = asyncio.Event()
        self.meeting = asyncio.Barrier(8)

    def tools(self):
        async def get_item(id: int):
            """Fetch one item."""
            if id < 0:
                raise ToolError("No such item.", type="http_error", status=404)
            return {"id": id, "stock": id * 10}

        async def echo(value: object = None):
            return value

        async def repeat(times: int):
            return "x" * times

        async def hold():
            self.arrived.put_nowait(True)
            await self.release.wait()

        async def meet():
            return await self.meeting.wait()

        async def delete_item(id: int):
            self.deleted.append(id)

        reads = [tool_of("shop", f.__name__, f) for f in (get_item, echo, repeat, hold, meet)]
        return [*reads, tool_of("shop", "delete_item", delete_item, effect="write")]


class Scripts:
    def __init__(self, sandbox, bench, shop):
        self.sandbox, self.bench, self.shop = sandbox, bench, shop

    async def call(self, code, timeout_seconds=30, **context):
        arguments = {"code": dedent(code), "timeout_seconds": timeout_seconds}
        return await self.bench.call("run_code", arguments, **context)

    async def value(self, code, **options):
        return (await self.call(code, **options)).unwrap()["value"]

    async def error(self, code, **options):
        outcome = await self.call(code, **options)
        assert outcome.error, outcome.result
        return outcome.error

    async def holding(self, before="", after=""):
        """Start a run, and return its task once it waits for `shop.release`."""
        code = f"{dedent(before)}\nfrom generated.servers.shop import hold\nawait hold()\n{after}"
        task = asyncio.create_task(self.call(code))
        await self.shop.arrived.get()
        return task


@asynccontextmanager
async def open_scripts(**config):
    sandbox, shop = Sandbox(SandboxConfig(**config)), Shop()
    await sandbox.start()
    try:
        assert sandbox.available, sandbox.status()
        async with open_bench() as bench:
            await bench.add_tools(run_code_tool(sandbox))
            await bench.add_tools(*shop.tools())
            yield Scripts(sandbox, bench, shop)
    finally:
        await sandbox.close()


async def until(condition):
    """Poll something in another process, without stopping the event loop."""
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])


class Worker:
    """The worker on a socket, from only the files that its image holds."""

    def __init__(self, folder, uid):
        self.folder, self.uid = folder, uid
        self.socket = str(folder / "worker.sock")
        self.as_user = (
            {} if uid == os.geteuid() else {"user": uid, "group": uid, "extra_groups": []}
        )
        source, target = Path(toolwharf.sandbox.__file__).parent, folder / "toolwharf/sandbox"
        shutil.copytree(source / "worker", target / "worker")
        shutil.copy(source / "protocol.py", target)
        (folder / "toolwharf/__init__.py").touch()
        self.python = self._find_python()
        self.command = [self.python, "-m", "toolwharf.sandbox.worker", "--socket", self.socket]

    def _find_python(self):
        for python in (sys.executable, "/usr/bin/python3", "/usr/local/bin/python3"):
            with suppress(OSError, subprocess.CalledProcessError):
                probe = [python, "-c", "import ctypes, tomllib"]
                subprocess.run(probe, check=True, capture_output=True, **self.as_user)
                return python
        pytest.fail("Install a system python3, 3.11 or later, that the user `nobody` can run.")

    def start(self, *flags):
        self.process = subprocess.Popen(
            [*self.command, "--scratch", str(self.folder), *flags],
            cwd=self.folder,
            env={"CANARY": "in the environment"},
            stdout=subprocess.PIPE,
            **self.as_user,
        )
        with self.process.stdout as lines:
            assert self.socket in (line := lines.readline().decode()), line

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def check(self):
        return subprocess.run([*self.command, "--check"], cwd=self.folder, capture_output=True)

    def own(self, name, text):
        """Make a file that the worker's user could read and change, were it not for the jail."""
        path = self.folder / name
        path.write_text(text)
        os.chown(path, self.uid, -1)
        return path


@contextmanager
def open_worker(*flags, uid=None):
    uid = os.geteuid() if uid is None else uid
    # Not pytest's own folder, which is closed to other users and too long a name for a socket.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chown(folder, uid, -1)
        worker = Worker(Path(folder), uid)
        worker.start(*flags)
        try:
            yield worker
        finally:
            worker.stop()
