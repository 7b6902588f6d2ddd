"""Everything that was learned from a recording."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from attrs import define, field

from proofkit._evidence.events import Json
from proofkit._standins.entry import HarEntry
from proofkit._standins.garbage import collector_paused
from proofkit._standins.learning import refusals, relations, writes
from proofkit._standins.learning.formulas import KEY, VALUE, Fact, Facts
from proofkit._standins.learning.history import Effect, Happening, History
from proofkit._standins.learning.layout import Address, Question, Resource, Sample, Segments, ServiceLayout
from proofkit._standins.learning.listings import Listed, ListRule, list_rule
from proofkit._standins.learning.queries import Meaning
from proofkit._standins.learning.refusals import Accepted, Attempt, Cause
from proofkit._standins.learning.replies import ReplyRule, reply_rule
from proofkit._standins.learning.state import Reference, State, replayed
from proofkit._standins.learning.values import ABSENT, UNKNOWN, Member, Row, nested
from proofkit._standins.learning.writes import WriteRule

_BODY: Fact = ("body",)
_METHOD: Fact = ("method",)
_PATH: Fact = ("path",)


@define
class Model:
    history: History
    references: list[Reference]
    linked: dict[Resource, dict[Member, relations.Linked]]
    recordings: dict[str, list[Happening]] = field(factory=lambda: defaultdict(list))  # by operation
    lists: dict[str, ListRule] = field(factory=dict)  # by operation, like the next three
    writes: dict[tuple[str, Effect], WriteRule] = field(factory=dict)
    replies: dict[tuple[str, Effect], ReplyRule] = field(factory=dict)
    required: dict[str, set[Member]] = field(factory=dict)  # what every accepted request sent
    accepted: dict[Resource, Accepted] = field(factory=dict)
    refusals: dict[Resource, dict[Cause, ReplyRule | None]] = field(factory=lambda: defaultdict(dict))
    certain: set[Cause] = field(factory=set)  # those that were the only possible cause of a refusal
    unexplained: dict[str, Happening] = field(factory=dict)  # by operation, an exchange that no rule reproduces
    loose: set[Reference] = field(factory=set)  # those that the service lets name an object that is not there

    def begin(self) -> State:
        """The state at the start of the recording."""
        state = State(self.history, self.references)
        state.complete = {path for rule in self.lists.values() for path, filters in rule.covered if not filters}
        return state

    def shown(self, state: State, resource: Resource, item: Segments, row: Row, view: str = "") -> dict[str, Json]:
        """An object as the operation `view` shows it."""
        row = row | dict.fromkeys(self.history.drifting[resource], UNKNOWN)
        row |= {member: work_out(state, item, row) for member, (_, work_out) in self.linked[resource].items()}
        hidden = self.history.hidden.get(view, ())
        return nested({member: row[member] for member in resource.members if member in row and member not in hidden})


@collector_paused()
def learn(recordings: Iterable[HarEntry]) -> Model:
    samples = [Sample(each.asked, each) for each in recordings]
    history = History(ServiceLayout(samples), samples)
    references = relations.references(history)
    model = Model(history, references, relations.linked_members(history, references))
    for event in history.happenings:
        model.recordings[event.address.operation].append(event)
    _learn_lists(model)
    facts = _recorded_facts(model)
    for resource in history.layout.resources.values():
        events = [event for event in history.happenings if event.address.resource is resource]
        _learn_writes(model, resource, events, facts)
        _learn_replies(model, events, facts)
    _learn_refusals(model, facts)
    return model


def facts_of(question: Question, address: Address, state: State, now: float) -> Facts:
    """What an answer may be made of, apart from the new object."""
    facts = writes.facts_of(address, state, now, address.resource.sent(question) or {})
    facts |= {_BODY: question.sent, _METHOD: question.method, _PATH: str(question.asked).partition(" ")[2]}
    if address.key is not None:
        facts[KEY] = writes.as_key(address.key, address.resource.numbered)
        facts |= writes.prefixed("old", state.get(address.item) or {})
    return facts


def _recorded_facts(model: Model) -> dict[Happening, Facts]:
    state, facts = model.begin(), {}
    for event in replayed(model.history, state):
        if event.effect != "list":
            facts[event] = facts_of(event.sample, event.address, state, event.sample.entry.began)
            if version := event.new or (event.old if event.effect == "repeat" else None):
                facts[event] |= writes.prefixed("new", version.row)
                facts[event][KEY] = writes.as_key(event.item[-1], event.address.resource.numbered)
    return facts


def _learn_lists(model: Model) -> None:
    found = _listings(model)
    paging: dict[str, list[Meaning]] = {}
    for operation, listed in sorted(found.items(), key=lambda each: -len(each[1])):
        resource = listed[0].event.address.resource
        # Its links may use parameters that were only ever tried on another collection.
        rule = list_rule(resource, listed, {}) or list_rule(resource, listed, paging)
        if not rule or rule.orders.get(frozenset()) == []:
            # The first objects were met in the order of a listing, which may have the newest first.
            _reverse_initial(model.history, resource)
            rule = list_rule(resource, _listings(model)[operation], {})
        if rule:
            model.lists[operation] = rule
            paging |= {name: fitting for name, fitting in rule.meanings.items() if isinstance(fitting[0], str)}
    # A service tends to have one size of page, so a listing may grow as long as those of its other collections.
    longest = max((rule.size or rule.longest or 0 for rule in model.lists.values()), default=0)
    for rule in model.lists.values():
        rule.longest = None if rule.longest is None else longest


def _listings(model: Model) -> dict[str, list[Listed]]:
    state, found = model.begin(), defaultdict(list)
    for event in replayed(model.history, state):
        if event.effect in ("list", "refused") and event.address.key is None and event.sample.method == "GET":
            known = sorted((item for item, _ in event.shown if state.get(item) is not None), key=state.born.__getitem__)
            snapshot = state.timelines[event.address.path].now()
            found[event.address.operation].append(Listed(event, snapshot, [state.get(item) or {} for item in known]))
    return found


def _reverse_initial(history: History, resource: Resource) -> None:
    own = [item for item in history.initial if history.layout.pattern(item[:-1]) == resource.pattern]
    history.initial |= {item: history.initial.pop(item) for item in reversed(own)}


def _learn_writes(model: Model, resource: Resource, events: Sequence[Happening], facts: dict[Happening, Facts]) -> None:
    done = [event for event in events if event.changes and event.effect != "other"]
    sent = {event: resource.sent(event.sample) or {} for event in done}
    model.accepted[resource] = Accepted(sent.values(), (each.row for each in model.history.versions[resource]))
    if_sent = writes.echoes(resource, [facts[event] for event in done if event.new])
    created = writes.create_rule(resource, [facts[event] for event in done if event.effect == "create"], if_sent)
    if posted := [facts[event] for event in done if event.effect == "create" and event.address.key is None]:
        created.key = writes.key_rule([each for each in posted if ("sent", resource.key) not in each])
    for (operation, effect), group in _grouped(done).items():
        partial, action = group[0].sample.method != "PUT", bool(group[0].address.action)
        if effect == "create":
            model.writes[operation, effect] = created
        elif effect == "update":
            updates = [facts[event] for event in group]
            model.writes[operation, effect] = writes.update_rule(
                resource, updates, created, partial=partial, action=action
            )
        always = set.intersection(*(set(sent[event]) for event in group))
        if effect == "create" or not partial or action:
            model.required[operation] = model.required.get(operation, always) & always


def _learn_replies(model: Model, events: Sequence[Happening], facts: dict[Happening, Facts]) -> None:
    # One message for a missing object mostly serves every method, and then each has more examples.
    missing = _reply([event for event in events if event.effect == "missing"], facts)
    for (operation, effect), group in _grouped(events).items():
        if effect == "other" or (effect == "refused" and not group[0].sample.asked.writes and group[0].address.key):
            model.unexplained[operation] = group[0]
        elif effect == "missing" and missing:
            model.replies[operation, effect] = missing
        elif effect not in ("list", "refused") and (rule := _reply(group, facts)):
            model.replies[operation, effect] = rule
    # A PUT may create what is missing and a DELETE may not mind, so those must have been seen to refuse.
    methods = {"GET", "PATCH", *(each.sample.method for each in model.history.happenings if each.effect == "missing")}
    for event in events:
        if missing and event.address.key and not event.address.action and event.sample.method in methods:
            model.replies.setdefault((event.address.operation, "missing"), missing)


def _reply(events: Sequence[Happening], facts: dict[Happening, Facts]) -> ReplyRule | None:
    kinds = {"missing": (), "refused": ("value", "body"), "delete": ("old",), "read": ("old",)}
    wanted = ("key", "parent", "path", "method", *kinds.get(events[0].effect, ("new",))) if events else ()
    names = dict.fromkeys(name for event in events for name in facts[event] if name[0] in wanted)
    keys = {("new", events[0].address.resource.key), ("old", events[0].address.resource.key)} if events else set()
    return reply_rule([(facts[event], event) for event in events], [name for name in names if name not in keys])


def _learn_refusals(model: Model, facts: dict[Happening, Facts]) -> None:
    candidates: dict[Happening, list[Cause]] = {}
    state = model.begin()
    for event in replayed(model.history, state):
        if event.effect == "refused" and event.sample.asked.writes:
            resource, required = event.address.resource, sorted(model.required.get(event.address.operation, ()))
            own = [each for each in model.references if each.source is resource]
            attempt = attempt_at(event.sample, event.address, state)
            candidates[event] = list(refusals.causes(event, attempt, model.accepted[resource], required, own))
    believed: dict[Resource, set[Cause]] = defaultdict(set)
    for event, causes in candidates.items():
        believed[event.address.resource].update(causes)
    state = model.begin()
    for event in replayed(model.history, state):
        if event.changes:
            attempt = attempt_at(event.sample, event.address, state)
            believed[event.address.resource] = {
                each for each in believed[event.address.resource] if not each.holds(attempt)
            }
            model.loose.update(each for each in model.references if dangles(each, event.address, attempt))
    examples = defaultdict(list)
    for event, causes in candidates.items():
        resource = event.address.resource
        left = refusals.chosen(event, [each for each in causes if each in believed[resource]])
        model.refusals[resource] |= dict.fromkeys(left)
        if not left:
            model.unexplained[event.address.operation] = event
        elif len(left) == 1:
            facts[event][VALUE] = facts[event].get(("sent", *left[0].member), ABSENT)
            examples[resource, left[0]].append(event)
            model.certain.add(left[0])
    for (resource, cause), events in examples.items():
        model.refusals[resource][cause] = _reply(events, facts)


def attempt_at(question: Question, address: Address, state: State) -> Attempt:
    return Attempt(address.operation, address.item, address.resource.sent(question) or {}, state)


def dangles(reference: Reference, address: Address, attempt: Attempt) -> bool:
    """Whether a write names an object that is not known to be there."""
    target = reference.follow(attempt.item, attempt.sent) if reference.source is address.resource else None
    return target is not None and not attempt.state.exists(target)


def _grouped(events: Iterable[Happening]) -> dict[tuple[str, Effect], list[Happening]]:
    groups = defaultdict(list)
    for event in events:
        groups[event.address.operation, event.effect].append(event)
    return groups
