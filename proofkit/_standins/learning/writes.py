"""What a create or an update makes of each member."""

from collections.abc import Iterable, Sequence

from attrs import define, evolve, field

from proofkit._evidence.events import Json
from proofkit._standins.learning import formulas, generated
from proofkit._standins.learning.formulas import KEY, Examples, Fact, Facts, Formula, Rule, explain, fact, reproduces
from proofkit._standins.learning.generated import MADE, NOW, SEED
from proofkit._standins.learning.layout import ANY, Address, Resource
from proofkit._standins.learning.state import State
from proofkit._standins.learning.values import ABSENT, UNKNOWN, Gap, Member, Row, identical, may_be_worked_out, text

_AFTER_LAST: Fact = ("the last key plus 1",)

_SIMPLE: list[Rule] = [formulas.plain_constant, generated.clock, formulas.copy, formulas.increment]
_SIMPLE += [formulas.template, formulas.conversion, formulas.structure(_SIMPLE), formulas.constant]
_RULES = [*_SIMPLE, generated.steady_counter, generated.token, formulas.cases(_SIMPLE)]
_DEFAULT = [formulas.plain_constant, generated.clock, formulas.copy, formulas.template, *_RULES]
_ECHO = [formulas.copy, formulas.conversion, formulas.template]
_KEY = [formulas.copy, formulas.template, generated.counter, generated.random_key]


@define
class WriteRule:
    """The members are worked out in order, so a later one may rest on an earlier one."""

    key: Formula | None = None  # for a create that does not name it
    if_sent: dict[Member, Formula | None] = field(factory=dict)
    otherwise: dict[Member, Formula | None] = field(factory=dict)

    def apply(self, facts: Facts) -> Row:
        """The new object, which is added to the facts too. What cannot be worked out is UNKNOWN."""
        row = {}
        for member, otherwise in self.otherwise.items():
            formula = self.if_sent.get(member) if ("sent", *member) in facts else otherwise
            value = formula.of(facts) if formula else UNKNOWN
            if value is not ABSENT:
                row[member] = facts["new", *member] = UNKNOWN if isinstance(value, Gap) else value
        return row


def facts_of(address: Address, state: State, now: float, sent: Row) -> Facts:
    """What a service may draw on when it is asked to write."""
    resource, path = address.resource, address.path
    last = next(reversed(state.lists[path]), "0")
    parents = [each for each, general in zip(path, resource.pattern, strict=True) if general == ANY]
    parents += address.address[-2:-1] if address.within else ()
    return {
        NOW: now,
        MADE: state.made[resource],
        SEED: f"{resource} {now}",
        _AFTER_LAST: int(last) + 1 if last.isdecimal() and len(last) < 19 else ABSENT,
        **{("parent", str(place)): as_key(each, each.isdecimal()) for place, each in enumerate(parents, 1)},
        **prefixed("sent", sent),
    }


def prefixed(word: str, row: Row) -> Facts:
    return {(word, *member): value for member, value in row.items()}


def as_key(segment: str, numbered: bool) -> Json:
    return int(segment) if numbered and len(segment) < 19 else segment


def key_rule(creates: Sequence[Facts]) -> Formula | None:
    examples = [(facts, facts[KEY]) for facts in creates]
    telling = [each for each in _names(creates, "sent") if len(creates) > 1 or len(text(creates[0][each])) > 2]
    return explain(examples, telling, _KEY) or explain(examples, [_AFTER_LAST], [formulas.copy, formulas.template])


def echoes(resource: Resource, writes: Sequence[Facts]) -> dict[Member, Formula | None]:
    """What becomes of each member when a request sets it."""
    rules = {}
    for member in resource.members:
        if examples := _examples([facts for facts in writes if ("sent", *member) in facts], member):
            same = fact(("sent", *member))
            rules[member] = same if reproduces(same, examples) else explain(examples, [("sent", *member)], _ECHO)
    return rules


def create_rule(resource: Resource, creates: Sequence[Facts], if_sent: dict[Member, Formula | None]) -> WriteRule:
    rule = WriteRule(if_sent=if_sent)
    names = _inputs(creates, if_sent)
    for member in _in_order(resource, creates, if_sent):
        examples = _examples([facts for facts in creates if ("sent", *member) not in facts], member)
        if member == (resource.key,):
            rule.otherwise[member] = fact(KEY)
            continue
        formula = explain(examples, names, _DEFAULT if member in if_sent else _RULES)
        if formula and formula.kind == "constant" and member not in if_sent and may_be_worked_out(formula.of({})):
            formula = _while_the_same(formula, _never_varied(creates, numbers_will_do=True))
        rule.otherwise[member] = formula
        names.append(("new", *member))
    return rule


def update_rule(
    resource: Resource, updates: Sequence[Facts], created: WriteRule, *, partial: bool, action: bool
) -> WriteRule:
    """A `partial` update is one that is meant to leave alone the members which it does not send."""
    rule = WriteRule(if_sent=created.if_sent)
    names = _inputs(updates, created.if_sent)
    for member in _in_order(resource, updates, created.if_sent):
        old, as_created = ("old", *member), created.otherwise.get(member)
        unsent = [facts for facts in updates if ("sent", *member) not in facts and facts.get(old) is not UNKNOWN]
        examples = _examples(unsent, member)
        readings = [fact(old)]
        # A length follows its text and a slug may not; a replacement resets a member, and another may not.
        if as_created and (not partial if member in created.if_sent else as_created.kind == "derived"):
            readings.append(as_created)
        if not examples:
            settled = member not in created.if_sent or partial
            formula = formulas.agreed(readings) if settled and not _is_clock(as_created) else None
        elif not (formula := formulas.agreed([each for each in readings if reproduces(each, examples)])):
            formula = explain(examples, [*names, old], _RULES)
            if formula and partial and (formula.kind == "constant" or all(not facts.get(old) for facts in unsent)):
                before = {old: {text(facts.get(old)) for facts in unsent}} if action else {}
                formula = _while_the_same(formula, _never_varied(unsent) | before)
        rule.otherwise[member] = formula
        if member != (resource.key,):
            names.append(("new", *member))
    return rule


def _examples(writes: Iterable[Facts], member: Member) -> Examples:
    return [(facts, value) for facts in writes if (value := facts.get(("new", *member), ABSENT)) is not UNKNOWN]


def _names(writes: Iterable[Facts], *kinds: str) -> list[Fact]:
    return list(dict.fromkeys(each for facts in writes for each in facts if each[0] in kinds))


def _inputs(writes: Sequence[Facts], if_sent: dict[Member, Formula | None]) -> list[Fact]:
    return [KEY, *(each for each in _names(writes, "sent", "parent") if each[1:] not in if_sent)]


def _in_order(resource: Resource, writes: Sequence[Facts], if_sent: dict[Member, Formula | None]) -> list[Member]:
    """What requests set comes first, and then the short before the long: a URL is made of a number."""
    first = writes[0] if writes else {}
    return sorted(resource.members, key=lambda each: 0 if each in if_sent else len(text(first.get(("new", *each)))))


def _is_clock(formula: Formula | None) -> bool:
    return formula is not None and formula.words == "the time"


def _never_varied(writes: Sequence[Facts], *, numbers_will_do: bool = False) -> dict[Fact, set[str]]:
    names, first = _names(writes, "sent"), writes[0]
    same = [each for each in names if all(identical(f.get(each, ABSENT), first.get(each, ABSENT)) for f in writes)]
    if numbers_will_do and len(same) < len(names):
        same = [each for each in same if type(first[each]) in (int, float)]
    return {each: {text(first[each])} for each in same}


def _while_the_same(formula: Formula, seen: dict[Fact, set[str]]) -> Formula:
    def of(facts: Facts) -> Json:
        return formula.of(facts) if all(text(facts.get(each)) in seen[each] for each in seen) else UNKNOWN

    condition = ", ".join(map(formulas.spoken, seen))
    return evolve(formula, words=f"{formula.words}, but only with the recorded {condition}", of=of) if seen else formula
