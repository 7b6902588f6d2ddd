"""How collections bear on each other: references, what a delete takes with it, and members that follow others."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

from attrs import evolve

from proofkit._evidence.events import Json
from proofkit._standins.learning.history import History
from proofkit._standins.learning.layout import ANY, Resource, Segments
from proofkit._standins.learning.state import Reference, State, replayed
from proofkit._standins.learning.values import ABSENT, UNKNOWN, Gap, Member, Row, identical, name, text

Linked: TypeAlias = tuple[str, Callable[[State, Segments, Row], Json]]  # in words, and how to work it out


def references(history: History) -> list[Reference]:
    resources = history.layout.resources.values()
    keys = {*history.initial, *(event.item for event in history.happenings if event.new)}
    found = [Reference(each, None, each.parent) for each in resources if each.parent]
    for source in resources:
        rows = [version.row for version in history.versions[source]]
        for member in source.members.keys() - {(source.key,)}:
            held = {value for row in rows if type(value := row.get(member)) in (str, int)}
            candidates = (Reference(source, member, each) for each in resources if held and ANY not in each.pattern)
            found += [each for each in candidates if _is_reference(each, held, keys, rows)][:1]
    found.sort(key=lambda each: (each.source.pattern, each.member or ()))
    return _with_deletes(history, found)


def _is_reference(reference: Reference, held: set[Json], keys: set[Segments], rows: Sequence[Row]) -> bool:
    """Small numbers are keys of everything, so there the member must be named after the collection too."""
    member, target = reference.member or (), reference.target
    stem = re.sub(r"(ies|es|s)$|[\W_]", "", target.pattern[-1].lower())
    named = bool(
        stem
        and re.search(rf"{stem}[ey]?(data)?(id|uuid|key|slug|ur[il])?$", re.sub(r"[\W_]", "", name(member).lower()))
    )
    known = [reference.named(value) in keys for value in held]
    if target is reference.source:
        own = all(reference.named(row.get(member)) == reference.named(row.get((target.key,))) for row in rows)
        return not own and all(known) and member[-1].lower().startswith("parent")
    return any(known) if named else all(known) and any(len(text(value)) > 3 for value in held)


def _with_deletes(history: History, found: Sequence[Reference]) -> list[Reference]:
    last_seen: dict[Segments, int] = {}
    last_sought: dict[Segments, int] = {}
    for number, event in enumerate(history.happenings):
        last_seen |= {item: number for item, _ in event.shown}
        if event.effect in ("update", "delete"):
            last_seen[event.item] = number
        elif event.effect == "missing" or (event.effect == "list" and not event.sample.query):
            last_sought[event.item if event.address.key else event.address.path] = number
    state, outcomes = State(history, found), defaultdict(set)
    for number, event in enumerate(replayed(history, state)):
        for reference, item in state.dependants(event.item) if event.effect == "delete" else ():
            sought = max(last_sought.get(item, 0), last_sought.get(item[:-1], 0)) > number
            kept = "cleared" if (reference.source, reference.member) in history.cleared else "kept"
            outcomes[reference].add(kept if last_seen.get(item, 0) > number else "deleted too" if sought else "unknown")
    return [evolve(each, on_delete=_outcome(outcomes[each])) for each in found]


def _outcome(seen: set[str]) -> Json:
    settled = seen - {"unknown"}
    return settled.pop() if len(settled) == 1 else "unknown" if seen else "never deleted"


def linked_members(history: History, found: Sequence[Reference]) -> dict[Resource, dict[Member, Linked]]:
    """Members that count the objects which refer to this one, or show a member of one that it refers to."""
    sent = {
        (e.address.resource, member) for e in history.happenings for member in e.address.resource.sent(e.sample) or ()
    }
    fixed = sent | {(each.source, each.member) for each in found}
    candidates = {
        resource: {
            member: options
            for member in resource.members.keys() - {(resource.key,)}
            if (resource, member) not in fixed and (options := list(_links(resource, found)))
        }
        for resource in history.layout.resources.values()
    }
    confirmed: dict[tuple[Member, Linked], set[str]] = defaultdict(set)
    state = State(history, found)
    for event in history.happenings:
        state.replay(event)
        left = candidates[event.address.resource]
        for item, row in event.shown:
            for member in left.keys() & row.keys():
                for link in list(left[member]):
                    if identical(value := link[1](state, item, row), row[member]):
                        confirmed[member, link].add(text(value))
                    elif value is not UNKNOWN:
                        left[member].remove(link)
                if not left[member]:
                    del left[member]
    return {
        resource: {member: link for member in left for link in left[member][::-1] if len(confirmed[member, link]) > 1}
        for resource, left in candidates.items()
    }


def _links(resource: Resource, found: Sequence[Reference]) -> Iterator[Linked]:
    for reference in found:
        if reference.target is resource:
            yield f"the number of its {reference.source}", partial(_count, reference)
        if reference.source is resource:
            for member in reference.target.members.keys() - {(reference.target.key,)}:
                yield f"{name(member)} of its {reference.target}", partial(_copied, reference, member)


def _count(reference: Reference, state: State, item: Segments, _: Row) -> Json:
    path = reference.source.pattern if reference.member else (*item, reference.source.pattern[-1])
    unsure = state.complete and (path in state.doubts or not (path in state.complete or item in state.new))
    return UNKNOWN if unsure else len(state.referring(reference, item))


def _copied(reference: Reference, member: Member, state: State, item: Segments, row: Row) -> Json:
    target = reference.follow(item, row)
    other = state.get(target) if target and state.exists(target) else None
    value = UNKNOWN if other is None else other.get(member, ABSENT)
    return UNKNOWN if isinstance(value, Gap) else value
