"""The script's own process, from entering the jail to reporting a result."""

import ast
import asyncio
import atexit
import base64
import errno
import inspect
import io
import json
import linecache
import os
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any, NoReturn

from toolwharf.sandbox.protocol import Limit, Request, Result
from toolwharf.sandbox.worker import tracebacks
from toolwharf.sandbox.worker.bindings import Importer
from toolwharf.sandbox.worker.channel import Channel
from toolwharf.sandbox.worker.jail import Jail, limit_resources
from toolwharf.sandbox.worker.values import plain

ORDERS, STDOUT, STDERR, SERVICE = range(4)
TIME_IS_UP = signal.SIGXCPU
# The usual 8 MB would soon use up the address space.
THREAD_STACK_BYTES = 2**21
# Given back when memory runs out, to have room for saying so.
RESERVE_BYTES = 2**21

_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
_VALUE = "__value__"


def run(jail: Jail, folder: Path) -> NoReturn:
    os.chdir(folder)
    stdin = os.memfd_create("stdin")
    jail.enter(str(folder))
    channel = Channel(SERVICE)
    importer = Importer(channel)
    sys.meta_path.insert(0, importer)
    _furnish(str(folder))
    signal.signal(TIME_IS_UP, lambda _, frame: _say_where(frame, channel, str(folder)))
    request = _receive(stdin)
    sys.argv = [request.filename, *request.argv]
    own_paths = dict.fromkeys([str((folder / request.filename).parent), str(folder)])
    sys.path[:] = [*own_paths, *jail.import_paths]
    reserve = bytes(RESERVE_BYTES)
    try:
        _finish(channel, Result(value=plain(_execute(request))))
    except BaseException as error:
        del reserve
        text = tracebacks.describe(error, str(folder), importer.faults)
        _finish(channel, Result(traceback=text[-(2**20) :], limit=_limit(error)))


def _furnish(folder: str) -> None:
    # Lines go out as they are printed, so that a killed script's output is not lost.
    sys.stdout = sys.__stdout__ = _text_stream(STDOUT, "w")  # type: ignore[misc]
    sys.stderr = sys.__stderr__ = _text_stream(STDERR, "w")  # type: ignore[misc]
    sys.dont_write_bytecode = True
    sys.set_int_max_str_digits(0)
    tempfile.tempdir = folder
    threading.stack_size(THREAD_STACK_BYTES)


def _text_stream(descriptor: int, mode: str) -> Any:
    buffering = 1 if mode == "w" else -1
    return os.fdopen(descriptor, mode, buffering, "utf-8", errors="replace", closefd=False)


def _receive(stdin: int) -> Request:
    with io.FileIO(ORDERS, closefd=False) as orders:
        request = Request(**json.loads(orders.readall()))
    os.pwrite(stdin, base64.b64decode(request.stdin), 0)
    os.dup2(stdin, ORDERS)
    os.close(stdin)
    sys.stdin = sys.__stdin__ = _text_stream(ORDERS, "r")  # type: ignore[misc]
    limit_resources(
        memory_bytes=request.memory_bytes,
        file_bytes=request.scratch_bytes,
        cpu_seconds=request.timeout_seconds,
    )
    return request


def _execute(request: Request) -> Any:
    """Run the script as `__main__`, and return the value of its last line."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    names = vars(main)
    names.update(request.inputs, __file__=request.filename)
    code = _compile(request.code, request.filename)
    try:
        started = eval(code, names)
        if code.co_flags & inspect.CO_COROUTINE or inspect.iscoroutine(names.get(_VALUE)):
            asyncio.run(_complete(started, names))
    except SystemExit as leaving:
        if leaving.code not in (0, None):
            raise
    return names.get(_VALUE)


async def _complete(script: Awaitable[None] | None, names: dict[str, Any]) -> None:
    if script:
        await script
    if inspect.isawaitable(names.get(_VALUE)):
        names[_VALUE] = await names[_VALUE]


def _compile(source: str, filename: str) -> CodeType:
    lines = io.StringIO(source, newline=None).readlines()
    linecache.cache[filename] = (
        len(source),
        None,
        [f"{line.rstrip()}\n" for line in lines],
        filename,
    )
    tree = ast.parse(source, filename)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        target = ast.copy_location(ast.Name(_VALUE, ast.Store()), last)
        tree.body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
    code: CodeType = compile(tree, filename, "exec", _FLAGS, dont_inherit=True)
    if code.co_flags & inspect.CO_COROUTINE and _await_instead_of_run(tree):
        code = compile(tree, filename, "exec", _FLAGS, dont_inherit=True)
    return code


def _await_instead_of_run(tree: ast.Module) -> bool:
    """Models mix top-level await with `asyncio.run(main())`, which would fail inside a loop."""
    changed = False
    statements = list(tree.body)
    while statements:
        match statement := statements.pop():
            case ast.If():
                statements += statement.body
            case (
                ast.Expr(value=ast.Call(args=[main]) as call)
                | ast.Assign(value=ast.Call(args=[main]) as call)
            ) if ast.unparse(call.func) == "asyncio.run":
                statement.value = ast.copy_location(ast.Await(main), call)
                changed = True
    return changed


def _limit(error: BaseException) -> Limit | None:
    if isinstance(error, MemoryError):
        return "memory"
    is_full = isinstance(error, OSError) and error.errno in (errno.EFBIG, errno.ENOSPC)
    return "scratch" if is_full else None


def _say_where(frame: FrameType | None, channel: Channel, folder: str) -> NoReturn:
    frames = traceback.extract_stack(frame)
    with suppress(RuntimeError):  # no event loop is running
        for task in asyncio.all_tasks():
            waiting: Any = task.get_coro()
            while (inner := getattr(waiting, "cr_frame", None)) and not waiting.cr_running:
                frames += traceback.extract_stack(inner, limit=1)
                waiting = waiting.cr_await
    places = dict.fromkeys(tracebacks.own_frames(frames, folder).format())
    where = "".join(list(places)[-10:])
    _finish(channel, Result(traceback=where and f"It was at:\n{where}", limit="time"))


def _finish(channel: Channel, result: Result) -> NoReturn:
    if not result.limit:
        atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with suppress(Exception):  # the script may have put anything there
            stream.flush()  # type: ignore[union-attr]
    channel.send(result)
    os._exit(0)
