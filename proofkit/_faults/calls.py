"""The calls that a ledger describes, as evidence: where each came from, what it asked for, and what it served."""

import bisect
import hmac
import itertools
import re
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from attrs import Factory, field, frozen

from proofkit._evidence.events import Access, Call, Frame, Phase
from proofkit._evidence.journal import Journal, Port
from proofkit._faults.ledger import TRACED, Ledger
from proofkit._faults.records import CodeRoots, Launched

_FIRST_CALLS = 100
_NEAR_SKIP = 20
_OF_EACH_SITE = 2
_MOST_CALLS = 300
_MOST_VALUES, _MOST_WORDS = 4, 8
_SETTING = re.compile(r"(?i)time_?out|retr(y|ies)|attempt|tries|delay|backoff")  # says how to ask, not what
_CLOCK = re.compile(r"\d\d:\d\d:\d\d[.\d]*|\d{9,}")


@frozen
class Span:
    """A journal event that is never published: something that the scenario did."""

    label: str
    action: str  # see Call
    began: float  # Unix time, since a request can be over within a millisecond
    ended: float
    test: str = ""
    step: str = ""  # if it begins one


class Spans:
    def __init__(self, journal: Journal) -> None:
        self._all = sorted(journal.read(Span), key=lambda span: (span.began, bool(span.test)))
        self._steps = [span for span in self._all if span.step]

    def at(self, time: float) -> Span | None:
        index = bisect.bisect_right(self._all, time, key=lambda span: span.began) - 1
        return self._all[index] if index >= 0 and time <= self._all[index].ended else None

    def step_at(self, time: float) -> str:
        index = bisect.bisect_right(self._steps, time, key=lambda span: span.began) - 1
        return self._steps[index].step if index >= 0 else ""


def phase_of(launched: Launched | None, *, starting: bool) -> Phase:
    is_command = launched and launched.server is None and not launched.page
    return "start-up" if starting else "command" if is_command else "scenario"


@frozen
class DigestKey:
    """A journal event that is never published: the random key under which one run digests arguments.

    Without it a digest says only which words are equal, so nobody can look up a PIN by trying them all.
    """

    secret: str = field(default=Factory(secrets.token_hex), repr=False)

    def digest(self, word: str) -> str:
        return hmac.digest(self.secret.encode(), word.encode(errors="replace"), "sha256").hex()[:8]

    @property
    def name(self) -> str:
        return self.digest("")


def calls_of(journal: Journal, ledger: Ledger) -> tuple[Call, ...]:
    if not (details := list(_abridged(ledger))):
        return ()
    launches = {str(launched.folder): launched for launched in journal.read(Launched)}
    earlier = [0, *itertools.accumulate(ledger.calls())]
    spans, arguments = Spans(journal), _Arguments(journal)

    def call(detail: dict[str, Any]) -> Call:
        launched, at = launches.get(detail.get("launch", "")), journal.at(detail["time"])
        step, frames = spans.at(detail["time"]), tuple(Frame(*each) for each in detail["frames"])
        return Call(
            number=earlier[detail["arming"] - 1] + detail["rank"],
            fired=ledger.fires(detail["rank"]),
            at=at,
            phase=phase_of(launched, starting=detail["starting"]),
            program=launched.label if launched else "",
            pid=detail.get("pid", 0),
            caller=detail.get("caller") or str(next(iter(frames), "")),
            frames=frames,
            library_frames=tuple(Frame(*each) for each in detail.get("library_frames", ())),
            values=arguments.digested(detail["values"]),
            key=arguments.key.name,
            during=step.label if step else "",
            action=step.action if step else "",
            test=step.test if step else "",
            step=spans.step_at(detail["time"]),
            access=Access(*detail["access"]) if detail.get("access") else None,
            arming=detail["arming"],
            nth=detail["nth"],
        )

    return tuple(map(call, details))


def _abridged(ledger: Ledger) -> Iterator[dict[str, Any]]:
    """The first calls, those around the first firing, and some from every site, so that a poller hides none."""
    seen: Counter[object] = Counter()
    kept = 0
    for index, detail in enumerate(ledger.details()):
        seen[site := (detail["arming"], *map(tuple, detail["frames"]))] += 1
        is_near = abs(detail["rank"] - ledger.skip) <= _NEAR_SKIP
        is_telling = index < _FIRST_CALLS or is_near or seen[site] <= _OF_EACH_SITE
        if ledger.detailed == TRACED or (is_telling and kept < _MOST_CALLS):
            kept += 1
            yield {**detail, "nth": seen[site]}


class _Arguments:
    def __init__(self, journal: Journal) -> None:
        self.key = next(journal.read(DigestKey), DigestKey())
        self._redactor = journal.redactor()
        self._ports = {str(port.number) for port in journal.read(Port)}
        self._folders = [str(path) for roots in journal.read(CodeRoots) for path in (roots.checkout, roots.scratch)]

    def digested(self, values: Iterable[tuple[str, str | int]]) -> dict[str, str]:
        """The outermost texts, and the numbers under names that start with #. A secret is not even digested."""
        words = {
            name if isinstance(value, str) and len(value) > 2 else f"#{name}": self._words(str(value))
            for name, value in values
            if not (_SETTING.search(name) or self._redactor.holds_secret(name, str(value)))
        }
        depth = min((_depth(name) for name in words if not name.startswith("#")), default=9)
        telling = [(name, each) for name, each in words.items() if each and _depth(name) <= depth]
        return dict(telling[:_MOST_VALUES])

    def _words(self, text: str) -> str:
        """The digests of a text's words, less those that differ from cell to cell."""
        for folder in self._folders:
            text = text.replace(folder, "")
        words = [word for word in re.findall(r"[^\W]+", _CLOCK.sub("", text)) if word not in self._ports]
        if words[_MOST_WORDS:]:
            words[_MOST_WORDS // 2 : -_MOST_WORDS // 2] = []
        return " ".join(map(self.key.digest, words))


def _depth(name: str) -> int:
    return len(re.findall(r"[.\[]", name))
