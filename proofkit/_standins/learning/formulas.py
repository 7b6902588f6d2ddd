"""Explaining a recorded value by the facts of its exchange: the request, the object, the time.

Each rule takes every example of the value, and returns a formula that reproduces them all, or None.
"""

import itertools
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, TypeAlias
from urllib.parse import quote

from attrs import frozen

from proofkit._evidence.events import Json
from proofkit._standins.learning.values import ABSENT, UNKNOWN, Gap, identical, is_plain, name, text

Fact: TypeAlias = tuple[str, ...]  # such as ("key",), or ("sent", "title")
Facts: TypeAlias = dict[Fact, Json]
Examples: TypeAlias = Sequence[tuple[Facts, Json]]
Rule: TypeAlias = Callable[[Examples, Sequence[Fact]], "Formula | None"]

KEY: Fact = ("key",)  # of the object that the request is about
VALUE: Fact = ("value",)  # that was refused


@frozen
class Formula:
    words: str
    of: Callable[[Facts], Json]  # UNKNOWN where the examples do not settle it
    kind: Literal["constant", "derived", "generated"] = "derived"


def explain(examples: Examples, facts: Sequence[Fact], rules: Iterable[Rule]) -> Formula | None:
    known = [example for example in examples if example[1] is not UNKNOWN]
    return next(filter(None, (rule(known, facts) for rule in rules)), None) if known else None


def reproduces(formula: Formula, examples: Examples) -> bool:
    """Examples whose facts the recording did not show count neither way, but one must count."""
    seen = False
    for facts, value in examples:
        if (given := formula.of(facts)) is not UNKNOWN:
            if not identical(given, value):
                return False
            seen = True
    return seen


def agreed(formulas: Sequence[Formula]) -> Formula | None:
    """Where the examples allow several formulas, there is an answer only while all of them give the same."""
    if len(formulas) < 2:
        return formulas[0] if formulas else None

    def of(facts: Facts) -> Json:
        first, *others = (formula.of(facts) for formula in formulas)
        return first if all(identical(first, other) for other in others) else UNKNOWN

    return Formula(" or ".join(dict.fromkeys(formula.words for formula in formulas)), of)


def fact(wanted: Fact) -> Formula:
    return Formula(spoken(wanted), lambda facts: facts.get(wanted, ABSENT))


def spoken(wanted: Fact) -> str:
    return name(wanted[1:]) if wanted[0] == "new" else f"{wanted[0]} {name(wanted[1:])}".strip()


def constant(examples: Examples, _: Sequence[Fact]) -> Formula | None:
    value = examples[0][1]
    formula = Formula("left out" if value is ABSENT else text([value])[1:-1], lambda _: value, "constant")
    return formula if reproduces(formula, examples) else None


def plain_constant(examples: Examples, facts: Sequence[Fact]) -> Formula | None:
    return constant(examples, facts) if is_plain(examples[0][1]) else None


def copy(examples: Examples, facts: Sequence[Fact]) -> Formula | None:
    fitting = [formula for formula in map(fact, facts) if reproduces(formula, examples)]
    fixed = plain_constant(examples, facts) if fitting else None
    return agreed([*fitting, fixed] if fixed else fitting)


def _slug(value: str) -> Json:
    return re.sub(r"[^a-z0-9]+", "-", re.sub(r"['’]", "", value.lower())).strip("-") if value.isascii() else UNKNOWN


_CONVERSIONS: dict[str, Callable[[Json], Json]] = {
    "as an integer": lambda value: int(value) if isinstance(value, str) else ABSENT,
    "as a fraction": float,
    "with two decimals": lambda value: f"{float(value):.2f}",
    "as a boolean": lambda value: {"true": True, "false": False}[value],
    "counted": len,
}
_ARITHMETIC = {"times": operator.mul, "plus": operator.add, "minus": operator.sub}


def conversion(examples: Examples, facts: Sequence[Fact]) -> Formula | None:
    """A length or a sum that never varied may be chance, but the same number in another spelling is not."""
    varied = constant(examples, facts) is None
    candidates = [
        _applied(f"{spoken(each)} {words}", convert, each)
        for words, convert in _CONVERSIONS.items()
        if varied or words != "counted"
        for each in facts
    ]
    numbers = [each for each in facts if type(examples[0][0].get(each)) in (int, float)] if varied else []
    calculations = (
        _applied(f"{spoken(one)} {words} {spoken(other)}", calculate, one, other)
        for words, calculate in _ARITHMETIC.items()
        for one, other in itertools.permutations(numbers, 2)
    )
    fitting = [each for each in candidates if reproduces(each, examples)]
    return agreed(fitting or [each for each in calculations if reproduces(each, examples)])


def increment(examples: Examples, facts: Sequence[Fact]) -> Formula | None:
    candidates = (_applied(f"{spoken(each)} plus 1", lambda old: old + 1, each) for each in facts if each[0] == "old")
    return next((each for each in candidates if reproduces(each, examples)), None)


def _applied(words: str, function: Callable[..., Json], *wanted: Fact) -> Formula:
    def of(facts: Facts) -> Json:
        arguments = [facts.get(each, ABSENT) for each in wanted]
        try:
            return UNKNOWN if UNKNOWN in arguments else function(*arguments)
        except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError):
            return Gap.CONTENT  # equals no recorded value, and is never served

    return Formula(words, of)


_SPELLINGS: dict[str, Callable[[Json], Json]] = {
    "": lambda value: value if isinstance(value, str) else f"{value:d}",
    " as a slug": _slug,
    " in lower case": str.lower,
    " in upper case": str.upper,
    " escaped": lambda value: quote(value, safe=""),
    **{f" in {width} digits": f"{{:0{width}d}}".format for width in range(3, 11)},
}


def template(examples: Examples, facts: Sequence[Fact]) -> Formula | None:
    """Text with facts in it, such as "#15" or a URL."""
    if not all(isinstance(value, str) for _, value in examples):
        return None
    varied = constant(examples, facts) is None
    candidates = (each for given, value in examples[:3] for each in _templates(value, given, facts, varied))
    return next((each for each in candidates if reproduces(each, examples)), None)


def _templates(value: str, given: Facts, facts: Sequence[Fact], varied: bool) -> Iterator[Formula]:
    found: list[tuple[list[tuple[int, int]], Formula]] = []
    for each in facts:
        spelt = set()
        for words, spell in _SPELLINGS.items() if type(given.get(each)) in (str, int) else ():
            part = _applied(spoken(each) + words, spell, each)
            if isinstance(word := part.of(given), str) and word and word not in spelt and word in value:
                spelt.add(word)
                if varied or len(word) > 2 or each in (KEY, VALUE):
                    edges = (r"(?<!\d)", r"(?!\d)") if varied else (r"(?<![^\W_])(?<!\d\.)", r"(?![^\W_]|\.\d)")
                    if spans := [match.span() for match in re.finditer(re.escape(word).join(edges), value)]:
                        found.append((spans, part))
    found = sorted(found, key=lambda each: each[0][0][0] - each[0][0][1])[:8]  # the longest first
    for size in (3, 2, 1):
        for chosen in itertools.combinations(found, size):
            for picks in itertools.product(
                *([spans, spans[-1:], spans[:1]][: 2 * len(spans) - 1] for spans, _ in chosen)
            ):
                parts = [(span, part) for spans, (_, part) in zip(picks, chosen, strict=True) for span in spans]
                if formula := _filled(value, sorted(parts, key=lambda each: each[0])):
                    yield formula


def _filled(value: str, parts: Sequence[tuple[tuple[int, int], Formula]]) -> Formula | None:
    edges = [0, *(edge for span, _ in parts for edge in span), len(value)]
    if edges != sorted(edges):
        return None
    fixed = [value[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def joined(words: Sequence[Json]) -> Json:
        if gap := next((word for word in words if isinstance(word, Gap)), None):
            return gap
        return "".join(itertools.chain(*zip(fixed, [*words, ""], strict=True)))

    words = joined([f"{{{part.words}}}" for _, part in parts])
    return Formula(f'"{words}"', lambda facts: joined([part.of(facts) for _, part in parts]))


def structure(rules: Sequence[Rule]) -> Rule:
    """A rule for objects and lists, which explains each of their parts by `rules`."""

    def rule(examples: Examples, facts: Sequence[Fact]) -> Formula | None:
        values, fixed = [value for _, value in examples], constant(examples, facts)
        if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
            examples = [(given, dict(enumerate(value))) for given, value in examples]
        elif not all(isinstance(value, dict) for value in values):
            return None
        parts = {}
        for key in dict.fromkeys(itertools.chain(*sorted((value for _, value in examples), key=len, reverse=True))):
            if not (part := explain([(given, value.get(key, ABSENT)) for given, value in examples], facts, rules)):
                return None
            parts[key] = part
        as_list = isinstance(values[0], list)

        def of(given: Facts) -> Json:
            made = {key: value for key, part in parts.items() if (value := part.of(given)) is not ABSENT}
            return UNKNOWN if UNKNOWN in made.values() else list(made.values()) if as_list else made

        return fixed if all(part.kind == "constant" for part in parts.values()) else Formula("made of parts", of)

    return rule


def cases(rules: Sequence[Rule]) -> Rule:
    """A rule for a value that depends on a flag or a state, such as a time that is null until `done` is true."""

    def rule(examples: Examples, facts: Sequence[Fact]) -> Formula | None:
        return agreed(list(filter(None, (_by_case(each, examples, facts, rules) for each in facts))))

    return rule


def _by_case(switch: Fact, examples: Examples, facts: Sequence[Fact], rules: Sequence[Rule]) -> Formula | None:
    groups: dict[str | bool, list[tuple[Facts, Json]]] = defaultdict(list)
    for example in examples:
        if not isinstance(case := example[0].get(switch), str | bool) or len(groups) > 4:
            return None
        groups[case].append(example)
    if not 1 < len(groups) <= len(examples) - 2:  # a case for each example would explain anything
        return None
    formulas = {case: formula for case, group in groups.items() if (formula := explain(group, facts, rules))}

    def of(given: Facts) -> Json:
        case = given.get(switch)
        return formulas[case].of(given) if isinstance(case, str | bool) and case in formulas else UNKNOWN

    return Formula(f"according to {spoken(switch)}", of) if len(formulas) == len(groups) else None
