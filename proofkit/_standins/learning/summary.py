"""What was learned, what was not, and which further recording would settle it."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from proofkit._standins.entry import HarEntry
from proofkit._standins.learning import refusals
from proofkit._standins.learning.history import Happening
from proofkit._standins.learning.layout import Resource
from proofkit._standins.learning.listings import ListRule
from proofkit._standins.learning.model import Model, learn
from proofkit._standins.learning.values import Member, name
from proofkit._standins.learning.writes import WriteRule
from proofkit._words import listed


@frozen
class Unlearned:
    what: str
    remedy: str


@frozen
class Lesson:
    """Of one collection."""

    path: str
    learned: list[str]
    not_learned: list[Unlearned]


@frozen
class HarSummary:
    requests: int
    collections: list[Lesson]
    only_replayed: list[str]  # the requests that belong to no collection


def summarise(recordings: Sequence[HarEntry]) -> HarSummary:
    model = learn(recordings)
    lessons = []
    for resource in model.history.layout.resources.values():
        found = list(_findings(model, resource))
        learned = [each for each in found if isinstance(each, str)]
        lessons.append(Lesson(str(resource), learned, [each for each in found if isinstance(each, Unlearned)]))
    explained = {event.sample.asked.route for event in model.history.happenings if event.effect != "other"}
    others = dict.fromkeys(str(each.asked) for each in recordings if each.asked.route not in explained)
    return HarSummary(len(recordings), lessons, list(others))


def _findings(model: Model, resource: Resource) -> Iterator[str | Unlearned]:
    history = model.history
    events = [event for event in history.happenings if event.address.resource is resource]
    initial = sum(history.layout.pattern(item[:-1]) == resource.pattern for item in history.initial)
    yield f"Its key is {resource.key}. Objects known at the start: {initial:,}."
    for operation in dict.fromkeys(event.address.operation for event in events):
        yield from _operation(model, resource, operation, model.recordings[operation])
    for member, (words, _) in model.linked[resource].items():
        yield f"{name(member)} is {words}."
    for member in sorted(history.drifting[resource] - model.linked[resource].keys()):
        yield Unlearned(f"{name(member)} changes with no write to the object.", "Record while nothing else changes it.")
    yield from _references(model, resource)
    for cause, reply in model.refusals[resource].items():
        if reply:
            yield f"A write gets {reply.status} if {cause.words}."
        else:
            remedy = "Record refused requests that differ from an accepted one in this alone."
            yield Unlearned(f"The answer to a write if {cause.words}.", remedy)
    yield from _never_recorded(model, resource, events)


def _operation(
    model: Model, resource: Resource, operation: str, events: Sequence[Happening]
) -> Iterator[str | Unlearned]:
    if event := model.unexplained.get(operation):
        if any(each.effect != "other" for each in events):
            what = f"{operation}: no rule reproduces the {event.sample.entry.status} that {event.sample.asked} got."
            yield Unlearned(what, "Record without that request, or remove its entry.")
        return
    for effect in dict.fromkeys(event.effect for event in events if event.effect != "refused"):
        if effect == "list":
            yield from _listing(operation, model.lists.get(operation), events)
        elif not (reply := model.replies.get((operation, effect))):
            yield Unlearned(f"{operation}: no rule reproduces its answers.", "Record it again with other values.")
        elif rule := model.writes.get((operation, effect)):
            made = [each for each in resource.members if each != (resource.key,) and each not in model.linked[resource]]
            keyed = [f"{resource.key} is {rule.key.words}"] if rule.key and operation.startswith("POST") else []
            yield f"{operation} {effect}s an object ({reply.status}): {'; '.join([*keyed, *_members(rule, made)])}."
            refused = {cause.member for cause in model.certain if cause == refusals.missing(cause.member, operation)}
            yield from _open_members(operation, rule, made, refused)
            if (
                effect == "create"
                and events[0].address.key is None
                and not keyed
                and (resource.key,) not in rule.if_sent
            ):
                yield Unlearned(f"{operation}: how {resource.key} is made.", "Record two more, one after the other.")
        elif effect == "repeat":
            mark = name(model.history.repeat_marks[resource][1:])
            yield f"{operation} gives the same object again for the same {mark} ({reply.status})."
        elif effect == "missing":
            yield f"{operation} gets {reply.status} for a missing object."
        else:
            yield f"{operation} {effect}s an object ({reply.status})."


def _listing(operation: str, rule: ListRule | None, events: Sequence[Happening]) -> Iterator[str | Unlearned]:
    if not rule:
        yield Unlearned(
            f"{operation}: no rule reproduces its listings.", "Record every page, before and after a write."
        )
        return
    orders = " or ".join(map(str, rule.orders.get(frozenset(), ())))
    parts = [f"by {orders}"] * bool(orders) + [f"{rule.size} to a page"] * bool(rule.size)
    parts += (f"{parameter}: {' or '.join(map(str, fitting))}" for parameter, fitting in rule.meanings.items())
    parts += (f"{'&'.join(map('='.join, sorted(by)))}: by {fit[0]}" for by, fit in rule.orders.items() if by and fit)
    yield f"{operation} lists objects: {'; '.join(parts)}."
    asked = [event.sample for event in events]
    unknown = {each for question in asked for each in rule.others(question)} - rule.meanings.keys()
    unknown |= {parameter for by, fitting in rule.orders.items() if not fitting for parameter, _ in by}
    for parameter in sorted(unknown):
        yield Unlearned(
            f"{operation}: what {parameter} does.", f"Record a listing with {parameter} alone, and one without."
        )
    if all(filters for _, filters in rule.covered):
        yield Unlearned("Which other objects there are.", f"Record {operation} with no filter, to its last page.")


def _members(rule: WriteRule, members: Sequence[Member]) -> Iterator[str]:
    if sent := [name(member) for member in members if rule.if_sent.get(member)]:
        yield f"{listed(sent, 12)} as sent"
    for member in members:
        if (formula := rule.otherwise[member]) and f"old {name(member)}" not in formula.words.split(" or "):
            yield f"{name(member)} {'defaults to' if member in rule.if_sent else 'is'} {formula.words}"


def _open_members(
    operation: str, rule: WriteRule, members: Sequence[Member], required: set[Member]
) -> Iterator[Unlearned]:
    always_sent = (each for each in members if each in rule.if_sent and not rule.otherwise[each])
    if names := [name(each) for each in always_sent if each not in required]:
        yield Unlearned(f"{operation}: what happens without {' or '.join(names)}.", "Record one that leaves it out.")
    for member in members:
        if not rule.if_sent.get(member, rule.otherwise[member]):
            remedy = "Record more with other values, and read each back."
            yield Unlearned(f"{operation}: how {name(member)} is made.", remedy)


def _references(model: Model, resource: Resource) -> Iterator[str | Unlearned]:
    for each in model.references:
        if each.source is resource:
            refers = f"{name(each.member) if each.member else 'Its path'} refers to one of {each.target}"
            if each.on_delete in ("kept", "cleared", "deleted too"):
                affected = "the member" if each.on_delete == "cleared" else "the object"
                yield f"{refers}. When that is deleted, {affected} is {each.on_delete}."
            else:
                yield f"{refers}."
                remedy = f"Record the delete of one that is referred to, and then list {resource}."
                yield Unlearned(f"What deleting one of {each.target} does to these.", remedy)


def _never_recorded(model: Model, resource: Resource, events: Sequence[Happening]) -> Iterator[Unlearned]:
    remedies = {
        "list": ("Listing.", f"Record GET {resource}, to its last page."),
        "read": ("Reading one object.", "Record a GET of one."),
        "create": ("Creating.", "Record two creates with different values."),
        "update": ("Updating.", "Record two updates of different members."),
        "delete": ("Deleting.", "Record a delete, and then a listing."),
        "missing": ("The answer for a missing object.", "Record a GET of one that does not exist."),
    }
    seen: set[str] = {event.effect for event in events}
    yield from (Unlearned(*remedy) for effect, remedy in remedies.items() if effect not in seen)
    if "repeat" not in seen and any("idempoten" in each for event in events for each in event.sample.asked.headers):
        yield Unlearned("What a repeated idempotency key does.", "Record the same create twice with one key.")
