"""The allow-list of system calls as a BPF program, so that no libseccomp has to be installed.

https://docs.kernel.org/userspace-api/seccomp_filter.html
"""

import errno
import struct

from toolwharf.sandbox.worker.syscalls import ALLOWED, CHECKED, IGNORED

# By `uname -m`: the kernel's AUDIT_ARCH value, and the column of the tables of numbers.
ARCHITECTURES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
INSTRUCTION_BYTES = 8

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_KILL, _ALLOW, _ERRNO = 0x80000000, 0x7FFF0000, 0x00050000
_DENY, _IGNORE = _ERRNO | errno.EPERM, _ERRNO
# The C library tries calls from here on, such as clone3, and falls back only on ENOSYS.
_FIRST_RECENT_CALL = 424
# Stands for the child's own id, which is not known when the program is made.
_OWN_PID = 0x7E57AB1E

_O_ACCMODE, _O_TRUNC = 0o3, 0o1000
_MAP_SHARED, _MAP_GROWSDOWN = 0x1, 0x100
_THREAD = 0x100 | 0x200 | 0x400 | 0x10000  # CLONE_VM, _FS, _FILES, _THREAD
_NAMESPACES = 0x7E020000
_F_DESCRIPTOR = (0, 1, 2, 3, 4, 5, 1030)  # F_DUPFD to F_GETLK, and F_DUPFD_CLOEXEC
_F_LOCK = (6, 7)  # F_SETLK, F_SETLKW: SQLite takes locks, and one on a shared file is a signal
_IOCTLS = (0x541B, 0x5421, 0x5450, 0x5451)  # FIONREAD, FIONBIO, FIONCLEX, FIOCLEX
_AF_UNIX, _SOCK_STREAM = 1, 1


def _op(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("<HBBI", code, skip_if_true, skip_if_false, value)


def _then(value: int, block: bytes) -> bytes:
    """Run a block, which must return, if the loaded word has the value."""
    return _op(_IF_EQUAL, value, 0, len(block) // INSTRUCTION_BYTES) + block


def _by_argument(
    index: int, actions: dict[int, int], *, mask: int = 0xFFFFFFFF, otherwise: int = _DENY
) -> bytes:
    """Choose by the low half of an argument. None of those checked has a use for its high half."""
    load = _op(_LOAD, _ARGUMENTS_OFFSET + 8 * index) + _op(_AND, mask)
    cases = b"".join(_then(value, _op(_RETURN, action)) for value, action in actions.items())
    return load + cases + _op(_RETURN, otherwise)


def _opening(flags_index: int) -> bytes:
    # Before Linux 6.2, Landlock lets a file be emptied by opening it without write access.
    emptying = {_O_TRUNC: _DENY, _O_TRUNC | _O_ACCMODE: _DENY}
    return _by_argument(flags_index, emptying, mask=_O_TRUNC | _O_ACCMODE, otherwise=_ALLOW)


def _checks() -> dict[str, bytes]:
    return {
        "open": _opening(1),
        "openat": _opening(2),
        # Shared memory stays allocated after it is unmapped, out of the memory limit's sight.
        "mmap": _by_argument(3, {0: _ALLOW}, mask=_MAP_SHARED | _MAP_GROWSDOWN),
        "clone": _by_argument(0, {_THREAD: _ALLOW}, mask=_THREAD | _NAMESPACES),
        "fcntl": _by_argument(
            1, dict.fromkeys(_F_DESCRIPTOR, _ALLOW) | dict.fromkeys(_F_LOCK, _IGNORE)
        ),
        "ioctl": _by_argument(1, dict.fromkeys(_IOCTLS, _ALLOW), otherwise=_ERRNO | errno.ENOTTY),
        # asyncio wakes itself through a pair. A datagram socket could be aimed at any address.
        "socketpair": _op(_LOAD, _ARGUMENTS_OFFSET)
        + _then(_AF_UNIX, _by_argument(1, {_SOCK_STREAM: _ALLOW}, mask=0xF))
        + _op(_RETURN, _DENY),
        "kill": _by_argument(0, {_OWN_PID: _ALLOW}),
        "tgkill": _by_argument(0, {_OWN_PID: _ALLOW}),
        # Without capabilities, its own limits can only be read or lowered.
        "prlimit64": _by_argument(0, {0: _ALLOW}),
    }


def build(machine: str) -> bytes:
    architecture, column = ARCHITECTURES[machine]
    blocks = {
        **dict.fromkeys(ALLOWED, _op(_RETURN, _ALLOW)),
        **dict.fromkeys(IGNORED, _op(_RETURN, _IGNORE)),
        **_checks(),
    }
    calls = b"".join(
        _then(number, blocks[name])
        for name, numbers in (CHECKED | ALLOWED | IGNORED).items()
        if (number := numbers[column]) is not None
    )
    return b"".join(
        [
            _op(_LOAD, _ARCHITECTURE_OFFSET),
            _op(_IF_EQUAL, architecture, 1, 0),
            _op(_RETURN, _KILL),
            _op(_LOAD, _NUMBER_OFFSET),
            calls,
            _op(_IF_AT_LEAST, _FIRST_RECENT_CALL, 0, 1),
            _op(_RETURN, _ERRNO | errno.ENOSYS),
            _op(_RETURN, _DENY),
        ]
    )


def for_process(program: bytes, pid: int) -> bytes:
    return program.replace(_op(_IF_EQUAL, _OWN_PID, 0, 1), _op(_IF_EQUAL, pid, 0, 1))
