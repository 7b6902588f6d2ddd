"""Seeing every file that runs, whichever loader ran it, and every Python that is started."""

from __future__ import annotations

import os

from .spills import Spills
from .system import LIBRARIES, STANDARD_LIBRARY, real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

    from .reports import Reports

_HOOK = __file__.rsplit("/", 2)[0]
_CARRIERS = ("PYTHONPATH", "PROOFKIT_LAUNCH", "PATH")


class Watcher:
    def __init__(self, config: dict[str, Any], reports: Reports) -> None:
        self.on_run: Callable[[CodeType, str], None] | None = None
        self._reports = reports
        self._spills = Spills(config, reports) if config.get("fence") else None
        self._checkout = os.path.join(config["checkout"], "")
        roots = {self._checkout, *(os.path.join(root, "") for root in config["repositories"])}
        self._roots = sorted(roots, key=len, reverse=True)

    def listener(self) -> Callable[[str, tuple[Any, ...]], None]:
        handlers: dict[str, Callable[..., None]] = {
            "exec": self._executed,
            "import": self._imported,
            "subprocess.Popen": lambda program, argv, _folder, env: self._started(program, argv, env),
            "os.exec": self._replaced,
            **(self._spills.handlers() if self._spills else {}),
        }

        # Python calls this for every audited operation, id() among them, so it does as little as it can.
        def listen(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                try:
                    handlers[event](*arguments)
                except RecursionError:  # the app is at its limit, and hears of it by itself
                    pass
                except Exception as error:
                    self._reports.error(None, f"proofkit's Python hook failed to watch {event}: {error!r}")

        return listen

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
            file = real(file)
            self._loaded(file)
        if self.on_run:
            self.on_run(code, file)

    def _imported(self, module: str, extension: str | None, *_: object) -> None:
        if extension:
            self._loaded(real(extension))
            if self._spills:
                self._spills.imported(module, extension)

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

    def _replaced(self, program: object, argv: Any, env: Any) -> None:
        """A launcher such as opentelemetry-instrument puts its own sitecustomize first. Ours runs that one in turn."""
        env = os.environ if env is None else env
        path = env.get("PYTHONPATH") if isinstance(env, (dict, type(os.environ))) else None
        if isinstance(path, str) and _HOOK in (entries := path.split(":"))[1:]:
            env["PYTHONPATH"] = ":".join([_HOOK, *(entry for entry in entries if entry != _HOOK)])
        self._started(program, argv, env)

    def _started(self, program: object, argv: Any, env: Any) -> None:
        if self._spills:
            self._spills.started(program)
        try:
            words = [os.fsdecode(word) for word in argv[:4]]
            given = {
                os.fsdecode(name): os.fsdecode(value) for name, value in (os.environ if env is None else env).items()
            }
        except (TypeError, AttributeError):  # the app's mistake, which Python is about to report
            return
        if words and words[0].rpartition("/")[2].startswith("python"):
            carried = {name: given[name] for name in _CARRIERS if name in given}
            options = [word for word in words if word.startswith("-")]
            if self._reports.is_news("started", words[0], *options, *carried.values()):
                self._reports.add("started", argv=words, env=carried)
