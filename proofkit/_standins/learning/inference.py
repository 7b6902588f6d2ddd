"""Answering a request from what was learned, and keeping the state that follows."""

import re
from typing import NoReturn

from proofkit._evidence.events import Json
from proofkit._standins.learning import writes
from proofkit._standins.learning.formulas import KEY, VALUE, Facts
from proofkit._standins.learning.history import Effect
from proofkit._standins.learning.layout import Question, Resource, Segments, Spot
from proofkit._standins.learning.listings import ListRule
from proofkit._standins.learning.model import Model, attempt_at, dangles, facts_of
from proofkit._standins.learning.queries import Filter, Unsettled
from proofkit._standins.learning.replies import Made, ReplyRule
from proofkit._standins.learning.values import ABSENT, UNKNOWN, Row, name, places, text
from proofkit._standins.lookup import Withheld

_CONDITIONS = re.compile(r"if-(match|none-match|unmodified-since)|range|x-http-method.*")


class Inference:
    """Each method raises `Withheld` unless the rules settle the whole answer, and only then changes the state."""

    def __init__(self, model: Model) -> None:
        self.state = model.begin()
        self.created: dict[tuple[Resource, str], tuple[Question, Segments, Row]] = {}  # by idempotency key
        self._model = model
        # The service's clock goes on from the end of the recording, a second for each write.
        self._now = max((event.sample.entry.began for event in model.history.happenings), default=0)

    def answer(self, question: Question, spot: Spot) -> Made:
        if event := self._model.unexplained.get(spot.operation):
            _not_learned(f"no rule reproduces the {event.sample.entry.status} that {event.sample.asked} got")
        if (spot.resource.parent or spot.within) and self.state.exists(spot.address[:-1]) is not True:
            _not_learned(f"/{'/'.join(spot.address[:-1])} is not known to exist")
        self._require_no_condition(question, spot)
        if spot.key is None and question.method == "GET":
            return self._list(question, spot)
        self._now += question.asked.writes
        facts = facts_of(question, spot, self.state, self._now)
        if spot.key is None:
            return self._repeat(question, spot, facts) or self._write(question, spot, facts, "create")
        if (exists := self.state.exists(spot.item)) is None:
            self.require_no_doubt(spot.resource, spot.item, spot.path)
            _not_learned("the HAR does not show whether this object exists; record a listing of them all")
        if not exists and (spot.operation, "create") in self._model.writes:
            return self._write(question, spot, facts, "create")
        if not exists:
            return self._reply(spot, "missing", facts)
        if not question.asked.writes:
            return self._reply(spot, "read", facts, self.state.get(spot.item))
        if question.method == "DELETE" and not spot.action:
            return self._refusal(question, spot, facts) or self._delete(question, spot, facts)
        return self._write(question, spot, facts, "update")

    def require_no_doubt(self, *things: Resource | Segments) -> None:
        if why := next(filter(None, map(self.state.doubts.get, things)), None):
            raise Withheld("after-unknown-write", why)

    def _require_no_condition(self, question: Question, spot: Spot) -> None:
        for header in filter(_CONDITIONS.fullmatch, question.asked.headers):
            current = question.asked.headers[header].strip('"') in map(text, (self.state.get(spot.item) or {}).values())
            if not (current if header == "if-match" else header == "if-none-match" and not question.asked.writes):
                _not_learned(f"the effect of the header {header.title()} is not learned")

    def _list(self, question: Question, spot: Spot) -> Made:
        if not (rule := self._model.lists.get(spot.operation)):
            _not_learned(f"no rule reproduces the listings of {spot.resource}")
        self.require_no_doubt(spot.resource, spot.path)
        try:
            chosen = rule.choose(question, spot.among(self.state.lists[spot.path].values()))
        except Unsettled as unsettled:
            _not_learned(str(unsettled))
        self._require_known_filter(rule, question, spot)
        if spot.within and any(row.get(spot.within) is UNKNOWN for row in self.state.lists[spot.path].values()):
            _not_learned(f"the HAR does not show every object's {name(spot.within)}")
        key, shown = (spot.resource.key,), self._model.shown
        content = [
            shown(self.state, spot.resource, (*spot.path, text(row.get(key))), row, spot.operation)
            for row in chosen.rows
        ]
        return self._made(rule.replies[rule.is_paged(question)], rule.facts(question, chosen), content)

    def _require_known_filter(self, rule: ListRule, question: Question, spot: Spot) -> None:
        filters = rule.filters(question)
        referred = [
            reference.named(value)
            for parameter, value in filters
            for reference in self._model.references
            if reference.source is spot.resource
            and rule.meanings[parameter][0] == Filter(reference.member or (), "equals")
        ]
        covered = any(path == spot.address and listed <= filters for path, listed in rule.covered)
        covered = covered or spot.path in self.state.complete
        if not covered and self.state.new.isdisjoint([spot.address[:-1], *referred]):
            _not_learned(f"the HAR does not list all of {spot.resource}; record a listing to its last page")

    def _repeat(self, question: Question, spot: Spot, facts: Facts) -> Made | None:
        mark = self._model.history.repeat_mark(spot.resource, question)
        if mark not in self.created:
            return None
        first, item, row = self.created[mark]
        if (spot.operation, "repeat") not in self._model.replies:
            _not_learned("the HAR does not show what a repeated idempotency key does; record one write twice")
        if first.asked.body != question.asked.body or self.state.get(item) != row:
            _not_learned("its idempotency key was used for another request, or for an object that has changed since")
        facts |= {KEY: writes.as_key(item[-1], spot.resource.numbered), **writes.prefixed("new", row)}
        return self._reply(spot, "repeat", facts, row)

    def _refusal(self, question: Question, spot: Spot, facts: Facts) -> Made | None:
        """The service's refusal of a write, or None if it would take it."""
        if spot.resource.sent(question) is None:
            _not_learned("its body is not of the recorded form")
        attempt, rules = attempt_at(question, spot, self.state), self._model.refusals[spot.resource]
        verdicts = {cause: holds for cause in rules if (holds := cause.holds(attempt)) is not False}
        settled = {cause.member for cause in verdicts}
        for member, value in attempt.sent.items():
            if member not in settled and (doubt := self._model.accepted[spot.resource].doubt(member, value)):
                _not_learned(doubt)
        for member in sorted(self._model.required.get(spot.operation, set()) - attempt.sent.keys() - settled):
            _not_learned(f"no recorded {spot.operation} leaves out {name(member)}")
        for reference in self._model.references:
            if (
                reference.member not in settled
                and reference not in self._model.loose
                and dangles(reference, spot, attempt)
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

    def _write(self, question: Question, spot: Spot, facts: Facts, effect: Effect) -> Made:
        if not (rule := self._model.writes.get((spot.operation, effect))):
            _not_learned(f"the HAR has no {spot.operation} that succeeded")
        self.require_no_doubt(spot.resource)
        if refusal := self._refusal(question, spot, facts):
            return refusal
        if spot.key is None:
            facts[KEY] = facts.get(("sent", spot.resource.key), rule.key.of(facts) if rule.key else UNKNOWN)
            if type(facts[KEY]) not in (str, int) or self.state.get((*spot.path, text(facts[KEY]))) is not None:
                _not_learned(f"the HAR does not show which {spot.resource.key} the new object would get")
        item, row = (*spot.path, text(facts[KEY])), rule.apply(facts)
        made = self._reply(spot, effect, facts, row, item)
        self.state.put(item, row)
        self.note(question, spot, item, row)
        return made

    def note(self, question: Question, spot: Spot, item: Segments, row: Row) -> None:
        """Remember a write's idempotency key, and that the same objects may be listed under another path."""
        if spot.key is None and (mark := self._model.history.repeat_mark(spot.resource, question)):
            self.created[mark] = question, item, row
        for other in self._model.history.layout.resources.values():
            alike = other is not spot.resource and other.pattern[-1] == spot.resource.pattern[-1]
            if alike and (other.parent or spot.resource.parent):
                self.state.doubts.setdefault(other, f"{question.asked} may have changed {other} too")

    def _delete(self, question: Question, spot: Spot, facts: Facts) -> Made:
        for reference, _ in self.state.dependants(spot.item):
            if reference.on_delete == "never deleted":
                _not_learned(f"the HAR does not show whether it can be deleted while {reference.source} refer to it")
        made = self._reply(spot, "delete", facts, self.state.get(spot.item))
        self.state.delete(spot.item)
        self.note(question, spot, spot.item, {})
        return made

    def _reply(self, spot: Spot, effect: Effect, facts: Facts, row: Row | None = None, item: Segments = ()) -> Made:
        if not (rule := self._model.replies.get((spot.operation, effect))):
            case = " for an object that is missing" if effect == "missing" else ""
            _not_learned(f"the HAR does not settle the answer to {spot.operation}{case}")
        if row is None:
            return self._made(rule, facts, UNKNOWN)
        content = self._model.shown(self.state, spot.resource, item or spot.item, row, spot.operation)
        return self._made(rule, facts, content)

    def _made(self, rule: ReplyRule | None, facts: Facts, content: Json) -> Made:
        if not (made := rule and rule.make(facts, content)):
            objects = content if isinstance(content, list) else [content]
            unknown = [name(place) for each in objects for place, value in places(each) if place and value is UNKNOWN]
            _not_learned(f"the HAR does not settle {', '.join(dict.fromkeys(unknown)) or 'the envelope of the answer'}")
        return made


def _not_learned(why: str) -> NoReturn:
    raise Withheld("not-learned", why)
