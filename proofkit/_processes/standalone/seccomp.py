"""The filter that makes the kernel ask proofkit before some of a program's system calls: seccomp_unotify(2)."""

import ctypes
import errno
import os
import socket
import struct

# By name, the numbers on x86-64 and on arm64, which lacks the older calls.
_NUMBERS = {
    "open": (2, None),
    "creat": (85, None),
    "openat": (257, 56),
    "ftruncate": (77, 46),
    "write": (1, 64),
    "pwrite64": (18, 68),
    "writev": (20, 66),
    "pwritev": (296, 70),
    "pwritev2": (328, 287),
    "sendfile": (40, 71),
    "copy_file_range": (326, 285),
    "fsync": (74, 82),
    "fdatasync": (75, 83),
    "sync": (162, 81),
    "syncfs": (306, 267),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "fcntl": (72, 25),
    "flock": (73, 32),
    "execve": (59, 221),
    "socket": (41, 198),
    "bind": (49, 200),
    "listen": (50, 201),
    "connect": (42, 203),
    "getpeername": (52, 205),
    "sendto": (44, 206),
    "sendmsg": (46, 211),
    "setsockopt": (54, 208),
    "alarm": (37, None),
    "setitimer": (38, 103),
    "timer_settime": (223, 110),
    "timerfd_settime": (286, 86),
    "clock_nanosleep": (230, 115),
    "io_uring_setup": (425, 425),
    "seccomp": (317, 277),
    "tgkill": (234, 131),
    "read": (0, 63),
    "recvfrom": (45, 207),
    "recvmsg": (47, 212),
    "accept": (43, 202),
    "accept4": (288, 242),
    "wait4": (61, 260),
    "waitid": (247, 95),
    "futex": (202, 98),
    "poll": (7, None),
    "ppoll": (271, 73),
    "select": (23, None),
    "pselect6": (270, 72),
    "epoll_wait": (232, None),
    "epoll_pwait": (281, 22),
}
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # the column above, and the audit architecture
_MACHINE = _MACHINES.get(os.uname().machine) if os.uname().sysname == "Linux" else None

NUMBERS = {name: number for name, row in _NUMBERS.items() if _MACHINE and (number := row[_MACHINE[0]]) is not None}
NAMES = {number: name for name, number in NUMBERS.items()}

STACK_DESCRIPTOR = 900  # where Python's hook prints a stack
_RECORDS_DESCRIPTOR = 901  # where a test runner's reporter writes
WRITES = ("write", "pwrite64", "writev", "pwritev", "pwritev2")
TIMERS = ("alarm", "setitimer", "timer_settime", "timerfd_settime")
SET_LOCK = (6, 37)  # F_SETLK and F_OFD_SETLK, which do not wait
_ALWAYS = (
    *("open", "creat", "openat", "ftruncate", "sendfile", "copy_file_range", "fsync", "fdatasync", "flock"),
    *("rename", "renameat", "renameat2", "unlink", "unlinkat", "execve", "socket", "bind", "connect", "sendto"),
    *("sync", "syncfs", "listen", "getpeername", *TIMERS),
)
_SOCKET_TIMEOUTS = (20, 21, 66, 67)  # SO_RCVTIMEO and SO_SNDTIMEO, old and new
_HAND_OVER = socket.MSG_EOR | socket.MSG_DONTROUTE  # the flags of our own sendmsg, which nobody could answer yet

_LOAD, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ASK, _ALLOW, _FAIL = 0x7FC00000, 0x7FFF0000, 0x00050000
_NO_NEW_PRIVILEGES, _SET_FILTER, _NEW_LISTENER, _UNINTERRUPTED = 38, 1, 1 << 3, 1 << 5


def hand_over_calls(address: str) -> None:
    """Filter this process and all that it starts, and send the listener to `address`; or else why the kernel refused.

    An ordinary user may do this. It is called between fork and exec.
    """
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as monitor:
        monitor.connect(address)
        try:
            listener = install()
        except OSError as error:
            monitor.send(str(error.errno).encode())
        else:
            monitor.sendmsg([b"0"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))], _HAND_OVER)
            os.close(listener)


def install() -> int:
    """Returns the listener."""
    if not _MACHINE:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    libc, program = ctypes.CDLL(None, use_errno=True), _program(_MACHINE[1])
    code = ctypes.create_string_buffer(b"".join(program))
    libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    listener: int = libc.syscall(NUMBERS["seccomp"], _SET_FILTER, _NEW_LISTENER | _UNINTERRUPTED, header)
    if listener < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return listener


def _program(architecture: int) -> list[bytes]:
    rules = {name: [_step(_RETURN, _ASK)] for name in _ALWAYS}
    rules |= {name: _by_argument(0, (1, 2, STACK_DESCRIPTOR, _RECORDS_DESCRIPTOR), _ALLOW, _ASK) for name in WRITES}
    rules["sendmsg"] = _by_argument(2, (_HAND_OVER,), _ALLOW, _ASK)
    rules["fcntl"] = _by_argument(1, SET_LOCK, _ASK, _ALLOW)
    rules["setsockopt"] = _by_argument(2, _SOCKET_TIMEOUTS, _ASK, _ALLOW)
    rules["clock_nanosleep"] = _by_argument(1, (0,), _ASK, _ALLOW)  # as SQLite sleeps; Python names a deadline
    rules["io_uring_setup"] = [_step(_RETURN, _FAIL | errno.ENOSYS)]  # it passes no filter, and runtimes do without
    program = [_step(_LOAD, 4), _step(_IF_EQUAL, architecture, 1, 0), _step(_RETURN, _ALLOW), _step(_LOAD, 0)]
    for name, rule in rules.items():
        if name in NUMBERS:
            program += [_step(_IF_EQUAL, NUMBERS[name], 0, len(rule)), *rule]
    return [*program, _step(_RETURN, _ALLOW)]


def _by_argument(index: int, values: tuple[int, ...], if_among: int, otherwise: int) -> list[bytes]:
    tests = [_step(_IF_EQUAL, value, len(values) - at, 0) for at, value in enumerate(values)]
    return [_step(_LOAD, 16 + 8 * index), *tests, _step(_RETURN, otherwise), _step(_RETURN, if_among)]


def _step(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)
