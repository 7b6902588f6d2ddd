"""Finding the recording that answers a request, or the reason why none may."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property

from proofkit._standins import matching
from proofkit._standins.entry import HarEntry
from proofkit._standins.matching import Query, Route


class Withheld(Exception):
    def __init__(self, reason: str, explanation: str) -> None:
        super().__init__(f"{reason}: {explanation}")
        self.reason = reason


class Lookup:
    def __init__(self, recordings: Iterable[HarEntry]) -> None:
        self._routes: dict[Route, dict[Query, _Variants]] = defaultdict(lambda: defaultdict(_Variants))
        for recording in recordings:
            self._routes[recording.route][recording.query].recordings.append(recording)

    def take(self, route: Route, query: Query, body: Hashable, *, conditional: bool) -> HarEntry:
        if route not in self._routes:
            if methods := sorted(method for method, path in self._routes if path == route[1]):
                raise Withheld("method-not-recorded", f"the HAR has this path only with {', '.join(methods)}")
            raise Withheld("path-not-recorded", "the HAR has no request for this path")
        if query not in self._routes[route]:
            names = min((_differing(query, recorded) for recorded in self._routes[route]), key=len)
            raise Withheld("query-differs", f"the nearest recording differs in {', '.join(names)}")
        return self._routes[route][query].take(body, conditional)


class _Variants:
    """The recordings of one method, path and query."""

    def __init__(self) -> None:
        self.recordings: list[HarEntry] = []
        self._taken: Counter[Hashable] = Counter()

    @cached_property
    def _by_body(self) -> dict[Hashable, list[HarEntry]]:
        by_body = defaultdict(list)
        for each in self.recordings:
            if each.request_body is not None:
                by_body[matching.body(each.request_body, each.request_type)].append(each)
        return by_body

    def take(self, body: Hashable, conditional: bool) -> HarEntry:
        if body not in self._by_body:
            if any(each.request_body is None for each in self.recordings):
                raise Withheld("body-not-recorded", "the HAR left out the request's body, so it cannot be compared")
            raise Withheld("body-differs", "the HAR has this request only with another body")
        same = self._by_body[body]
        if len(hosts := sorted({each.host for each in same})) > 1:
            raise Withheld("several-hosts", f"it was recorded at {' and '.join(hosts)}; choose one with host=")
        # A browser also lists the requests that it gave up, and those that its cache made conditional.
        answered = [each for each in same if each.status >= 200]
        if not answered:
            raise Withheld("no-response", "the recorded request got no HTTP response")
        if not (usable := [each for each in answered if conditional or not _revalidated(each)]):
            raise Withheld("only-cached", "the HAR has only a 304 for it; record with the browser's cache disabled")
        recording = usable[min(self._taken[body], len(usable) - 1)]
        self._taken[body] += 1
        if recording.body is None:
            raise Withheld("response-not-recorded", "the HAR left out the response's body; save it with content")
        return recording


def is_conditional(header_names: Iterable[str]) -> bool:
    return any(name.lower() in ("if-none-match", "if-modified-since") for name in header_names)


def _revalidated(recording: HarEntry) -> bool:
    return recording.status == 304 and is_conditional(name for name, _ in recording.request_headers)


def _differing(one: Query, other: Query) -> list[str]:
    counts = Counter(one)
    counts.subtract(other)
    return sorted({name.decode(errors="replace") for (name, _), count in counts.items() if count})
