"""Values that a service makes up: times, counters and random ids. Only their form can be reproduced."""

import random
import re
import string
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from email.utils import formatdate, parsedate_to_datetime
from itertools import pairwise

from proofkit._evidence.events import Json
from proofkit._standins.learning.formulas import Examples, Fact, Facts, Formula, constant

NOW: Fact = ("now",)  # as Unix time
MADE: Fact = ("made",)  # how many objects the collection has made before
SEED: Fact = ("seed",)  # differs from one write to the next

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?)?")
_UUID = re.compile(r"(.*?)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ALPHABETS = (string.digits, string.digits + "abcdef", string.digits + "ABCDEF")
_SLACK = 5  # seconds between the recorder's clock and the service's, beyond a steady difference
_DAY = 86400


def clock(examples: Examples, facts: Sequence[Fact]) -> Formula | None:
    """The time of the request, or a steady way ahead of it."""
    try:
        leads = [_seconds(value) - given[NOW] for given, value in examples]
        like = max((value for _, value in examples), key=lambda value: len(str(value)))
        spell = _speller(like)
    except (TypeError, ValueError, KeyError, OverflowError):
        return None
    only_date = len(str(like)) == 10 and isinstance(like, str)
    steady = max(leads) - min(leads) <= (_DAY if only_date else _SLACK)
    current = abs(leads[0]) < _DAY
    if not examples[0][0][NOW]:  # the HAR has no times
        steady, current = leads == sorted(leads), False
    if not steady or (constant(examples, facts) and not current):
        return None
    lead = max(leads)
    if only_date:
        lead = -(-lead // _DAY) * _DAY
    return Formula("the time", lambda given: spell(given[NOW] + lead), "generated")


def _seconds(value: Json) -> float:
    if isinstance(value, str) and not value.isdigit():
        moment = datetime.fromisoformat(value) if _ISO.fullmatch(value) else parsedate_to_datetime(value)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return float(value) / _per_second(value)


def _per_second(number: Json) -> int:
    for scale in (1, 10**3, 10**6, 10**9):
        if 10**9 < float(number) / scale < 4 * 10**9:
            return scale
    raise ValueError


def _speller(like: Json) -> Callable[[float], Json]:
    if not isinstance(like, str) or like.isdigit():
        scale, kind = _per_second(like), type(like)
        return lambda seconds: round(seconds * scale, 3) if kind is float else kind(int(seconds * scale))
    if not (form := _ISO.fullmatch(like)):
        return lambda seconds: formatdate(seconds, usegmt=True)
    between, fraction, zone = form.groups("")
    offset = datetime.fromisoformat(like).utcoffset() or timedelta()

    def spell(seconds: float) -> str:
        moment = datetime.fromtimestamp(seconds, UTC) + offset
        time = f"{between}{moment:%H:%M:%S}{f'.{moment:%f}000'[: len(fraction)]}{zone}"
        return f"{moment:%Y-%m-%d}{time if between else ''}"

    return spell


def counter(examples: Examples, _: Sequence[Fact]) -> Formula | None:
    """A number that rises with each new object, perhaps after a prefix. It goes on from the recorded ones."""
    values = [value for _, value in examples]
    matches = [re.fullmatch(r"(\D*|.*[-_])(\d{1,18})", str(value)) for value in values if type(value) in (int, str)]
    parts = [match.groups() for match in matches if match]
    if len(parts) < len(values) or len({prefix for prefix, _ in parts}) > 1:
        return None
    numbers = {given[MADE]: int(digits) for (given, _), (_, digits) in zip(examples, parts, strict=True)}
    if not all(one < other for one, other in pairwise(numbers.values())):
        return None
    (prefix, digits), last = parts[0], max(numbers)

    def of(given: Facts) -> Json:
        number = numbers.get(given[MADE], numbers[last] + abs(given[MADE] - last))
        return number if isinstance(values[0], int) else f"{prefix}{number:0{len(digits)}}"

    return Formula(f"a counter from {values[0]}", of, "generated")


def steady_counter(examples: Examples, facts: Sequence[Fact]) -> Formula | None:
    """Any amounts may happen to rise, so a member that is not the key must rise by exactly one."""
    if len(examples) < 2 or MADE not in examples[0][0] or not (formula := counter(examples, facts)):
        return None
    starts = {int(re.findall(r"\d+", str(value))[-1]) - given[MADE] for given, value in examples}
    return formula if len(starts) == 1 else None


def token(examples: Examples, facts: Sequence[Fact]) -> Formula | None:
    """A member other than the key must look random, or it may be worked out from the request in some unknown way."""
    words = [str(value) for _, value in examples]
    changes = sum(len(re.findall(r"(?=\d[a-zA-Z]|[a-zA-Z]\d|[a-z][A-Z])", word)) for word in words)
    return random_key(examples, facts) if changes >= 2 * len(words) and len(words[0]) >= 8 else None


def random_key(examples: Examples, _: Sequence[Fact]) -> Formula | None:
    """Random characters of one length, perhaps after a prefix. The same writes get the same ones."""
    values = [value for _, value in examples]
    if not all(isinstance(value, str) for value in values) or len(set(values)) < len(values):
        return None
    if len({len(value) for value in values}) > 1 or SEED not in examples[0][0]:
        return None

    def dice(given: Facts) -> random.Random:
        return random.Random(f"{given[SEED]} {values[0]}")

    if all(_UUID.fullmatch(value) and value[:-36] == values[0][:-36] for value in values):
        start = values[0][:-36]
        return Formula("a UUID", lambda f: f"{start}{uuid.UUID(int=dice(f).getrandbits(128), version=4)}", "generated")
    prefixes = {"".join(re.findall(r"^[a-z_/]+[_/-]", value)) for value in values}
    prefix = prefixes.pop() if len(prefixes) == 1 else ""
    rests = [value.removeprefix(prefix) for value in values]
    used = set("".join(rests))
    worded = not re.search(r"\d|[a-z][A-Z]", "".join(rests)) and not used <= set(string.hexdigits)
    if worded or not all(re.fullmatch(r"[\w-]{4,}", rest, re.ASCII) for rest in rests):
        return None
    classes = (each for each in (string.digits, string.ascii_lowercase, string.ascii_uppercase) if used & set(each))
    alphabet = next((each for each in _ALPHABETS if used <= set(each)), "".join(classes))
    words = f"{len(rests[0])} random characters" + (f" after {prefix}" if prefix else "")
    return Formula(words, lambda given: prefix + "".join(dice(given).choices(alphabet, k=len(rests[0]))), "generated")
