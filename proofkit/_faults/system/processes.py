"""The processes under a monitor: which of them are the app, and from which lines their calls come."""

import contextlib
import filecmp
import functools
import os
import re

from attrs import Factory, define

from proofkit._evidence.events import Frame
from proofkit._faults.records import CodeRoots, Launched
from proofkit._faults.system.kernel import SystemCall
from proofkit._processes.standalone import table
from proofkit._processes.standalone.seccomp import STACK_DESCRIPTOR

Frames = tuple[Frame, ...]

STACK_FILE = "python-stack"
_STACK_SIGNAL = 62  # as in the hook
_LARGEST_STACK_FILE = 2**22  # bytes
_MOST_FRAMES, _MOST_IN_LIBRARIES, _MOST_ORIGINS = 8, 16, 1000
_INTERPRETER = re.compile(r"(python|pypy|node|nodejs)[\d.]*t?")
# These are the app's peers and tools, even when they are given one of its files.
_NEVER_THE_APP = re.compile(
    r"postgres|pg_\w+|psql|initdb|(redis|valkey)-\w+|mysqld?|mariadbd?|mongod|memcached|etcd|nginx|chrom\S+"
    r"|headless_shell|firefox\S*|esbuild|git|go|cargo|rustc|cc|gcc|make|uv|env"
)
_INSTALLED = re.compile(r"/(node_modules|site-packages|\.\w+|_servers|_commands)/")
_STATUS = re.compile(r"\n(Tgid|PPid|SigBlk|SigCgt):\s*(\w+)")
_DUMPED_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_LIBRARY = re.compile(r".*/(?:site|dist)-packages/(?!proofkit/)(.*)")
_STANDARD_LIBRARY = re.compile(r"<|.*/lib(64)?/(python|pypy)[\d.]+t?/")
_PYTHONS_OWN = re.compile(r"<frozen (importlib|zipimport|linecache|site)|.*/(linecache|importlib/metadata/\w+)\.py$")


@define
class Family:
    """The processes of one server or command. A failure in one of them can cut another's work short."""

    launched: Launched
    pids: set[int] = Factory(set)
    written_elsewhere: dict[str, bool] = Factory(dict)  # by file outside the cell, whether it has been emptied

    def writes_elsewhere(self, *, at_all: bool) -> str | None:
        """A file outside the cell that is open now, and has been emptied: a failure could leave that half written."""
        files = {path for path, is_emptied in list(self.written_elsewhere.items()) if at_all or is_emptied}
        for pid in list(self.pids) if files else ():
            if not (descriptors := descriptors_of(pid)):
                self.pids.discard(pid)
            for descriptor in descriptors:
                with contextlib.suppress(OSError):
                    if (path := os.readlink(f"/proc/{pid}/fd/{descriptor}")) in files:
                        return path
        return None


@define(slots=False)
class Process:
    pid: int
    start: str  # tells it from a later process with the same pid
    family: Family
    roots: CodeRoots
    origins: dict[str, Frames] = Factory(dict)  # as its hook announced them, by path, descriptor or port
    may_be_woken: bool = False  # by a timer, or by a peer whose traffic we do not see
    refusal: int = 0  # the error that it gets, if it is a child that may not start
    is_starting: bool = False  # another program
    has_started: bool = False  # a program; until then it is a fork of its parent

    @property
    def launched(self) -> Launched:
        return self.family.launched

    @property
    def is_alive(self) -> bool:
        return bool((found := table.one(self.pid)) and found.start == self.start and not found.dead)

    @functools.cached_property
    def program(self) -> str:
        return os.readlink(f"/proc/{self.pid}/exe")

    @functools.cached_property
    def has_hook(self) -> bool:
        return bool(_INTERPRETER.fullmatch(os.path.basename(self.program)))

    @functools.cached_property
    def is_app(self) -> bool:
        is_inside = self.program.startswith((f"{self.roots.checkout}/", f"{self.roots.scratch}/"))
        if _NEVER_THE_APP.fullmatch(os.path.basename(self.program)):  # unless it is that very program which is swept
            name = self.program.removeprefix(str(self.roots.checkout))
            return is_inside and (not _INSTALLED.search(name) or self._is_upgraded(name))
        if self.has_hook or is_inside:
            return True
        with open(f"/proc/{self.pid}/cmdline", "rb") as command:
            words = map(os.fsdecode, command.read().split(b"\0")[1:])
        paths = (os.path.realpath(os.path.join(f"/proc/{self.pid}/cwd", word)) for word in words)
        return any(path.startswith(f"{self.roots.checkout}/") and os.path.isfile(path) for path in paths)

    def _is_upgraded(self, name: str) -> bool:
        """Whether the scenario itself started it, and another build has another version of it."""
        others = (file for build in self.roots.repositories[1:] if os.path.isfile(file := f"{build}{name}"))
        is_first = int(status_of(self.pid)["PPid"]) not in self.family.pids
        return is_first and any(not filecmp.cmp(self.program, file, shallow=False) for file in others)

    def look_again(self) -> None:
        """At its first call as another program."""
        for name in ("program", "has_hook", "is_app"):
            vars(self).pop(name, None)
        self.is_starting = False

    def note_origin(self, key: str, frames: Frames) -> None:
        self.origins.pop(key, None)
        self.origins[key] = frames
        if len(self.origins) > _MOST_ORIGINS:
            del self.origins[next(iter(self.origins))]

    def frames(self, call: SystemCall, key: str) -> Frames | None:
        """Empty if no hook can say. None for a call that Python or pytest makes for itself, as in an import."""
        if not self._prints_stacks(call):
            return self.origins.get(key, ())
        with open(self.launched.folder / STACK_FILE, "r+", encoding="ascii") as file:
            if file.seek(0, os.SEEK_END) > _LARGEST_STACK_FILE:  # not each time, since ext4 then writes it out
                file.truncate(file.seek(0))
            call.interrupt(self.pid, _STACK_SIGNAL)
            return python_frames(file.read(), str(self.roots.checkout), os.readlink(f"/proc/{call.thread}/cwd"))

    def _prints_stacks(self, call: SystemCall) -> bool:
        try:
            if not call.opened(STACK_DESCRIPTOR).endswith(STACK_FILE):
                return False
        except FileNotFoundError:
            return False
        masks = status_of(call.thread)
        return bool((int(masks["SigCgt"], 16) & ~int(masks["SigBlk"], 16)) >> (_STACK_SIGNAL - 1) & 1)


def descriptors_of(pid: int) -> list[str]:
    try:
        return os.listdir(f"/proc/{pid}/fd")
    except OSError:
        return []


def status_of(thread: int) -> dict[str, str]:
    with open(f"/proc/{thread}/status", errors="replace") as status:
        return dict(_STATUS.findall(status.read()))


def python_frames(dump: str, checkout: str, cwd: str) -> Frames | None:
    """From what faulthandler printed: the frames of libraries, as far as the app's own, and then those."""
    own: list[Frame] = []
    libraries: list[Frame] = []
    for path, line, function in _DUMPED_FRAME.findall(dump):
        path, function = (text.encode().decode("unicode_escape", "replace") for text in (path, function))
        if not (own or libraries) and _PYTHONS_OWN.match(path):
            return None
        if library := _LIBRARY.fullmatch(path):
            libraries += [] if own else [Frame(function, library[1], int(line), in_library=True)]
        elif not _STANDARD_LIBRARY.match(path) and (file := _real(cwd, path)).startswith(f"{checkout}/"):
            own += [Frame(function, file.removeprefix(f"{checkout}/"), int(line))] * ("/.venv/bin/" not in file)
    if not own and libraries and libraries[0].file.startswith("_pytest/"):
        return None
    return (*libraries[:_MOST_IN_LIBRARIES], *own[:_MOST_FRAMES])


@functools.lru_cache(maxsize=4096)
def _real(cwd: str, path: str) -> str:
    return os.path.realpath(os.path.join(cwd, path))
