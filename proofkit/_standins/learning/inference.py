"""Answering a request from what was learned, and keeping the state that follows."""

import re
from typing import NoReturn
from urllib.parse import unquote

from proofkit._evidence.events import Json
from proofkit._standins.learning import writes
from proofkit._standins.learning.formulas import KEY, VALUE, Facts
from proofkit._standins.learning.history import Effect
from proofkit._standins.learning.layout import Address, Question, Resource, Segments
from proofkit._standins.learning.listings import ListRule
from proofkit._standins.learning.model import Model, attempt_at, dangles, facts_of
from proofkit._standins.learning.queries import Filter, Unsettled
from proofkit._standins.learning.repeats import PossibleKeys
from proofkit._standins.learning.replies import InferredReply, ReplyRule
from proofkit._standins.learning.values import ABSENT, UNKNOWN, Row, name, places, text
from proofkit._standins.lookup import Withheld

_CONDITIONS = re.compile(r"if-(match|none-match|unmodified-since)|range|x-http-method.*")


class Inference:
    """Each method raises `Withheld` unless the rules settle the whole answer, and only then changes the state."""

    def __init__(self, model: Model) -> None:
        self.state = model.begin()
        self.created: dict[tuple[Resource, str], tuple[Question, Segments, Row]] = {}  # by idempotency key
        self.possible_keys = PossibleKeys(model)
        self._model = model
        # The service's clock goes on from the end of the recording, a second for each write.
        self._now = max((event.sample.entry.began for event in model.history.happenings), default=0)

    def answer(self, question: Question, address: Address) -> InferredReply:
        if event := self._model.unexplained.get(address.operation):
            _not_learned(f"no rule reproduces the {event.sample.entry.status} that {event.sample.asked} got")
        if (address.resource.parent or address.within) and self.state.exists(address.address[:-1]) is not True:
            _not_learned(f"/{'/'.join(address.address[:-1])} is not known to exist")
        self._require_no_condition(question, address)
        if address.key is None and question.method == "GET":
            return self._list(question, address)
        if key := self.possible_keys.repeated(question, address):
            _not_learned(f"the HAR does not show what a repeated {key} does; record one write twice with the same")
        self._now += question.asked.writes
        facts = facts_of(question, address, self.state, self._now)
        if address.key is None:
            return self._repeat(question, address, facts) or self._write(question, address, facts, "create")
        if (exists := self.state.exists(address.item)) is None:
            self.require_no_doubt(address.resource, address.item, address.path)
            _not_learned("the HAR does not show whether this object exists; record a listing of them all")
        if not exists and (address.operation, "create") in self._model.writes:
            return self._write(question, address, facts, "create")
        if not exists:
            return self._reply(address, "missing", facts)
        if not question.asked.writes:
            return self._reply(address, "read", facts, self.state.get(address.item))
        if question.method == "DELETE" and not address.action:
            return self._refusal(question, address, facts) or self._delete(question, address, facts)
        return self._write(question, address, facts, "update")

    def require_no_doubt(self, *things: Resource | Segments) -> None:
        if why := next(filter(None, map(self.state.doubts.get, things)), None):
            raise Withheld("after-unknown-write", why)

    def _require_no_condition(self, question: Question, address: Address) -> None:
        for header in filter(_CONDITIONS.fullmatch, question.asked.headers):
            current = question.asked.headers[header].strip('"') in map(
                text, (self.state.get(address.item) or {}).values()
            )
            if not (current if header == "if-match" else header == "if-none-match" and not question.asked.writes):
                _not_learned(f"the effect of the header {header.title()} is not learned")

    def _list(self, question: Question, address: Address) -> InferredReply:
        if not (rule := self._model.lists.get(address.operation)):
            _not_learned(f"no rule reproduces the listings of {address.resource}")
        self.require_no_doubt(address.resource, address.path)
        try:
            chosen = rule.choose(question, address.among(self.state.lists[address.path].values()))
        except Unsettled as unsettled:
            _not_learned(str(unsettled))
        self._require_known_filter(rule, question, address)
        if address.within and any(
            row.get(address.within) is UNKNOWN for row in self.state.lists[address.path].values()
        ):
            _not_learned(f"the HAR does not show every object's {name(address.within)}")
        key, shown = (address.resource.key,), self._model.shown
        content = [
            shown(self.state, address.resource, (*address.path, text(row.get(key))), row, address.operation)
            for row in chosen.rows
        ]
        return self._made(rule.replies[rule.is_paged(question)], rule.facts(question, chosen), content)

    def _require_known_filter(self, rule: ListRule, question: Question, address: Address) -> None:
        filters = rule.filters(question)
        referred = [
            reference.named(value)
            for parameter, value in filters
            for reference in self._model.references
            if reference.source is address.resource
            and rule.meanings[parameter][0] == Filter(reference.member or (), "equals")
        ]
        covered = any(path == address.address and listed <= filters for path, listed in rule.covered)
        covered = covered or address.path in self.state.complete
        if not covered and self.state.new.isdisjoint([address.address[:-1], *referred]):
            _not_learned(f"the HAR does not list all of {address.resource}; record a listing to its last page")

    def _repeat(self, question: Question, address: Address, facts: Facts) -> InferredReply | None:
        mark = self._model.history.repeat_mark(address.resource, question)
        if mark not in self.created:
            return None
        first, item, row = self.created[mark]
        if first.asked.body != question.asked.body or self.state.get(item) != row:
            _not_learned("its idempotency key was used for another request, or for an object that has changed since")
        facts |= {KEY: writes.as_key(item[-1], address.resource.numbered), **writes.prefixed("new", row)}
        return self._reply(address, "repeat", facts, row)

    def _refusal(self, question: Question, address: Address, facts: Facts) -> InferredReply | None:
        """The service's refusal of a write, or None if it would take it."""
        if address.resource.sent(question) is None:
            _not_learned("its body is not of the recorded form")
        attempt, rules = attempt_at(question, address, self.state), self._model.refusals[address.resource]
        verdicts = {cause: holds for cause in rules if (holds := cause.holds(attempt)) is not False}
        settled = {cause.member for cause in verdicts}
        for member, value in attempt.sent.items():
            if member not in settled and (doubt := self._model.accepted[address.resource].doubt(member, value)):
                _not_learned(doubt)
        for member in sorted(self._model.required.get(address.operation, set()) - attempt.sent.keys() - settled):
            _not_learned(f"no recorded {address.operation} leaves out {name(member)}")
        for reference in self._model.references:
            if (
                reference.member not in settled
                and reference not in self._model.loose
                and dangles(reference, address, attempt)
            ):
                _not_learned(f"{name(reference.member or ())} is not known to be one of {reference.target}")
        if not verdicts:
            return None
        cause, *others = verdicts
        facts = facts | {VALUE: attempt.sent.get(cause.member, ABSENT)}
        if verdicts[cause] and not others and (rule := rules[cause]) and (made := rule.make(facts)):
            return made
        certain = any(verdicts[each] and each in self._model.certain for each in verdicts)
        causes = " and ".join(each.words for each in verdicts)
        why = (
            f"the service {'refuses' if certain else 'may refuse'} it, as when {causes}, but the answer is not settled"
        )
        raise Withheld("not-learned", why, refused=certain)

    def _write(self, question: Question, address: Address, facts: Facts, effect: Effect) -> InferredReply:
        if not (rule := self._model.writes.get((address.operation, effect))):
            _not_learned(f"the HAR has no {address.operation} that succeeded")
        self.require_no_doubt(address.resource)
        if refusal := self._refusal(question, address, facts):
            return refusal
        if address.key is None:
            facts[KEY] = facts.get(("sent", address.resource.key), rule.key.of(facts) if rule.key else UNKNOWN)
            if type(facts[KEY]) not in (str, int) or self.state.get((*address.path, text(facts[KEY]))) is not None:
                _not_learned(f"the HAR does not show which {address.resource.key} the new object would get")
        item, row = (*address.path, text(facts[KEY])), rule.apply(facts)
        if text(facts.get(("sent", address.resource.key), item[-1])) not in (item[-1], unquote(item[-1])):
            _not_learned(f"the HAR does not show what giving an object another {address.resource.key} does")
        made = self._reply(address, effect, facts, row, item)
        self.state.put(item, row)
        self.note(question, address, item, row)
        return made

    def note(self, question: Question, address: Address, item: Segments, row: Row) -> None:
        """Remember a write's idempotency key, and that the same objects may be listed under another path."""
        self.possible_keys.note(question, address)
        if address.key is None and (mark := self._model.history.repeat_mark(address.resource, question)):
            self.created[mark] = question, item, row
        for other in self._model.history.layout.resources.values():
            alike = other is not address.resource and other.pattern[-1] == address.resource.pattern[-1]
            if alike and (other.parent or address.resource.parent):
                self.state.doubts.setdefault(other, f"{question.asked} may have changed {other} too")

    def _delete(self, question: Question, address: Address, facts: Facts) -> InferredReply:
        for reference, _ in self.state.dependants(address.item):
            if reference.on_delete == "never deleted":
                _not_learned(f"the HAR does not show whether it can be deleted while {reference.source} refer to it")
        made = self._reply(address, "delete", facts, self.state.get(address.item))
        self.state.delete(address.item)
        self.note(question, address, address.item, {})
        return made

    def _reply(
        self, address: Address, effect: Effect, facts: Facts, row: Row | None = None, item: Segments = ()
    ) -> InferredReply:
        if not (rule := self._model.replies.get((address.operation, effect))):
            case = " for an object that is missing" if effect == "missing" else ""
            _not_learned(f"the HAR does not settle the answer to {address.operation}{case}")
        if row is None:
            return self._made(rule, facts, UNKNOWN)
        content = self._model.shown(self.state, address.resource, item or address.item, row, address.operation)
        return self._made(rule, facts, content)

    def _made(self, rule: ReplyRule | None, facts: Facts, content: Json) -> InferredReply:
        if not (made := rule and rule.make(facts, content)):
            objects = content if isinstance(content, list) else [content]
            unknown = [name(place) for each in objects for place, value in places(each) if place and value is UNKNOWN]
            _not_learned(f"the HAR does not settle {', '.join(dict.fromkeys(unknown)) or 'the envelope of the answer'}")
        return made


def _not_learned(why: str) -> NoReturn:
    raise Withheld("not-learned", why)
