"""Starting a server or a command with every runtime's hook in it."""

import itertools
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from proofkit._evidence.journal import Journal
from proofkit._faults import spills
from proofkit._faults.locate import FoundTarget
from proofkit._faults.records import CodeRoots, HookLost, InjectedFault, InjectedTap, Injection, Launched, faults_folder
from proofkit._faults.runtime import LAUNCH_VARIABLE, HookSetup
from proofkit._faults.runtimes import RUNTIMES
from proofkit._scenario.fault import Fault

if TYPE_CHECKING:
    from proofkit._faults.node.page import PageHook
    from proofkit._processes.loop import Loop


class Launches:
    def __init__(self, journal: Journal, surroundings: CodeRoots, *, monitored: bool, ordered: bool) -> None:
        self._journal, self._monitored, self._ordered = journal, monitored, ordered
        self._surroundings = surroundings
        self._entries: list[tuple[Injection, dict[str, Any]]] = []
        self._numbers = itertools.count(1)
        self._latest: dict[str, Launched] = {}

    def add_fault(self, aim: InjectedFault, fault: Fault, found: FoundTarget, point: str = "") -> None:
        """With a `point`, a Hold announces that to the monitor, and waits only if told to."""
        ledger = aim.ledger(self._journal)
        effect = {"kind": type(fault.effect).__name__.lower(), **attrs.asdict(fault.effect, recurse=False)}
        effect |= {"point": point} if point else {}
        options = {option: getattr(fault, option) for option in ("skip", "at", "when", "caller", "promise")}
        self._add(
            aim,
            found,
            ledger=str(ledger.folder),
            times=ledger.times,
            uncounted=[list(map(attrs.astuple, frames)) for frames in ledger.uncounted],
            detailed=ledger.detailed,
            effect=effect,
            **options,
        )

    def add_tap(self, aim: InjectedTap, found: FoundTarget) -> None:
        self._add(aim, found, values=str(aim.file(self._journal)))

    def prepare(
        self, server: str | None, argv: Sequence[str], env: Mapping[str, str], *, faults: bool
    ) -> tuple[Launched, dict[str, str]]:
        folder = faults_folder(self._journal) / f"launch-{next(self._numbers)}"
        launched = Launched(folder=folder, server=server, label=server or _command_label(argv), faults=faults)
        (shims := folder / "shims").mkdir(parents=True)
        if server is not None:
            if server in self._latest:
                self._latest[server].starting.unlink(missing_ok=True)
            self._latest[server] = launched
            launched.starting.touch()
        hooked = {**env, LAUNCH_VARIABLE: str(folder)}
        for name, runtime in RUNTIMES.items():
            hooked = runtime.prepare(
                HookSetup(folder=folder, shims=shims, config=self._config(launched, name)), argv, hooked
            )
        hooked["PATH"] = f"{shims}{os.pathsep}{hooked.get('PATH', os.defpath)}"
        self._journal.add(launched)
        spills.before_starting(self._journal, argv, env, loses_hook=self._note_losses(launched, argv, hooked))
        return launched, hooked

    def ready(self, server: str, pids: Sequence[int]) -> None:
        launched = self._latest[server]
        launched.starting.unlink(missing_ok=True)
        hooked = {report["pid"] for report in launched.reports() if report["kind"] == "hooked"}
        for pid in set(pids) - hooked:
            import psutil  # slow to load, and seldom needed

            try:
                process = psutil.Process(pid)
                argv, env = process.cmdline(), {**process.environ(), "PWD": process.cwd()}
                if process.status() != psutil.STATUS_ZOMBIE:
                    self._note_losses(launched, argv, env)
            except (psutil.Error, OSError):
                continue

    def page_hook(self, loop: "Loop", *, for_frames: bool) -> "PageHook | None":
        """None unless a JavaScript file is aimed at, or it is wanted for the frames of requests."""
        from proofkit._faults.node.page import PageHook  # only a cell with a page pays for it

        folder = faults_folder(self._journal) / f"launch-{next(self._numbers)}"
        launched = Launched(folder=folder, server=None, label="the page", faults=True, page=True)
        if hook := PageHook.needed(folder, self._config(launched, "node"), loop, for_frames=for_frames):
            self._journal.add(launched)
        return hook

    def any_starting(self) -> bool:
        return any(launched.starting.exists() for launched in list(self._latest.values()))

    def _add(self, aim: Injection, found: FoundTarget, **members: object) -> None:
        file = found.site.file and str(found.site.file)
        entry = {"id": aim.id, "target": aim.target, "name": aim.name, "file": file, "detail": found.site.detail}
        self._entries.append((aim, json.loads(json.dumps(entry | members))))

    def _config(self, launched: Launched, runtime: str) -> dict[str, Any]:
        entries = [
            (aim, entry)
            for aim, entry in self._entries
            if aim.runtime == runtime and launched.faults and aim.reaches(launched.server)
        ]
        return {
            "checkout": str(self._surroundings.checkout),
            "repositories": list(map(str, self._surroundings.repositories)),
            "reports": str(launched.reports_file),
            "starting": str(launched.starting),
            "monitored": self._monitored and (launched.faults or self._ordered) and not launched.page,
            "ordered": self._ordered,
            "fence": spills.hook_config(self._journal, self._surroundings),
            "faults": [entry for aim, entry in entries if isinstance(aim, InjectedFault)],
            "taps": [entry for aim, entry in entries if isinstance(aim, InjectedTap)],
        }

    def _note_losses(self, launched: Launched, argv: Sequence[str], env: Mapping[str, str]) -> bool:
        for loss in (lost := losses(launched, argv, env)):
            self._journal.add(loss)
        return bool(lost)


def losses(launched: Launched, argv: Sequence[str], env: Mapping[str, str]) -> list[HookLost]:
    if any(word.startswith(f"{Path(__file__).parents[1]}/") for word in argv):  # such as a replay agent
        return []
    reasons = {name: runtime.loses_hook(argv, env) for name, runtime in RUNTIMES.items()}
    return [HookLost(folder=launched.folder, runtime=name, reason=why) for name, why in reasons.items() if why]


def _command_label(argv: Sequence[str]) -> str:
    return f"the command {os.path.basename(argv[0])}"
