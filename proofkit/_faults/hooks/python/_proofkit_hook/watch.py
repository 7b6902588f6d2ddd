"""Seeing every file that runs, whichever loader ran it, and every Python that is started."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

    from .reports import Reports

LIBRARIES = ("/site-packages/", "/dist-packages/")
STANDARD_LIBRARY = os.path.join(os.path.realpath(os.path.dirname(os.__file__)), "")

_CARRIERS = ("PYTHONPATH", "PROOFKIT_LAUNCH", "PATH")


class Watcher:
    def __init__(self, config: dict[str, Any], reports: Reports) -> None:
        self.on_run: Callable[[CodeType, str], None] | None = None
        self._reports = reports
        self._checkout = os.path.join(config["checkout"], "")
        roots = {self._checkout, *(os.path.join(root, "") for root in config["repositories"])}
        self._roots = sorted(roots, key=len, reverse=True)
        self._real: dict[str, str] = {}

    def listener(self) -> Callable[[str, tuple[Any, ...]], None]:
        handlers: dict[str, Callable[..., None]] = {
            "exec": self._executed,
            "import": self._imported,
            "subprocess.Popen": lambda _program, argv, _folder, env: self._started(argv, env),
            "os.exec": lambda _program, argv, env: self._started(argv, env),
        }

        # Python calls this for every audited operation, id() among them, so it does as little as it can.
        def listen(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                try:
                    handlers[event](*arguments)
                except Exception as error:
                    self._reports.error(None, f"proofkit's Python hook failed to watch {event}: {error!r}")

        return listen

    def real(self, path: str) -> str:
        """os.path.realpath, at one system call a file."""
        if not path.startswith("/"):
            try:
                return os.path.realpath(path)
            except OSError:  # the working directory is gone
                return path
        if path not in self._real:
            folder, _, name = path.rpartition("/")
            plain = folder and name not in ("", ".", "..") and not os.path.islink(path)
            self._real[path] = f"{self.real(folder).rstrip('/')}/{name}" if plain else os.path.realpath(path)
        return self._real[path]

    def is_own(self, file: str) -> bool:
        return self._root(file) == self._checkout

    def _root(self, file: str) -> str | None:
        for root in self._roots:
            if file.startswith(root):
                return root
        return None

    def _executed(self, code: CodeType) -> None:
        file = getattr(code, "co_filename", "<unknown>")
        if not file.startswith("<"):
            file = self.real(file)
            self._loaded(file)
        if self.on_run:
            self.on_run(code, file)

    def _imported(self, _module: str, extension: str | None, *_: object) -> None:
        if extension:
            self._loaded(self.real(extension))

    def _loaded(self, file: str) -> None:
        root = self._root(file)
        if root == self._checkout:
            return
        for marker in LIBRARIES:
            before, found, after = file.rpartition(marker)
            if found and len(before) + 1 >= len(root or ""):
                if self._reports.is_news("installed", before, after.partition("/")[0]):
                    self._reports.add("installed", folder=before + found, file=after)
                return
        if root and not file.startswith(STANDARD_LIBRARY) and self._reports.is_news("loaded", file):
            self._reports.add("loaded", file=file)

    def _started(self, argv: Any, env: Any) -> None:
        try:
            words = [os.fsdecode(word) for word in argv[:4]]
            given = {
                os.fsdecode(name): os.fsdecode(value) for name, value in (os.environ if env is None else env).items()
            }
        except (TypeError, AttributeError):  # the app's mistake, which Python is about to report
            return
        if words and os.path.basename(words[0]).startswith("python"):
            carried = {name: given[name] for name in _CARRIERS if name in given}
            options = [word for word in words if word.startswith("-")]
            if self._reports.is_news("started", words[0], *options, *carried.values()):
                self._reports.add("started", argv=words, env=carried)
