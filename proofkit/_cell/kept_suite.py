"""A test process that has done its imports, and forks for each of a kept worker's cells.

The worker's cells have one checkout and one scratch, so every path that the process has learnt stays right. Its system
calls go to each cell's monitor in turn.
"""

import functools
import os
import re
import secrets
import shutil
import socket
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from proofkit._builds.manifest import Manifest
from proofkit._cell.job import KEPT
from proofkit._evidence.events import Spared
from proofkit._evidence.journal import Journal
from proofkit._faults.runtime import LAUNCH_VARIABLE
from proofkit._faults.system.processes import STACK_FILE, descriptors_of
from proofkit._processes.channel import Channel
from proofkit._processes.standalone import table
from proofkit._processes.standalone.tree import GRACE
from proofkit._processes.supervised import Supervised

_STATELESS = ("/dev/null", "/dev/random", "/dev/urandom")
_SHARED_MEMORY = re.compile(r"^\S+ .w.s ", re.MULTILINE)


class KeptSuite:
    """Stands for the suite's command in one cell after another."""

    def __init__(self, journal: Path, checkout: Path) -> None:
        self.folder, self.may_fork = journal / KEPT / "suite", True
        self.returncode: int | None = None
        self._scratch, self._checkout, self._journal = journal.parent, checkout, journal
        self._own: set[int] = set()  # the processes that stay, once one of them waits to fork
        self._command: object = None
        self._written: dict[Path, bytes] = {}  # by its imports, outside the cell
        self._resources = ExitStack()

    def start(
        self, argv: Sequence[str], *, env: Mapping[str, str], cwd: Path, stdout: Path, stderr: Path, monitor: str
    ) -> Self:
        is_ready = bool(self._own) and self._supervised.running and self._command == (argv, env, cwd)
        is_ready = is_ready and all(_begins_with(*each) for each in self._written.items())
        if not is_ready:
            self._begin_afresh()
        for name, file in {
            "stdout": stdout,
            "stderr": stderr,
            STACK_FILE: Path(env[LAUNCH_VARIABLE], STACK_FILE),
        }.items():
            (self.folder / name).write_bytes(b"")
            file.unlink(missing_ok=True)
            file.symlink_to(self.folder / name)
        self.returncode = None
        if is_ready:
            shutil.copytree(self.folder / "scratch", self._scratch, symlinks=True, dirs_exist_ok=True)
            self._hand_over(monitor)
            self._orders.send(self._fork)
        else:
            self._start_command(argv, env, cwd, monitor)
        return self

    @property
    def running(self) -> bool:
        return self.returncode is None

    @property
    def cut_short(self) -> str | None:
        return self._supervised.cut_short

    def wait(self, timeout: float | None) -> bool:
        news = self._news.receive(timeout) or {}
        if "ready" in news:
            self._orders.send(self._first_order(news["ready"]))
        self.returncode = news.get("exited", self.returncode)
        return not self.running

    def order_end(self, grace: float = 0) -> None:
        """A fork that hangs or leaves a process behind takes its origin with it, so that the supervisor ends them."""
        if self.running or not self._own or set(self._supervised.pids()) != self._own:
            self._own = set()
            self._supervised.order_end(grace)

    def stop(self, grace: float = GRACE) -> None:
        self.order_end(grace)
        if not self._own:
            self._supervised.stop(grace)
            self.returncode = self._supervised.returncode if self.running else self.returncode

    def kill(self) -> None:
        self.stop(0)

    def _begin_afresh(self) -> None:
        self._resources.close()
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        self._own, self._orders, self._news = set(), Channel(self.folder / "orders"), Channel(self.folder / "news")
        for channel in (self._orders, self._news):
            self._resources.callback(channel.close)

    def _start_command(self, argv: Sequence[str], env: Mapping[str, str], cwd: Path, monitor: str) -> None:
        self._command, self._files_before = (argv, env, cwd), self._files() if self.may_fork else {}
        door = self._resources.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        door.bind(address := f"\0proofkit-{secrets.token_hex(16)}")
        door.listen()
        # On a thread, since the program does not start until the monitor has answered its first call.
        threading.Thread(target=self._take_listener, args=[door, monitor], daemon=True).start()
        self._supervised = Supervised.start(
            argv,
            env=env,
            cwd=cwd,
            stdout=self.folder / "stdout",
            stderr=self.folder / "stderr",
            monitor=address,
            on_exit=lambda ended: self._news.send({"exited": ended.returncode}),
        )
        self._resources.enter_context(self._supervised)

    def _take_listener(self, door: socket.socket, monitor: str) -> None:
        with door.accept()[0] as connection:
            self._error, self._listeners, _, _ = socket.recv_fds(connection, 16, 1)
        for listener in self._listeners:
            self._resources.callback(os.close, listener)
        self._hand_over(monitor)

    def _hand_over(self, monitor: str) -> None:
        """As a program that has just been filtered would."""
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as door:
            door.connect(monitor)
            socket.send_fds(door, [self._error], self._listeners)

    def _first_order(self, pid: int) -> dict[str, object]:
        """To fork, unless forks would share anything. Then the process runs the tests itself, as later ones will."""
        opened = {int(each): os.readlink(f"/proc/{pid}/fd/{each}") for each in descriptors_of(pid)}
        shared = {
            descriptor: path
            for descriptor, path in opened.items()
            if not (path in _STATELESS or path.startswith(f"{self.folder}/"))
        }
        # pytest captures output in files that are nameless and empty, and a fork can make them so again.
        empty = [each for each, path in shared.items() if path.endswith(" (deleted)") and _is_empty(pid, each)]
        processes = set(self._supervised.pids())
        self.may_fork = (
            len(empty) == len(shared)
            and Path(os.readlink(f"/proc/{pid}/cwd")).is_relative_to(self._checkout.resolve())
            and len(os.listdir(f"/proc/{pid}/task")) == 1
            and not _SHARED_MEMORY.search(Path(f"/proc/{pid}/maps").read_text(errors="replace"))
            and processes == _lineage(pid, processes)
            and self._files() == self._files_before
            and self._save_scratch()
        )
        outside = (Path(each.name) for each in Journal(self._journal, 0).read(Spared) if each.kind == "file")
        self._written = {file: file.read_bytes() for file in outside if file.is_file()}
        self._own, self._fork = processes if self.may_fork else set(), {"fork": self.may_fork, "empty": empty}
        return self._fork

    def _files(self) -> dict[str, object]:
        """Those of the checkout, which is put back between cells."""
        manifest = Manifest.of(self._checkout)
        watched = filter(manifest.watches, manifest.entries)
        return {path: None if path in manifest.children else manifest.entries[path] for path in watched}

    def _save_scratch(self) -> bool:
        """Imports often make a temporary folder."""
        ignore = shutil.ignore_patterns(self._journal.name)
        try:
            shutil.copytree(self._scratch, self.folder / "scratch", symlinks=True, ignore=ignore)
        except OSError:  # such as a socket's file
            return False
        return True


_kept = functools.cache(KeptSuite)


def kept_suite(journal: Journal, checkout: Path) -> KeptSuite:
    return _kept(journal.folder, checkout)


def _begins_with(file: Path, content: bytes) -> bool:
    """A log may grow. Any other change is one that a new start would have undone."""
    return file.is_file() and file.read_bytes().startswith(content)


def _is_empty(pid: int, descriptor: int) -> bool:
    return not os.stat(f"/proc/{pid}/fd/{descriptor}").st_size


def _lineage(pid: int, among: set[int]) -> set[int]:
    """The process, and the wrappers that wait for it."""
    process = table.one(pid) if pid in among else None
    return {pid, *_lineage(process.parent, among)} if process else set()
