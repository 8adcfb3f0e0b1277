"""The jail holds, whoever runs the worker. Every target is a canary that the test has made."""

import os
import socket
import subprocess

import pytest

from tests.sandbox.support import NOBODY, is_alive, needs_linux, open_scripts, open_worker, until

pytestmark = needs_linux


@pytest.fixture(scope="module", params=["root", "ordinary user"])
def worker(request):
    if request.param == "root" and os.geteuid():
        pytest.skip("only root can start a worker as root")
    with open_worker(uid=0 if request.param == "root" else os.geteuid() or NOBODY) as opened:
        yield opened


@pytest.fixture
async def scripts(worker):
    async with open_scripts(socket=worker.socket, scratch_mb=2) as opened:
        yield opened


@pytest.mark.parametrize(
    "attempt",
    [
        "open(path).read()",
        "open(path, 'a')",
        "open(path + '.new', 'x')",
        "os.open(path, os.O_RDONLY | os.O_TRUNC)",
        "os.open(path, 3 | os.O_TRUNC)",
        "os.truncate(path, 0)",
        "os.unlink(path)",
        "os.rename(path, 'mine')",
        "os.link(path, 'mine')",
        "os.symlink(path, 'mine')",
        "os.chown(path, os.getuid(), -1)",
        "os.setxattr(path, 'user.mark', b'1')",
        "os.listdir(os.path.dirname(path))",
        "os.listdir('..')",
        "os.mkfifo('mine')",
    ],
)
async def test_files_outside_the_scratch_folder_are_out_of_reach(scripts, worker, attempt):
    canary = worker.own("canary", "untouched")
    error = await scripts.error(f"import os\npath = {str(canary)!r}\n{attempt}")
    assert "PermissionError" in str(error)
    assert canary.read_text() == "untouched"


async def test_modes_and_times_cannot_be_changed(scripts, worker):
    canary = worker.own("canary", "untouched")
    before = canary.stat()
    await scripts.value(f"import os\nos.chmod('{canary}', 0o777)\nos.utime('{canary}', (1, 1))")
    assert (canary.stat().st_mode, canary.stat().st_mtime) == (before.st_mode, before.st_mtime)


async def test_installed_code_is_read_only(scripts):
    error = await scripts.error("import json\nopen(json.__file__, 'r+')")
    assert "PermissionError" in str(error)


@pytest.mark.parametrize("kind", ["tcp", "udp", "unix", "unix datagram"])
async def test_no_socket_is_reached(scripts, worker, kind):
    family = socket.AF_UNIX if "unix" in kind else socket.AF_INET
    style = socket.SOCK_STREAM if kind in ("tcp", "unix") else socket.SOCK_DGRAM
    with socket.socket(family, style) as listener:
        listener.bind(f"\0{worker.folder}" if "unix" in kind else ("127.0.0.1", 0))
        if style == socket.SOCK_STREAM:
            listener.listen()
        for making in ("socket({}, {})", "socketpair({}, {})[0]"):
            code = f"""
                import socket
                link = socket.{making.format(int(family), int(style))}
                link.connect({listener.getsockname()!r})
            """
            assert "PermissionError" in str(await scripts.error(code))


@pytest.mark.parametrize(
    "attempt",
    [
        "os.kill(pid, 15)",
        "resource.prlimit(pid, resource.RLIMIT_NOFILE, (0, 0))",
        "os.setpriority(os.PRIO_PROCESS, pid, 10)",
        "os.sched_setaffinity(pid, {0})",
        "fcntl.fcntl(1, fcntl.F_SETOWN, pid)",
        "open(f'/proc/{pid}/environ')",
        "open(f'/proc/{pid}/cmdline')",
        "os.readlink(f'/proc/{pid}/cwd')",
    ],
)
async def test_other_processes_are_out_of_reach(scripts, worker, attempt):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, **worker.as_user) as canary:  # noqa: ASYNC220
        error = await scripts.error(f"import fcntl, os, resource\npid = {canary.pid}\n{attempt}")
        assert "PermissionError" in str(error) and canary.poll() is None


@pytest.mark.parametrize(
    "attempt",
    [
        "os.fork() or os._exit(0)",
        "subprocess.run(['/bin/true'])",
        "os.execv('/bin/true', ['true'])",
        "os.memfd_create('unmetered')",
        "mmap.mmap(-1, 4096)",
        "os.sched_setaffinity(0, range(64))",
        "os.setuid(1)",
    ],
)
async def test_nothing_escapes_the_limits(scripts, attempt):
    error = await scripts.error(f"import mmap, os, subprocess\n{attempt}")
    assert "PermissionError" in str(error)


async def test_limits_cannot_be_raised(scripts):
    error = await scripts.error("import resource\nresource.setrlimit(resource.RLIMIT_AS, (-1, -1))")
    assert "not allowed to raise" in str(error)


async def test_a_script_has_one_cpu_no_environment_and_four_descriptors(scripts):
    code = """
        import ctypes, os
        getenv = ctypes.CDLL(None).getenv
        def is_open(descriptor):
            try:
                return bool(os.fstat(descriptor))
            except OSError:
                return False
        descriptors = list(filter(is_open, range(1024)))
        len(os.sched_getaffinity(0)), dict(os.environ), getenv(b"CANARY"), descriptors
    """
    assert await scripts.value(code) == [1, {}, 0, [0, 1, 2, 3]]


async def test_runs_see_nothing_of_each_other(scripts, worker):
    first = await scripts.holding("import json\njson.mark = 1\nopen('note', 'w').write('secret')")
    (note,) = worker.folder.glob("*/*/note")
    assert await scripts.value("import json, os\nhasattr(json, 'mark'), os.listdir()") == [
        False,
        [],
    ]
    assert "PermissionError" in str(await scripts.error(f"open('{note}')"))
    scripts.shop.release.set()
    assert (await first).ok and not note.parent.exists()


async def test_random_numbers_differ_between_runs(scripts):
    code = "import random\nrandom.random()"
    assert await scripts.value(code) != await scripts.value(code)


# Each ends by itself, should the worker fail to end it.
RUNAWAYS = {
    "one big block": ("x = b'x' * 2**29", "memory"),
    "growing list": ("x = [bytes(2**20) for _ in range(500)]", "memory"),
    "one big file": ("open('a', 'wb').write(bytes(2**23))", "folder"),
    "many big files": ("for n in range(8): open(str(n), 'wb').write(bytes(2**20))", "folder"),
    "many small files": ("for n in range(2100): open(str(n), 'w')", "folder"),
    "deleted files": (
        "files = [tempfile.TemporaryFile() for _ in range(8)]\n"
        "for file in files: file.write(bytes(2**20))",
        "folder",
    ),
    "files in an unreadable folder": (
        "os.mkdir('d', 0o300)\nfor n in range(8): open(f'd/{n}', 'wb').write(bytes(2**20))",
        "folder",
    ),
    "deep folders": ("for _ in range(1100): os.mkdir('deep'); os.chdir('deep')", "folder"),
    "threads": (
        "for _ in range(70): threading.Thread(target=time.sleep, args=[9]).start()",
        "threads",
    ),
}


@pytest.mark.parametrize("name", RUNAWAYS)
async def test_a_runaway_is_stopped_and_leaves_nothing(scripts, worker, name):
    code, said = RUNAWAYS[name]
    start = "import os, tempfile, threading, time\nprint(os.getpid(), os.getcwd())"
    error = await scripts.error(f"{start}\n{code}\ntime.sleep(9)")
    assert error.type == "limit_exceeded" and said in str(error)
    pid, folder = error.details["stdout"].split()
    assert not is_alive(pid) and not os.path.exists(folder)  # noqa: ASYNC240, PTH110
    assert await scripts.value("1 + 1") == 2


@pytest.mark.parametrize(
    "code",
    [
        "for _ in range(10**9): pass",
        "signal.signal(signal.SIGXCPU, signal.SIG_IGN); time.sleep(60)",
        "os.close(1); os.close(2); os.close(3); time.sleep(60)",
        "os.kill(os.getpid(), signal.SIGSTOP)",
    ],
)
async def test_the_deadline_holds(scripts, code):
    start = "import os, signal, time\nprint(os.getpid())"
    error = await scripts.error(f"{start}\n{code}", timeout_seconds=0.3)
    assert error.type == "timeout" and not is_alive(error.details["stdout"].strip())


async def test_a_timeout_says_where_the_script_was(scripts):
    code = "import asyncio\nasync def wait():\n    await asyncio.sleep(60)\nawait wait()"
    assert "line 3, in wait" in str(await scripts.error(code, timeout_seconds=0.3))


async def test_a_cancelled_run_is_killed(scripts, worker):
    run = await scripts.holding("import os\nopen('pid', 'w').write(str(os.getpid()))")
    (file,) = worker.folder.glob("*/*/pid")
    pid = file.read_text()
    run.cancel()
    await until(lambda: not is_alive(pid) and not file.parent.exists())
