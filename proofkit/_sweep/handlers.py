"""The functions around whose calls the change handles errors differently, which is how it says that they can fail.

Names are matched without types, so some of these are never called from the handler at all. A traced run tells:
`GuardedCall.covers` keeps the calls that were made from its `lines`. That holds inside a dependency too, since the
hooks give every call its `library_frames`, which lie between the target and the first of the app's `frames`.
"""

import builtins
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from attrs import evolve, frozen

from proofkit._evidence.events import Call
from proofkit._evidence.plan import OTHER_SIDE, SIDES, Side
from proofkit._faults.outline import CallSite
from proofkit._sweep.callees import Callees, NamedError, Site
from proofkit._sweep.change import Change, ChangedFile

_MOST_IN_DEPENDENCIES = 40  # targets, each of which takes a look-up


@frozen(kw_only=True)
class GuardedCall:
    """A target has one of these for each way in which its errors are handled."""

    target: str  # as a Fault takes it, on this side
    name: str  # by which it is called
    errors: tuple[str | None, ...]  # that either side catches, as Raise takes them; None for any. Never empty
    newly_handled: tuple[
        str | None, ...
    ]  # those that only one side catches. For the rest, only a handler's body differs
    lines: frozenset[tuple[str, int]]  # this side's files and lines that make the call, as frames name them
    is_effect: bool = False  # Effect's runtime runs it, so the line that built it need not be on the stack

    def covers(self, call: Call) -> bool:
        frames = (*call.library_frames, *call.frames)
        return self.is_effect or any((frame.file, frame.line) in self.lines for frame in frames)


@frozen
class _Handling:
    """How the calls of one name, from one function, are handled."""

    own: Sequence[Site]  # on the side that is asked about
    others: Sequence[Site]

    @property
    def differs(self) -> bool:
        own, others = (Counter(site.call.handlers for site in sites) for sites in (self.own, self.others))
        return own != others and any([*own, *others])


def guarded_calls(change: Change, side: Side) -> list[GuardedCall]:
    """On both sides, whichever has the handler: a call that has lost its `try` is among head's."""
    differing = [each for each in _handlings(change, side) if each.own and each.differs]
    if not differing:
        return []
    callees = Callees(change.sources[side], change.outlines)
    callees.prepare((site, _errors([site, *each.others[:1]])) for each in differing for site in each.own)
    lines: dict[GuardedCall, set[tuple[str, int]]] = defaultdict(set)
    in_dependencies: set[str] = set()
    for handling in sorted(differing, key=lambda each: not each.others):  # a call that both sides make comes first
        if handling.own[0].file.package and len(in_dependencies) >= _MOST_IN_DEPENDENCIES:
            continue
        for site, guarded in _guarded(handling, callees):
            in_dependencies |= {guarded.target} if site.file.package else set()
            lines[guarded] |= {(site.file.name, line) for line in range(site.call.first_line, site.call.last_line + 1)}
    return [evolve(guarded, lines=frozenset(its)) for guarded, its in lines.items()]


def _guarded(handling: _Handling, callees: Callees) -> Iterator[tuple[Site, GuardedCall]]:
    own, others = ({frozenset(_errors([site])) for site in sites} for sites in (handling.own, handling.others))
    theirs = _errors(handling.others)
    is_effect = any(each.of_effect for site in (*handling.own, *handling.others) for each in site.call.handlers)
    for site in handling.own:
        caught = list(dict.fromkeys([*_errors([site]), *theirs]))
        newly_caught = [error for error in caught if _answers(error, own) != _answers(error, others)]
        for callee in callees.of(site, caught):
            # A handler of every typed failure does not see a plain Raise, which is a defect.
            typed = [NamedError(name) for name in callee.failures if is_effect and None in caught]
            errors, new = [*caught, *typed], [*newly_caught, *(typed if None in newly_caught else ())]
            spelt = {error: callees.spelling(error, callee, site) if error else None for error in errors}
            names = {error: name for error, name in spelt.items() if name or not error}
            usable = [names[error] for error in (*new, *errors) if error in names] if errors else [None]
            guarded = GuardedCall(
                target=callee.target,
                name=site.call.name,
                errors=tuple(dict.fromkeys(usable)),
                newly_handled=tuple(dict.fromkeys(names[error] for error in new if error in names)),
                lines=frozenset(),
                is_effect=is_effect,
            )
            if usable:
                yield site, guarded


def _handlings(change: Change, side: Side) -> Iterator[_Handling]:
    """A call that has left its function is compared with the calls of that name that have arrived elsewhere."""
    moved: dict[tuple[str, str, str], dict[Side, list[Site]]] = defaultdict(lambda: {"base": [], "head": []})
    staying = []
    for file in filter(change.is_read, change.changed):
        for (_, name), sites in _sites(change, file).items():
            if all(sites.values()):
                staying.append(sites)
                continue
            for each, its in sites.items():
                for site in its:
                    moved[file.package, site.file.runtime.name, name][each].append(site)
    for sites in (*staying, *moved.values()):
        yield _Handling(sites[side], sites[OTHER_SIDE[side]])


def _sites(change: Change, file: ChangedFile) -> dict[tuple[str, str], dict[Side, list[Site]]]:
    """By the function that they are in, and the name that they call."""
    found: dict[tuple[str, str], dict[Side, list[Site]]] = defaultdict(lambda: {side: [] for side in SIDES})
    for side, version in file.versions.items():
        calls: Sequence[CallSite] = outline.calls if (outline := change.outlines.of(version)) else ()
        for call in calls:
            found[call.within, call.name][side].append(Site(version, call))
    return found


def _errors(sites: Sequence[Site]) -> list[NamedError | None]:
    named = ((site, error) for site in sites for handler in site.call.handlers for error in handler.errors)
    return list(dict.fromkeys(NamedError.at(site, error) if error else None for site, error in named))


def _answers(error: NamedError | None, calls: set[frozenset[NamedError | None]]) -> set[bool]:
    """Whether the error is caught, for each of the calls. Where there is no call, nothing catches it."""
    return {any(_catches(each, error) for each in caught) for caught in calls} or {False}


def _catches(caught: NamedError | None, error: NamedError | None) -> bool:
    if caught is None or error is None:
        return caught is None
    kind, wider = (getattr(builtins, each.name, None) for each in (error, caught))
    return caught == error or (isinstance(kind, type) and isinstance(wider, type) and issubclass(kind, wider))
