"""Which calls on head might be the one on which base met its defect.

This only rules calls out: a call is not a candidate if it is more like another of base's calls. Whether head withstands
the defect on those that are left is found by trying it, in same_defect.py.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from attrs import frozen

from proofkit._evidence.events import WAIT, Call
from proofkit._judge.likeness import CallSite, likeness, site_of, values_of

_MOST_ADDED = 3  # calls at one site; with more it is a loop, of whose turns the first and the last are tried


@frozen
class Candidate:
    call: Call  # in head's control
    site: CallSite
    turn: int  # among the calls of its site, from 0
    other_stage: bool  # than base's call: start-up, a command or the scenario
    other_values: bool  # it asks for something else

    @property
    def plausible(self) -> bool:
        return not (self.other_stage or self.other_values)


class Matcher:
    """One fault's calls in one arming. A `control` has the calls that a side makes when nothing goes wrong."""

    def __init__(
        self,
        base_trial: Sequence[Call],
        base_control: Sequence[Call],
        head_trial: Sequence[Call],
        head_control: Sequence[Call],
    ) -> None:
        # A value that only one side has, such as a random id, cannot pair two calls.
        self._shared = values_of(*base_trial, *base_control) & values_of(*head_trial, *head_control)
        self.is_blind = len({call.key for call in (*base_trial, *base_control, *head_trial, *head_control)}) > 1
        if self.is_blind:  # the cells come from several runs, each of which has digests of its own
            self._shared = frozenset()
        self._base_trial, self._base_control, self._head_trial = base_trial, base_control, head_trial
        self._base_tried, self._head_tried = self._by_site(base_trial), self._by_site(head_trial)
        first = next(call for call in base_trial if call.fired)
        # A control may never reach the call: a second fault's target can be called only after the first has fired.
        reached = any(call.frames == first.frames for call in base_control)
        self.base = self._by_site(base_control if reached else base_trial)
        self.base.setdefault(self.site(first), [first])
        self.head = self._by_site(head_control if reached and head_control else head_trial)
        for call in [call for call in head_trial if call.fired][:1]:
            self.head.setdefault(self.site(call), [call])

    def site(self, call: Call) -> CallSite:
        return site_of(call, self._shared)

    def turn(self, call: Call, log: Sequence[Call]) -> int:
        return sum(each.number < call.number and self.site(each) == self.site(call) for each in log)

    def firings(self) -> Iterator[tuple[int, Call]]:
        """Base's first firing at each site, and how many came before it. Its own retries follow from those."""
        sites = set(self.base)
        for earlier, call in enumerate(call for call in self._base_trial if call.fired):
            if self.site(call) in sites:
                sites.remove(self.site(call))
                yield earlier, call

    def candidates(self, firing: Call, *, any_values: bool, renames: bool = False) -> list[Candidate]:
        """The likeliest first. With `renames`, a call that none is most like may be any of head's new ones."""
        own = self.site(firing)
        like = list(self._sites_like(own)) or (self._new_sites() if renames and not firing.values else [])
        sites = sorted(like, key=lambda site: likeness(site, own), reverse=True)
        found = [
            Candidate(call, site, turn, call.phase != firing.phase, not any_values and self._differ(firing, call))
            for site in sites
            for turn in self._turns(firing, site)
            for call in [self.head[site][turn]]
        ]
        return sorted(found, key=lambda candidate: not candidate.plausible)

    def may_have_gone(self, firing: Call) -> bool:
        """Whether head has fewer of some calls that look alike, so that those left may all be the others."""
        own = self.site(firing)
        if (own,) in self._rivals.values():
            return False
        alike = {site for rivals in self._rivals.values() if own in rivals for site in rivals}
        before = [len(self.base[site]) for site in alike]
        after = [len(self.head[site]) for site, rivals in self._rivals.items() if alike.intersection(rivals)]
        return len(after) < len(before) and sum(after) < sum(before)

    def needs_values(self, firing: Call) -> bool:
        """Whether only digests that cannot be compared would tell this call from others at its place."""
        asked = {values_of(call) for call in self._base_control if call.frames == firing.frames}
        return self.is_blind and len(asked) > 1

    def asks_alike(self, firing: Call, call: Call) -> bool:
        """Whether an argument shows that `call` asks for what base's did."""
        runs = [call, *(each for each in self._head_trial if (each.frames, each.nth) == (call.frames, call.nth))]
        return any(
            set(ours.split()) <= set(theirs.split()) for ours in values_of(firing) for theirs in values_of(*runs)
        )

    def is_known_to_base(self, call: Call) -> bool:
        return any(site.values == self.site(call).values for site in self.base)

    def _by_site(self, calls: Iterable[Call]) -> dict[CallSite, list[Call]]:
        sites = defaultdict(list)
        for call in calls:
            sites[self.site(call)].append(call)
        return dict(sites)

    @cached_property
    def _rivals(self) -> dict[CallSite, tuple[CallSite, ...]]:
        """For each of head's sites, those of base that it is most like."""
        rivals = {}
        for site in self.head:
            best = max(likeness(site, other) for other in self.base)
            rivals[site] = tuple(other for other in self.base if likeness(site, other) == best)
        return rivals

    def _sites_like(self, own: CallSite) -> Iterator[CallSite]:
        by_rivals = defaultdict(list)
        for site, rivals in self._rivals.items():
            by_rivals[rivals].append(site)
        for rivals, sites in by_rivals.items():
            if own in rivals:
                yield from [sites[rivals.index(own)]] if self._line_up(rivals, sites) else sites

    def _new_sites(self) -> list[CallSite]:
        known = {(site.server, site.functions) for site in self.base}
        return [site for site in self.head if (site.server, site.functions) not in known]

    def _line_up(self, on_base: Sequence[CallSite], on_head: Sequence[CallSite]) -> bool:
        """Whether order can pair sites that look alike. It cannot if one has moved to another step or thread."""
        return len(on_base) == len(on_head) and all(
            self.base[ours][0].action == self.head[theirs][0].action
            and (ours.functions & theirs.functions or ours.functions == theirs.functions)
            for ours, theirs in zip(on_base, on_head, strict=True)
        )

    def _turns(self, firing: Call, site: CallSite) -> list[int]:
        """Which of head's calls at `site` might be the one on which base fired."""
        on_base, calls = self.base[self.site(firing)], self.head[site]
        own_turn = self.turn(firing, self._base_trial)
        if own_turn < len(calls) == len(on_base) and self._keeps_its_turn(firing, own_turn, site):
            return [own_turn]
        turns = self._turns_by_step(firing, on_base, calls)
        # Where head has added no call, another step may only mean that the same call ran sooner or later.
        may_be_the_same = own_turn < len(calls) <= len(on_base) and own_turn not in turns
        return [*turns, own_turn] if may_be_the_same else turns

    def _turns_by_step(self, firing: Call, on_base: list[Call], calls: list[Call]) -> list[int]:
        """Base's turn in its step, and the later ones to which added calls may have pushed it."""
        before = self._base_trial
        turns = [turn for turn, call in enumerate(calls) if call.action == firing.action]
        if turns and firing.action not in ("", WAIT):
            on_base, before = ([call for call in log if call.action == firing.action] for log in (on_base, before))
        else:
            turns = list(range(len(calls)))
        first, added = min(self.turn(firing, before), len(turns) - 1), len(turns) - max(len(on_base), 1)
        is_background = any(call.action == WAIT for call in (*on_base, *(calls[turn] for turn in turns)))
        pushed = 0 if is_background else max(added, 0)
        return turns[first : first + 1 + pushed : 1 if pushed <= _MOST_ADDED else pushed]

    def _keeps_its_turn(self, firing: Call, turn: int, site: CallSite) -> bool:
        """Work that a step only sets off runs in that step or after it, by chance. That adds no call."""
        own = self.site(firing)
        on_base, on_base_tried = self.base[own], self._base_tried[own]
        calls, tried = self.head[site], self._head_tried.get(site, [])
        if _in_other_steps(on_base[:1], on_base_tried) or _in_other_steps(calls[:1], tried):
            return True  # two runs of one side disagree, so the steps say nothing
        if _in_other_steps(on_base, calls):
            return False
        return firing.action in (call.action for call in (calls[turn], *tried[turn : turn + 1]))

    def _differ(self, firing: Call, call: Call) -> bool:
        """Whether `call` asks for something else. A fix may add words, as in data.json.tmp, or make a value random."""
        steady = [
            name
            for name, value in firing.values.items()
            if any(each.values.get(name) == value for each in self._base_control)
        ]
        again = [each for each in self._head_trial if (each.frames, each.nth) == (call.frames, call.nth)]
        return not self.is_blind and any(
            not set(firing.values[name].split()) <= set(call.values[name].split())
            for name in [name for name in steady if not name.startswith("#")] or steady
            if name in call.values and all(each.values.get(name) == call.values[name] for each in again)
        )


def _in_other_steps(ours: Sequence[Call], theirs: Sequence[Call]) -> bool:
    return any(len({one.action, other.action} - {"", WAIT}) > 1 for one, other in zip(ours, theirs, strict=False))
