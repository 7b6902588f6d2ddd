"""A system call that waits for our answer, and the listener on which such calls arrive."""

import contextlib
import ctypes
import errno
import fcntl
import os
import select
import signal
import struct
from collections import deque
from typing import NamedTuple

from proofkit._processes.standalone.seccomp import NAMES, NUMBERS, STACK_DESCRIPTOR

_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_CONTINUE, _IN_ITS_PLACE, _AND_ANSWER, _WAKE_ON_THIS_CORE = 1, 1, 2, 1
_RESTART = 513  # ERESTARTNOINTR: the thread handles its signal, and then makes the call again
_CURRENT_FOLDER = -100
_PAGE = 4096
ANNOUNCING = 0x7F0F0F0F  # no real descriptor: what a hook writes there says where its next call comes from
_RESTARTING = 5000  # milliseconds

libc = ctypes.CDLL(None, use_errno=True)


class OpenFile(NamedTuple):
    position: int
    flags: int
    is_locked: bool


class Listener:
    """That of one launch, shared by all its processes."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.backlog: deque[SystemCall] = deque()  # received while another call was awaited
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)
        with contextlib.suppress(OSError):  # before Linux 6.6 it is only slower
            libc.ioctl(descriptor, ctypes.c_ulong(_SET_FLAGS), ctypes.c_ulong(_WAKE_ON_THIS_CORE))

    def receive(self) -> "SystemCall | None":
        """None if the caller has been interrupted or killed since."""
        notice = bytearray(80)
        try:
            fcntl.ioctl(self.descriptor, _RECEIVE, notice)
        except (FileNotFoundError, InterruptedError):
            return None
        key, thread, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", notice)
        return SystemCall(self, key, thread, NAMES[number], arguments)

    def next_of(self, thread: int) -> "SystemCall | None":
        waited = 0
        while waited < _RESTARTING and os.path.exists(f"/proc/{thread}/fd/{STACK_DESCRIPTOR}"):
            events = self._poll.poll(50)
            waited += 0 if events else 50
            if events and not events[0][1] & select.POLLIN:
                break
            if events and (call := self.receive()):
                if call.thread == thread:
                    return call
                self.backlog.append(call)
        return None


class SystemCall:
    def __init__(self, listener: Listener, key: int, thread: int, name: str, arguments: list[int]) -> None:
        self.thread, self.name, self.arguments = thread, name, arguments
        self.is_answered = False
        self._listener, self._key = listener, key

    def integer(self, index: int) -> int:
        """An argument that is a C int, such as a descriptor."""
        return ctypes.c_int(self.arguments[index]).value

    def memory(self, address: int, size: int) -> bytes:
        return read_memory(self.thread, address, size)

    def path(self, index: int, folder: int = _CURRENT_FOLDER) -> str:
        """The path in an argument, made absolute from the descriptor `folder`."""
        address = self.arguments[index]
        text = self.memory(address, _PAGE - address % _PAGE)  # the next page may not be there
        if b"\0" not in text:
            text += self.memory(address + len(text), _PAGE)
        path = os.fsdecode(text.partition(b"\0")[0])
        return self.absolute(path, folder)

    def absolute(self, path: str, folder: int = _CURRENT_FOLDER) -> str:
        if path.startswith("/"):
            return path
        return f"{os.readlink(f'/proc/{self.thread}/cwd') if folder == _CURRENT_FOLDER else self.opened(folder)}/{path}"

    def opened(self, descriptor: int) -> str:
        """A file's path, or such as "socket:[4711]"."""
        return os.readlink(f"/proc/{self.thread}/fd/{descriptor}")

    def state_of(self, descriptor: int) -> OpenFile:
        with open(f"/proc/{self.thread}/fdinfo/{descriptor}", "rb") as info:
            words = info.read().split()
        return OpenFile(int(words[1]), int(words[3], 8), b"lock:" in words)

    def lock(self) -> tuple[int, int, int]:
        """The kind, start and length of the lock that a call of fcntl asks for."""
        kind, _, start, length = struct.unpack("hhqq", self.memory(self.arguments[2], 24))
        return kind, start, length

    def store(self, address: int, data: bytes) -> None:
        with open(f"/proc/{self.thread}/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), data, address)

    def kill(self) -> None:
        """Its whole process. The id of a thread that waits for us cannot have passed to another."""
        os.kill(self.thread, signal.SIGKILL)

    def proceed(self) -> None:
        self._answer(0, 0, _CONTINUE)

    def fail(self, number: int) -> None:
        self._answer(0, -number, 0)

    def give(self, result: int) -> None:
        self._answer(result, 0, 0)

    def give_descriptor(self, ours: int, flags: int) -> None:
        request = struct.pack("QIIII", self._key, _AND_ANSWER, ours, 0, flags)
        try:
            fcntl.ioctl(self._listener.descriptor, _ADD_DESCRIPTOR, bytearray(request))
            self.is_answered = True
        except OSError as error:
            self.fail(error.errno or errno.EMFILE)

    def replace_descriptor(self, theirs: int, ours: int, flags: int) -> None:
        request = struct.pack("QIIII", self._key, _IN_ITS_PLACE, ours, theirs, flags & os.O_CLOEXEC)
        fcntl.ioctl(self._listener.descriptor, _ADD_DESCRIPTOR, bytearray(request))

    def interrupt(self, pid: int, number: int) -> None:
        """Have the thread handle a signal, and wait until it makes this call again."""
        if libc.syscall(NUMBERS["tgkill"], pid, self.thread, number):
            raise ProcessLookupError
        self.fail(_RESTART)
        if not (again := self._listener.next_of(self.thread)):
            raise ProcessLookupError
        if (again.name, again.arguments) != (self.name, self.arguments):  # a handler of the app's own came first
            self._listener.backlog.append(again)
            raise InterruptedError
        self._key, self.is_answered = again._key, False

    def _answer(self, result: int, error: int, flags: int) -> None:
        self.is_answered = True
        with contextlib.suppress(FileNotFoundError):  # it has been killed
            fcntl.ioctl(self._listener.descriptor, _SEND, struct.pack("QqiI", self._key, result, error, flags))


def read_memory(thread: int, address: int, size: int) -> bytes:
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address)
    except OverflowError:
        raise OSError(errno.EFAULT, "no such address") from None
    finally:
        os.close(memory)
