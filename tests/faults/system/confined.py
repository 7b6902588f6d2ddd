"""Runs a command under a seccomp filter that stands for some place: `python confined.py PLACE COMMAND…`."""

import ctypes
import errno
import os
import struct
import sys

_COLUMN = ("x86_64", "aarch64").index(os.uname().machine)
_SECCOMP = (317, 277)[_COLUMN]
# What Docker's default profile refuses, of the calls with which one process could reach into another.
_DOCKER = {
    "pidfd_getfd": (438, 438),
    "kcmp": (312, 272),
    "process_madvise": (440, 440),
    "ptrace": (101, 117),  # these three only in older releases
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "unshare": (272, 97),
    "setns": (308, 268),
    "mount": (165, 40),
    "bpf": (321, 280),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
}
REFUSED = {
    "docker": {numbers[_COLUMN]: errno.EPERM for numbers in _DOCKER.values()},
    "old-kernel": {_SECCOMP: errno.EINVAL},
    "sandbox": {_SECCOMP: errno.EPERM},
    "wsl": {},  # which has a listener already
}


def confine(place):
    steps = [(0x20, 0, 0, 0)]
    for number, error in REFUSED[place].items():
        steps += [(0x15, 0, 1, number), (0x06, 0, 0, 0x50000 | error)]
    steps.append((0x06, 0, 0, 0x7FFF0000))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc = ctypes.CDLL(None, use_errno=True)
    libc.prctl(38, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    result = libc.syscall(_SECCOMP, 1, 8 * (place == "wsl"), struct.pack("HP", len(steps), ctypes.addressof(code)))
    assert result >= 0, os.strerror(ctypes.get_errno())
    if place == "wsl":
        os.set_inheritable(result, True)


if __name__ == "__main__":
    confine(sys.argv[1])
    os.execvp(sys.argv[2], sys.argv[2:])
