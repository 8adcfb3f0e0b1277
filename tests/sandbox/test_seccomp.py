"""The filter for each architecture, run in a model of BPF, since one machine can try only one."""

import errno
import struct

import pytest

from toolwharf.sandbox.worker import seccomp

ALLOW, KILL = 0x7FFF0000, 0x80000000
EPERM, ENOSYS = 0x50000 | errno.EPERM, 0x50000 | errno.ENOSYS
X86_64, ARM, I386 = 0xC000003E, 0xC00000B7, 0x40000003
PID = 4321


def verdict(machine, architecture, number, arguments=()):
    program = list(struct.iter_unpack("<HBBI", seccomp.for_process(seccomp.build(machine), PID)))
    data = struct.pack("<IIQ6Q", number, architecture, 0, *[*arguments, 0, 0, 0, 0, 0, 0][:6])
    word = position = 0
    while True:
        code, if_true, if_false, value = program[position]
        position += 1
        if code == 0x06:
            return value
        if code == 0x20:
            (word,) = struct.unpack_from("<I", data, value)
        elif code == 0x54:
            word &= value
        else:
            position += if_true if {0x15: word == value, 0x35: word >= value}[code] else if_false


CALLS = {
    "read": (0, 63, [], ALLOW),
    "openat": (257, 56, [0, 0, 0o1101], ALLOW),
    "openat, emptying": (257, 56, [0, 0, 0o1000], EPERM),
    "a thread": (56, 220, [0x3D0F00], ALLOW),
    "fork": (56, 220, [0x1200011], EPERM),
    "clone3": (435, 435, [], ENOSYS),
    "io_uring_setup": (425, 425, [], ENOSYS),
    "execve": (59, 221, [], EPERM),
    "socket": (41, 198, [1, 1], EPERM),
    "socketpair": (53, 199, [1, 0x80001], ALLOW),
    "socketpair, datagrams": (53, 199, [1, 2], EPERM),
    "kill, itself": (62, 129, [PID], ALLOW),
    "kill, its group": (62, 129, [0], EPERM),
    "kill, everything": (62, 129, [2**64 - 1], EPERM),
    "ptrace": (101, 117, [], EPERM),
    "prctl": (157, 167, [], EPERM),
    "unshare": (272, 97, [], EPERM),
}


@pytest.mark.parametrize("name", CALLS)
def test_both_architectures_get_the_same_verdict(name):
    on_x86, on_arm, arguments, expected = CALLS[name]
    assert verdict("x86_64", X86_64, on_x86, arguments) == expected
    assert verdict("aarch64", ARM, on_arm, arguments) == expected


def test_other_calling_conventions_are_refused():
    assert verdict("x86_64", I386, 0) == KILL
    assert verdict("x86_64", X86_64, 0x40000000) == ENOSYS
