"""Finding the recording that answers a request, or the reason why none may."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from proofkit._standins import matching
from proofkit._standins.entry import HarEntry, header
from proofkit._standins.matching import Asked, Query, Route
from proofkit._words import listed


class Withheld(Exception):
    def __init__(self, reason: str, explanation: str, *, refused: bool = False) -> None:
        super().__init__(f"{reason}: {explanation}")
        self.reason = reason
        self.refused = refused  # the service would have refused it, so it can have changed nothing


class Lookup:
    """Replays a HAR word for word."""

    def __init__(self, recordings: Sequence[HarEntry]) -> None:
        self._routes: dict[Route, dict[Query, list[HarEntry]]] = defaultdict(lambda: defaultdict(list))
        for recording in recordings:
            self._routes[recording.asked.route][recording.asked.query].append(recording)
        # A browser sends its cookies to public pages too, so one counts only if no request came without it.
        self._optional = set() if all("cookie" in each.asked.credentials for each in recordings) else {"cookie"}
        self._served: Counter[HarEntry] = Counter()
        self._repeated: Asked | None = None  # a write that the service takes, and may have done twice
        self._unexplained: dict[frozenset[bytes], Asked] = {}  # writes whose effect is not known, by their subject

    def answer(self, asked: Asked) -> HarEntry:
        """The next of the answers to this request. The last one stays, unless the request changed something."""
        answers = self.answers(asked)
        self.require_unchanged(asked)
        recording = answers[min(self._served[answers[0]], len(answers) - 1)]
        self._served[answers[0]] += 1
        if self._served[answers[0]] > len(answers) and _changed_something(recording):
            if asked.route[0] not in ("PUT", "DELETE"):  # these leave the same state each time
                self._repeated = asked
            raise Withheld("write-repeated", "the HAR does not show it sent this often; record that, or use learn=True")
        return whole(recording)

    def lose_track(self, write: Asked) -> None:
        """From now on, withhold the reads that this write may have changed."""
        self._unexplained.setdefault(matching.subject(write.route[1]), write)

    def answers(self, asked: Asked) -> list[HarEntry]:
        """Every recording of this request that may answer it, in order."""
        recordings = self._with_same_url(asked)
        for narrow in (_with_same_body, from_one_host, _answered, self._with_same_credentials, _with_same_range):
            recordings = narrow(recordings, asked)
        return _preferring(recordings, lambda each: _same_variant(each, asked))

    def missing_credentials(self, recordings: Iterable[HarEntry], asked: Asked) -> Withheld | None:
        """The refusal of a request that lacks a credential which each of these recordings had."""
        missing = min(
            (each.asked.credentials - asked.credentials - self._optional for each in recordings), key=len, default=()
        )
        names = listed([name.title() for name in sorted(missing)])
        return Withheld("credential-missing", f"it lacks {names}, which every recording of it had") if missing else None

    def _with_same_url(self, asked: Asked) -> list[HarEntry]:
        if asked.route not in self._routes:
            if methods := sorted(method for method, path in self._routes if path == asked.route[1]):
                raise Withheld("method-not-recorded", f"the HAR has this path only with {', '.join(methods)}")
            raise Withheld("path-not-recorded", "the HAR has no request for this path")
        if asked.query not in (queries := self._routes[asked.route]):
            names = min((_differing(asked.query, recorded) for recorded in queries), key=len)
            raise Withheld("query-differs", f"the nearest recording differs in {', '.join(names)}")
        return queries[asked.query]

    def _with_same_credentials(self, recordings: list[HarEntry], asked: Asked) -> list[HarEntry]:
        if refusal := self.missing_credentials(recordings, asked):
            raise refusal
        sent = asked.credentials - self._optional
        allowed = [each for each in recordings if each.asked.credentials - self._optional <= sent]
        return _preferring(allowed, lambda each: each.asked.credentials - self._optional == sent)

    def require_unchanged(self, asked: Asked) -> None:
        if self._repeated:
            raise Withheld("after-unknown-write", f"{self._repeated} was sent more often than the HAR has it")
        for subject, write in () if asked.writes else self._unexplained.items():
            if matching.related(subject, matching.subject(asked.route[1])):
                raise Withheld("after-unknown-write", f"{write}, which the HAR does not explain, may have changed it")


def whole(recording: HarEntry) -> HarEntry:
    if recording.body is None:
        raise Withheld("response-not-recorded", "the HAR left out the response's body; save it with content")
    if recording.cut_short:
        raise Withheld(
            "response-cut-short",
            f"the HAR has only the first {len(recording.body):,} bytes of the response; raise the recorder's limit, "
            "or correct the sizes in an entry that you edited",
        )
    return recording


def _changed_something(recording: HarEntry) -> bool:
    """Whether the same request may get another answer the next time, because of what this one did."""
    if recording.status >= 400 or not recording.asked.writes or recording.asked.only_asks:
        return False
    return recording.asked.route[0] != "PUT" or recording.status == 201


def _with_same_body(recordings: list[HarEntry], asked: Asked) -> list[HarEntry]:
    if same := [each for each in recordings if each.asked.body == asked.body]:
        return same
    if any(each.asked.content is None for each in recordings):
        raise Withheld("body-not-recorded", "the HAR left out the request's body, so it cannot be compared")
    raise Withheld("body-differs", "the HAR has this request only with another body")


def from_one_host(recordings: list[HarEntry], _: Asked) -> list[HarEntry]:
    if len(hosts := sorted({each.host for each in recordings})) > 1:
        raise Withheld("several-hosts", f"it was recorded at {listed(hosts)}; choose one with host=")
    return recordings


def _answered(recordings: list[HarEntry], asked: Asked) -> list[HarEntry]:
    """A browser also lists the requests that it gave up, and those that its cache made conditional."""
    if not (answered := [each for each in recordings if each.status >= 200]):
        raise Withheld("no-response", "the recorded request got no HTTP response")
    if usable := [
        each for each in answered if asked.conditional or not (each.status == 304 and each.asked.conditional)
    ]:
        return usable
    raise Withheld("only-cached", "the HAR has only a 304 for it; record with the browser's cache disabled")


def _with_same_range(recordings: list[HarEntry], asked: Asked) -> list[HarEntry]:
    """A server may answer any range with the whole, but never with another part."""
    same = [each for each in recordings if each.asked.range == asked.range]
    if usable := same or [each for each in recordings if each.status not in (206, 416)]:
        return usable
    ranges = listed(list(dict.fromkeys(each.asked.range for each in recordings)))
    raise Withheld("range-differs", f"the HAR has only the parts {ranges}")


def _same_variant(recording: HarEntry, asked: Asked) -> bool:
    """Whether the headers that choose a format or a language, or that the answer says it varies with, are the same."""
    varies = {name.strip() for name in header(recording.headers, "vary").lower().split(",")}
    names = (varies | {"accept", "accept-language"}) - {"accept-encoding", "origin", "user-agent"}
    return all(recording.asked.headers.get(name) == asked.headers.get(name) for name in names)


def _preferring(recordings: list[HarEntry], wanted: Callable[[HarEntry], bool]) -> list[HarEntry]:
    return list(filter(wanted, recordings)) or recordings


def _differing(one: Query, other: Query) -> list[str]:
    counts = Counter(one)
    counts.subtract(other)
    return sorted({name.decode(errors="replace") for (name, _), count in counts.items() if count})
