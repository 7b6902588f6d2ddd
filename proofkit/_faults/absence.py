"""Why a fault or a tap may not have been where it was aimed. It is never absent in silence."""

from collections.abc import Iterable

from proofkit._evidence.journal import Journal
from proofkit._faults.launches import losses
from proofkit._faults.records import HookLost, Injection, Launched, LinkOpened, LinkUsed
from proofkit._faults.runtimes import RUNTIMES
from proofkit._faults.suggest import similar_functions
from proofkit._scenario import require
from proofkit._words import listed

_HOW_IT_TRAVELS = (
    "The hook travels in PYTHONPATH (Python 3.9 and later, without -I, -E or -S) or NODE_OPTIONS (Node 20 and later) "
    "and in PROOFKIT_LAUNCH: have the command pass these on, or use a Link fault, which needs no hook."
)


class HookReports:
    """What the launches that a function's fault or tap could reach have said of it."""

    def __init__(self, journal: Journal, aim: Injection) -> None:
        self._aim = aim
        self._all = list(journal.read(Launched))
        self._eligible = {each.folder: each for each in self._all if each.faults and aim.reaches(each.server)}
        self._losses = [loss for loss in journal.read(HookLost) if loss.folder in self._eligible]
        self._reports = []
        for launched in self._eligible.values():
            for report in launched.reports():
                if report["kind"] == "started":
                    self._losses += losses(launched, report["argv"], report["env"])
                elif report["kind"] == "lost":
                    self._losses.append(
                        HookLost(folder=launched.folder, runtime=report["runtime"], reason=report["reason"])
                    )
                elif report["runtime"] == aim.runtime and report.get("id", aim.id) == aim.id:
                    self._reports.append(report)

    def hook_missing(self, *, called: bool) -> str | None:
        if not self._eligible:
            return self._nothing_started()
        if reasons := self._said("unpatched", "reason"):
            return reasons[0]
        if called:
            return None
        if lost := self.lost():
            return lost
        if not self._said("hooked", "version"):
            labels = _distinct(launched.label for launched in self._eligible.values())
            title = RUNTIMES[self._aim.runtime or ""].title
            return f"no {title} process of {labels} had proofkit's hook. {_HOW_IT_TRAVELS}"
        return None

    def lost(self) -> str | None:
        """Why some process that the aim could have reached had no hook."""
        own = (loss for loss in self._losses if loss.runtime == self._aim.runtime)
        return next((f"in {self._eligible[loss.folder].label}: {loss.reason}" for loss in own), None)

    def hint(self) -> str:
        """Why a target that had its hook was never called."""
        aim, hints = self._aim, self._said("hint", "message")[:3]
        if self._said("patched", "target"):
            loaded = "" if aim.place == "node" else f"loaded {aim.place}, but "  # Node's globals are in no module
            return " ".join(hints) or f"The app {loaded}did not call {aim.name}."
        for report in reversed(self._reports):
            if report["kind"] == "undefined":
                advice = similar_functions(aim.name, report["names"]) or "Name a function where it is defined."
                return f"There is no function {aim.name} in {report['file']}. {advice}"
        labels = _distinct(launched.label for launched in self._eligible.values())
        return " ".join(filter(None, [f"No process of {labels} loaded {aim.place}.", *hints, aim.doubt]))

    def _nothing_started(self) -> str:
        if self._aim.server is None:
            return "the scenario started no server, and no command with faults=True, so nothing could have the hook."
        servers = [launched.server for launched in self._all if launched.server]
        return f"the scenario never started a server named {self._aim.server!r}.{_instead(self._aim.server, servers)}"

    def _said(self, kind: str, member: str) -> list[str]:
        return list(dict.fromkeys(report[member] for report in self._reports if report["kind"] == kind))


def link_hint(journal: Journal, aim: Injection) -> str:
    """Why a link's fault counted nothing."""
    made = [link.name for link in journal.read(LinkOpened)]
    if aim.place not in made:
        remedy = f" Call run.link({aim.place!r}, …) and give the app its url."
        return f"The scenario never made a link named {aim.place!r}.{_instead(aim.place, made)}{remedy}"
    if requests := [use.request for use in journal.read(LinkUsed) if use.name == aim.place]:
        return f"The link carried {_distinct(requests)}. {aim.doubt}".strip()
    return "Nothing went through the link: give the app the link's url, not the server's."


def _instead(wanted: str, names: list[str]) -> str:
    return require.near_matches(wanted, names) or (f" It has {_distinct(names)}." if names else "")


def _distinct(names: Iterable[str]) -> str:
    return listed(list(dict.fromkeys(names)), 9)
