"""Learning how a collection is listed, by finding the meanings that reproduce every recorded listing."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from attrs import define, field, frozen

from proofkit._standins.learning import pages, queries
from proofkit._standins.learning.formulas import Facts
from proofkit._standins.learning.history import Happening
from proofkit._standins.learning.layout import Question, Resource, Segments
from proofkit._standins.learning.queries import (
    LOWER_BOUNDS,
    UPPER_BOUNDS,
    Filter,
    Ignored,
    Meaning,
    Order,
    Selection,
    Unsettled,
)
from proofkit._standins.learning.replies import ReplyRule, reply_rule
from proofkit._standins.learning.snapshots import Snapshot
from proofkit._standins.learning.values import Member, Row, kind

Parameters: TypeAlias = frozenset[tuple[str, str]]

_MOST_COMBINATIONS = 2000


@frozen(eq=False)
class Listed:
    """A recorded listing, with the objects that there were at the time."""

    event: Happening
    snapshot: Snapshot
    oldest_first: Sequence[Row]  # those that it shows

    @property
    def rows(self) -> Sequence[Row]:
        return self.event.address.among(self.snapshot.rows())


@define
class ListRule:
    resource: Resource
    size: int | None  # of a page, unless the query names one
    longest: int | None = None  # beyond this the service may begin a page, of a size that the HAR does not show
    orders: dict[Parameters, list[Order]] = field(factory=dict)  # each has every order that fits
    meanings: dict[str, list[Meaning]] = field(factory=dict)  # likewise
    only: dict[str, set[str | None]] = field(factory=dict)  # the safe values of a parameter that was once refused
    covered: set[tuple[Segments, Parameters]] = field(factory=set)  # the filters that were listed to their end
    past_the_end: bool = False  # whether an empty page was recorded
    replies: dict[bool, ReplyRule | None] = field(factory=dict)  # for requests with and without paging

    def choose(self, question: Question, rows: Sequence[Row]) -> Selection:
        """Raises `Unsettled` unless every reading of the recording gives the same."""
        if unknown := [name for name in self.others(question) if name not in self.meanings]:
            raise Unsettled(f"the HAR does not show what {unknown[0]} does")
        if unsafe := [name for name, value in question.query.items() if value not in self.only.get(name, [value])]:
            raise Unsettled(f"the service refused some value of {unsafe[0]}, and the HAR does not have this one")
        if not self.orders.get(self.sorting(question)):
            raise Unsettled("the HAR does not show this order")
        first, *others = (self.select(question, rows, *reading) for reading in self._readings(question))
        if any(other.rows != first.rows or other.total != first.total for other in others):
            raise Unsettled("the recorded listings fit several orders or filters, which differ here")
        if first.offset and not first.rows and not self.past_the_end:
            raise Unsettled("the HAR has no page past the end")
        if first.size is None and self.longest is not None and first.total > self.longest:
            raise Unsettled(f"no recorded listing has over {self.longest} objects, so the size of a page is not known")
        return first

    def select(self, question: Question, rows: Sequence[Row], order: Order, query: dict[str, Meaning]) -> Selection:
        for each in self._arrangement(question, order):
            rows = each.arrange(rows)
        return queries.select(self.resource, rows, query, question.query, self.size)

    def select_as_recorded(self, listed: Listed, order: Order, query: dict[str, Meaning]) -> Selection:
        """The same as `select`, with an index in place of the sorting, and of a filter for a value or a range."""
        question, address = listed.event.sample, listed.event.address
        wanted = {address.within: address.address[-2]} if address.within else {}
        others = dict(query)
        for name, meaning in query.items():
            if isinstance(meaning, Filter) and meaning.comparison == "equals" and meaning.member not in wanted:
                wanted[meaning.member] = question.query[name]
                del others[name]
        for name, meaning in () if wanted else query.items():
            if not isinstance(meaning, Filter) or meaning.comparison not in (*LOWER_BOUNDS, *UPPER_BOUNDS):
                continue
            if (rows := listed.snapshot.in_range(meaning, question.query[name])) is not None:
                return self.select(question, rows, order, query)
        if (rows := listed.snapshot.having(wanted, self._arrangement(question, order))) is None:
            return self.select(question, listed.rows, order, query)
        return queries.select(self.resource, rows, others, question.query, self.size)

    def reading(self, question: Question) -> tuple[Order, dict[str, Meaning]]:
        return self.orders[self.sorting(question)][0], {name: self.meanings[name][0] for name in self.others(question)}

    def sorting(self, question: Question) -> Parameters:
        return frozenset(each for each in question.query.items() if queries.is_about_order(self.resource, *each))

    def others(self, question: Question) -> list[str]:
        return [name for name in question.query if name not in dict(self.sorting(question))]

    def filters(self, question: Question) -> Parameters:
        names = (name for name in self.others(question) if isinstance(self.meanings[name][0], Filter | Ignored))
        return frozenset((name, question.query[name]) for name in names)

    def is_paged(self, question: Question) -> bool:
        return len(self.filters(question)) < len(self.others(question))

    def facts(self, question: Question, chosen: Selection) -> Facts:
        meanings = {name: fitting[0] for name, fitting in self.meanings.items()}
        return pages.facts_of(question, chosen, meanings, self.resource.key)

    def _arrangement(self, question: Question, order: Order) -> tuple[Order, ...]:
        """The collection's default order comes first, since it settles the ties of another."""
        defaults = self.orders.get(frozenset(), []) if self.sorting(question) else []
        return (*defaults[:1], order)

    def _readings(self, question: Question) -> Iterator[tuple[Order, dict[str, Meaning]]]:
        _, query = self.reading(question)
        yield from ((order, query) for order in self.orders[self.sorting(question)])
        order = self.orders[self.sorting(question)][0]
        yield from ((order, query | {name: other}) for name in query for other in self.meanings[name][1:])


def list_rule(resource: Resource, recorded: Sequence[Listed], known: dict[str, list[Meaning]]) -> ListRule | None:
    if not (listings := [each for each in recorded if each.event.effect == "list"]):
        return None
    plainest = min(listings, key=lambda each: len(each.event.sample.query))
    stated = None if plainest.event.sample.query else pages.stated_size(plainest.event)
    lengths = [len(each.event.shown) for each in listings if len(each.event.sample.query) <= 1]
    sizes = dict.fromkeys([stated, len(plainest.event.shown) or None, max(lengths, default=0) or None])
    best: tuple[ListRule, list[tuple[Listed, Selection]]] | None = None
    for size in sizes:
        rule = ListRule(resource, size, meanings=dict(known))
        explained = _learn_query(rule, listings)
        if explained and (best is None or len(explained) > len(best[1])):
            best = rule, explained
        if len(explained) == len(listings):
            break
    refused = (each for each in recorded if each.event.effect == "refused")
    return _learn_answers(*best) if best and all(_heed(best[0], each, listings) for each in refused) else None


def _heed(rule: ListRule, refused: Listed, listings: Sequence[Listed]) -> bool:
    """Narrow the rule until it does not answer a request that the service refused. False if that cannot be done."""
    try:
        rule.choose(refused.event.sample, refused.rows)
    except Unsettled:
        return True
    query = refused.event.sample.query
    accepted = {name: {each.event.sample.query.get(name) for each in listings} for name in query}
    narrowed = {name: values for name, values in accepted.items() if query[name] not in values}
    rule.only |= narrowed
    return bool(narrowed)


def _learn_query(rule: ListRule, listings: Sequence[Listed]) -> list[tuple[Listed, Selection]]:
    """Settle the parameters, those that were seen alone first. Returns the listings that this explains."""
    by_sorting, by_names = defaultdict(list), defaultdict(list)
    for each in listings:
        by_sorting[rule.sorting(each.event.sample)].append(each)
    for sorting, group in sorted(by_sorting.items(), key=lambda each: len(each[0])):
        rule.orders[sorting] = _orders(rule, sorting, group)
        for each in group if rule.orders[sorting] else ():
            by_names[frozenset(rule.others(each.event.sample))].append(each)
    wrong: set[str] = set()
    for names in sorted(by_names, key=lambda names: (len(names), sorted(names))):
        if new := sorted(names - rule.meanings.keys()):
            known = rule.meanings.keys() | new
            _learn_meanings(
                rule, new, [e for used in by_names if used <= known and used & {*new} for e in by_names[used]]
            )
    explained = []
    for names, group in by_names.items():
        if names <= rule.meanings.keys():
            for each in group:
                if selection := _reproduced(rule, each, *rule.reading(each.event.sample)):
                    explained.append((each, selection))
                elif names:
                    wrong |= names
                    break
                else:
                    return []
    rule.meanings = {name: fitting for name, fitting in rule.meanings.items() if name not in wrong}
    return [pair for pair in explained if not wrong & pair[0].event.sample.query.keys()]


def _orders(rule: ListRule, sorting: Parameters, listings: Sequence[Listed]) -> list[Order]:
    """Every order that these listings are in. Orders by other members count only if the likely ones do not fit."""
    members = rule.resource.members
    first = next((row for each in listings for _, row in each.event.shown), {})
    times = [member for member in members if _is_time(first.get(member))]
    likely: list[Member | None] = [(rule.resource.key,), None, *times]
    named: list[Member | None] = [member for member in members if any(member[-1] in "".join(each) for each in sorting)]
    for group in (named, likely, list(members)):
        ways = itertools.product(group, (False, True))
        if fitting := list(filter(None, (_order_by(*way, listings, rule) for way in ways))):
            return _without_chance(fitting, listings, rule.resource) if group is likely else fitting
    return []


def _order_by(member: Member | None, descending: bool, listings: Sequence[Listed], rule: ListRule) -> Order | None:
    orders = (Order(member, descending, blanks) for blanks in (None, "last", "first"))
    return next((order for order in orders if all(_is_in(order, each, rule) for each in listings)), None)


def _without_chance(orders: list[Order], listings: Sequence[Listed], resource: Resource) -> list[Order]:
    """Random keys that happen to be in order, or times that merely follow the order of creation, explain nothing."""
    shown = [[row for _, row in each.event.shown] for each in listings]

    def telling(order: Order) -> bool:
        if order.member == (resource.key,):
            return resource.numbered
        if order.member and not order.descending:
            return False
        return order.member is None or any(
            rows[0].get(order.member) != rows[-1].get(order.member) for rows in shown if rows
        )

    return list(filter(telling, orders)) or orders


def _is_time(value: object) -> bool:
    return value > 10**9 if isinstance(value, int | float) else kind(value) == "a time"


def _is_in(order: Order, listed: Listed, rule: ListRule) -> bool:
    key, shown = (rule.resource.key,), [row for _, row in listed.event.shown]
    if order.member is None:
        return [row.get(key) for row in order.arrange(listed.oldest_first)] == [row[key] for row in shown]
    try:
        return order.arrange(shown) == shown
    except Unsettled:
        return False


def _learn_meanings(rule: ListRule, names: Sequence[str], listings: Sequence[Listed]) -> None:
    seen = {name: {e.event.sample.query[name] for e in listings if name in e.event.sample.query} for name in names}
    groups = [[group for group in queries.meanings(rule.resource, name, seen[name]) if group] for name in names]

    def fits(trial: dict[str, Meaning]) -> bool:
        meanings = {name: fitting[0] for name, fitting in rule.meanings.items()} | trial
        for each in listings:
            question = each.event.sample
            order = rule.orders[rule.sorting(question)][0]
            if not _reproduced(rule, each, order, {name: meanings[name] for name in rule.others(question)}):
                return False
        return True

    for chosen in itertools.product(*groups):
        combinations = itertools.islice(itertools.product(*chosen), _MOST_COMBINATIONS)
        if fitting := [each for each in combinations if fits(dict(zip(names, each, strict=True)))]:
            for name, column in zip(names, zip(*fitting, strict=True), strict=True):
                ignored: list[Meaning] = [each for each in column if isinstance(each, Ignored)]
                rule.meanings[name] = ignored[:1] or list(dict.fromkeys(column))
            return


def _reproduced(rule: ListRule, listed: Listed, order: Order, query: dict[str, Meaning]) -> Selection | None:
    try:
        chosen = rule.select_as_recorded(listed, order, query)
    except Unsettled:
        return None
    key = (rule.resource.key,)
    same = [row.get(key) for row in chosen.rows] == [row[key] for _, row in listed.event.shown]
    return chosen if same else None


def _learn_answers(rule: ListRule, explained: Sequence[tuple[Listed, Selection]]) -> ListRule | None:
    examples = []
    for listed, chosen in explained:
        event, signs = listed.event, pages.paging_members(listed.event)
        if pages.says_more(event) and not chosen.more:
            return None
        if not chosen.more and (signs or len(chosen.rows) != chosen.size):
            rule.covered.add((event.address.address, rule.filters(event.sample)))
        if signs and chosen.size is None:
            rule.longest = max(rule.longest or 0, chosen.total)
        rule.past_the_end |= chosen.offset > 0 and not chosen.rows
        examples.append((rule.facts(event.sample, chosen), event))
    first = [pages.link, pages.bare_total]
    # Some servers give totals and links only to a request that asks for a page.
    whole = reply_rule(examples, pages.NAMES, first)
    for paged in (False, True):
        alike = [each for each in examples if rule.is_paged(each[1].sample) == paged]
        rule.replies[paged] = whole or (reply_rule(alike, pages.NAMES, first) if alike else None)
    reproduced = any((reply := rule.replies[rule.is_paged(e.sample)]) and reply.make(f, []) for f, e in examples)
    return rule if reproduced else None
