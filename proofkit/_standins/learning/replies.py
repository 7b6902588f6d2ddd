"""What surrounds the objects in an answer: its status, its headers and its envelope."""

import json
import re
from collections.abc import Sequence
from functools import partial

from attrs import frozen

from proofkit._evidence.events import Json
from proofkit._standins.entry import Pairs
from proofkit._standins.learning import formulas, generated
from proofkit._standins.learning.formulas import Examples, Fact, Facts, Formula, Rule, explain
from proofkit._standins.learning.history import Happening
from proofkit._standins.learning.values import ABSENT, CONTENT, UNKNOWN, Gap, may_be_worked_out, text

# An answer is still right without the other headers, so those are left out if they cannot be explained.
_NEEDED = re.compile(r"location|link|content-type|.*(total|count|next|range|page).*")
_OF_THE_MOMENT = ("etag", "last-modified", "date", "age", "expires", "set-cookie", "content-length")
_LINK = re.compile(r'<([^>]*)>;\s*rel="([^"]*)"')


@frozen
class InferredReply:
    """An answer that the service never gave."""

    status: int
    headers: Pairs
    body: bytes


@frozen
class ReplyRule:
    status: int
    body: Formula
    headers: dict[str, Formula]

    def make(self, facts: Facts, content: Json = UNKNOWN) -> InferredReply | None:
        """None if these facts leave any of it open."""
        headers = {name: formula.of(facts) for name, formula in self.headers.items()}
        if any(value in (UNKNOWN, CONTENT) and _NEEDED.fullmatch(name) for name, value in headers.items()):
            return None
        if links := headers.pop("link", None):
            headers["link"] = ", ".join(f'<{url}>; rel="{relation}"' for relation, url in links.items())
        body = self.body.of(facts)
        try:
            if body is not ABSENT and ("json" in str(headers.get("content-type")) or not isinstance(body, str)):
                body = json.dumps(body, separators=(",", ":"), default=lambda gap: _filled(gap, content))
        except ValueError:
            return None
        pairs = tuple((name, str(value)) for name, value in headers.items() if not isinstance(value, Gap))
        return InferredReply(self.status, pairs, b"" if body is ABSENT else body.encode(errors="replace"))


def _filled(gap: Gap, content: Json) -> Json:
    if gap is not CONTENT or content is UNKNOWN:
        raise ValueError
    return content


def reply_rule(
    examples: Sequence[tuple[Facts, Happening]], names: Sequence[Fact], first: Sequence[Rule] = ()
) -> ReplyRule | None:
    """`first` are rules to try before the usual ones."""
    rules: list[Rule] = [_content, *first, formulas.copy]
    statuses = {event.sample.entry.status for _, event in examples}
    of_one_object = len({event.item for _, event in examples if event.changes}) == 1
    constant = partial(_constant_of_any_object, statuses) if of_one_object else formulas.constant
    rules += [formulas.structure(rules), generated.clock, formulas.template, constant, generated.token]
    body = explain([(facts, event.envelope) for facts, event in examples], names, rules)
    if len(statuses) != 1 or not body:
        return None
    recorded = [(facts, headers_of(event)) for facts, event in examples]
    headers = {}
    for name in dict.fromkeys(name for _, each in recorded for name in each):
        seen = [(facts, each.get(name, {} if name == "link" else ABSENT)) for facts, each in recorded]
        needed = [*rules, formulas.constant] if name == "content-type" else rules
        formula = explain(seen, names, needed if _NEEDED.fullmatch(name) else [formulas.template, formulas.constant])
        if formula and not (name in _OF_THE_MOMENT and formula.kind == "constant"):
            headers[name] = formula
        elif _NEEDED.fullmatch(name):
            return None
    return ReplyRule(statuses.pop(), body, headers)


def headers_of(event: Happening) -> dict[str, Json]:
    """By lower-case name, with counts as numbers and Link as URLs by relation."""
    headers: dict[str, Json] = {}
    for name, value in event.sample.entry.headers:
        number = _NEEDED.fullmatch(name.lower()) and re.fullmatch(r"0|[1-9]\d{0,17}", value, re.ASCII)
        headers[name.lower()] = int(value) if number else value
    if "link" in headers:
        headers["link"] = {relation: url for url, relation in _LINK.findall(str(headers["link"]))}
    return headers


def _constant_of_any_object(statuses: set[int], examples: Examples, names: Sequence[Fact]) -> Formula | None:
    """A figure in the answer to the only recorded write may be that object's own."""
    value = examples[0][1]
    return (
        None
        if may_be_worked_out(value) and text(value) not in map(str, statuses)
        else formulas.constant(examples, names)
    )


def _content(examples: Examples, names: Sequence[Fact]) -> Formula | None:
    return formulas.constant(examples, names) if examples[0][1] is CONTENT else None
