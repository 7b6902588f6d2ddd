"""What a listing says about itself: totals, page numbers, and links to other pages."""

import itertools
import re
from collections.abc import Sequence
from functools import partial
from urllib.parse import urlencode

from proofkit._evidence.events import Json
from proofkit._standins import matching
from proofkit._standins.learning import formulas, values
from proofkit._standins.learning.formulas import Examples, Fact, Facts, Formula
from proofkit._standins.learning.history import Happening
from proofkit._standins.learning.layout import Question
from proofkit._standins.learning.queries import Meaning, Selection
from proofkit._standins.learning.replies import headers_of
from proofkit._standins.learning.values import ABSENT, UNKNOWN

_LISTING: Fact = ("listing",)
_WORDS = (
    *("total", "shown", "offset", "first", "last", "page size", "page", "page from 0", "pages", "pages from 1"),
    *("more", "no more", "earlier", "next page", "previous page", "next offset", "next key"),
)
_ORDERS = ("sorted", "page, size", "size, page", "page first")
NAMES: list[Fact] = [(word,) for word in _WORDS]


def facts_of(question: Question, chosen: Selection, meanings: dict[str, Meaning], key: str) -> Facts:
    size, end, more = chosen.size, chosen.offset + len(chosen.rows), chosen.more
    page = chosen.offset // size + 1 if size else 1
    pages = -(-chosen.total // size) if size else min(chosen.total, 1)
    last_key = chosen.rows[-1].get((key,)) if more and chosen.rows else None
    counts = (chosen.total, len(chosen.rows), chosen.offset, chosen.offset + 1, end, size, page, page - 1, pages)
    onward = (page + 1 if more else None, page - 1 or None, end if more else None, last_key)
    known = (*counts, max(pages, 1), more, not more, chosen.offset > 0, *onward)
    return dict(zip(NAMES, known, strict=True)) | {_LISTING: (question, chosen, meanings, last_key)}


def paging_members(event: Happening) -> dict[str, Json]:
    """The members of the envelope and the headers that are about paging, going by their names."""
    found = (*values.places(event.envelope), *values.places(headers_of(event)))
    return {at[-1]: value for at, value in found if at and re.search(r"(?i)next|more|total|count|page|limit", at[-1])}


def says_more(event: Happening) -> bool:
    return any(value and re.search(r"(?i)next|more", word) for word, value in paging_members(event).items())


def stated_size(event: Happening) -> int | None:
    named = (
        value for word, value in paging_members(event).items() if re.search(r"(?i)limit|per.?page|page.?size", word)
    )
    return next((value for value in named if type(value) is int and value > 0), None)


def bare_total(examples: Examples, _: Sequence[Fact]) -> Formula | None:
    """A number over that of the listed objects, which never changed, is a total of more than the HAR shows."""
    total = examples[0][1]
    known = type(total) is not int or total in (0, 1, 200) or len({facts[("total",)] for facts, _ in examples}) > 1
    explained = known or formulas.copy(examples, NAMES) or not formulas.constant(examples, NAMES)
    return None if explained else Formula("unknown", lambda _: UNKNOWN)


def link(examples: Examples, _: Sequence[Fact]) -> Formula | None:
    """The URL of another page. Servers differ in how they spell its query, so each usual way is tried."""
    urls = [(facts, value) for facts, value in examples if isinstance(value, str) and value]
    if not urls or any(type(value) in (int, dict, list) for _, value in examples):
        return None
    facts, url = urls[0]
    path = _path(facts[_LISTING][0])
    start = url.partition("?")[0].removesuffix(path) if path in url else None
    none = next((value for _, value in examples if not value or value is ABSENT), UNKNOWN)
    targets = ("next", "previous", "first", "last", "same")
    fitting = []
    for target in targets:
        styles = itertools.product(_ORDERS, (False, True), (False, True))
        spellings = (partial(_url, start, none, target, *style) for style in styles)
        right = [url for url in spellings if all(_parsed(url(given)) == _parsed(value) for given, value in examples)]
        if right:
            closest = max(right, key=lambda url: sum(url(given) == value for given, value in urls[:50]))
            fitting.append(Formula(f"the {target} page", closest))
    return formulas.agreed(fitting)


def _parsed(url: Json) -> Json:
    """The order and the escaping of a query make no difference."""
    if not isinstance(url, str):
        return url
    address, _, query = url.partition("?")
    return address, matching.query(query)


def _path(question: Question) -> str:
    return "/" + "/".join(question.address[0]) + question.address[1]


def _url(start: str | None, none: Json, target: str, order: str, sized: bool, bare: bool, facts: Facts) -> Json:
    """`sized` names the page size even if the request did not, and `bare` leaves out the first page's number."""
    question, chosen, meanings, last_key = facts[_LISTING]
    size = chosen.size or 0
    offset = {
        "next": chosen.offset + size if chosen.more else None,
        "previous": max(chosen.offset - size, 0) if chosen.offset else None,
        "first": 0,
        "last": max(chosen.total - 1, 0) // size * size if size else 0,
        "same": chosen.offset,
    }[target]
    if offset is None:
        return none
    page = offset // size if size else 0
    numbers = {"page": page + 1, "page from 0": page, "offset": offset, "after": last_key, "page size": size}
    positions = [name for name, meaning in meanings.items() if meaning in numbers and meaning != "page size"]
    sizes = [name for name, meaning in meanings.items() if meaning == "page size" and (sized or name in question.query)]
    position = [name for name in positions if name in question.query][:1] or positions[:1]
    if not position and offset:
        return UNKNOWN
    paging = {name: numbers[meanings[name]] for name in (*([] if bare and not offset else position), *sizes)}
    others = {name: value for name, value in question.query.items() if name not in (*sizes, *positions)}
    query = {
        "sorted": dict(sorted((others | paging).items())),
        "page, size": others | paging,
        "size, page": others | dict(reversed(paging.items())),
        "page first": paging | others,
    }[order]
    address = "" if start is None else start + _path(question)
    return f"{address}?{urlencode(query, safe='$[]')}" if query else address
