"""GitHub's API: patient with rate limits and outages, and careful where the token goes."""

import contextlib
import http.client
import itertools
import json
import time
import urllib.request
from collections.abc import Callable, Iterator
from email.message import Message
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urljoin, urlsplit

from attrs import frozen

from proofkit._errors import ProofkitError
from proofkit._publish.listener import Listener
from proofkit._secrets.redact import Redactor, environment_secrets
from proofkit._secrets.secret import Secret
from proofkit._version import __version__

_ATTEMPTS = 5
_LONGEST_WAIT = 600
_SECONDARY_LIMIT_WAIT = 60  # what GitHub asks for when it names no time
_TIMEOUT = 120
_REDIRECTS = 3
_PAGES = 500
_REMEDIES = {
    401: "The token is wrong or has expired. Set GITHUB_TOKEN, or run `gh auth login`.",
    403: "The token needs write access to pull requests and, for --storage branch, to contents.",
    404: "Check --github-repo and --pr, and that the token has access to that repository.",
}


class Refused(ProofkitError):
    """GitHub understood a request and said no."""

    def __init__(self, request: str, status: int, said: str) -> None:
        super().__init__(f"GitHub refused {request} with {status}: {said}\n{_REMEDIES.get(status, '')}".strip())
        self.status = status
        self.read_only = status == 403 and not request.startswith("GET") and "not accessible" in said.lower()
        self.too_long = status == 422 and "too long" in said.lower()


@frozen
class _Answer:
    status: int  # 0 if none came
    headers: Message
    data: Any  # None if it was not JSON

    @property
    def said(self) -> str:
        data = self.data if isinstance(self.data, dict) else {}
        errors = data["errors"] if isinstance(data.get("errors"), list) else []
        details = [error.get("message") if isinstance(error, dict) else error for error in errors]
        return "; ".join(str(part) for part in (data.get("message"), *details) if part) or "no reason given"


class _EveryStatus(urllib.request.HTTPErrorProcessor):
    """urllib would follow a redirect by itself, and take the token along to any host."""

    def http_response(self, request: urllib.request.Request, response: Any) -> Any:
        return response

    https_response = http_response


class Api:
    def __init__(self, url: str, token: str, listener: Listener) -> None:
        self.url, self.token = url, token
        self.redact = Redactor([Secret("token", token), *environment_secrets()]).text
        self._listener = listener
        self._opener = urllib.request.build_opener(_EveryStatus)

    def send(self, method: str, path: str, body: object = None, *, landed: Callable[[], Any] = lambda: None) -> Any:
        """The JSON answer. A request that failed may still have been obeyed: if `landed` finds so, it is not resent."""
        return self._patiently(method, self.url + path, body, landed).data

    def pages(self, path: str) -> Iterator[Any]:
        """The items of every page. Pages are asked for by number, since a link could lead to another host."""
        for page in range(1, _PAGES + 1):
            answer = self._patiently("GET", f"{self.url}{path}?per_page=100&page={page}")
            yield from member(answer.data, list)
            if not answer.data or 'rel="next"' not in answer.headers.get("Link", ""):
                return
        raise ProofkitError(f"GitHub lists more than {_PAGES} pages at {path}. Check GITHUB_API_URL.")

    def graphql(self, query: str) -> Any:
        return self._patiently("POST", self.url.removesuffix("/v3") + "/graphql", {"query": query}).data

    def _patiently(
        self, method: str, url: str, body: object = None, landed: Callable[[], Any] = lambda: None
    ) -> _Answer:
        request = f"{method} {urlsplit(url).path}"
        for attempt in itertools.count():
            answer = self._following(method, url, body)
            if 200 <= answer.status < 300:
                break
            said = self.redact(answer.said)
            if (wait := _rate_limit_wait(answer, attempt)) is not None:
                trouble = f"GitHub's rate limit stopped {request}"
            elif answer.status == 0 or answer.status >= 500:
                failure = f"answered {request} with {answer.status}" if answer.status else f"did not answer {request}"
                trouble = f"{urlsplit(url).netloc} {failure} ({said})"
                wait = _seconds(answer.headers.get("Retry-After")) or 2**attempt
            else:
                raise Refused(request, answer.status, said)
            if wait > _LONGEST_WAIT:
                raise ProofkitError(f"{trouble}. Publish again in {wait / 60:.0f} minutes.")
            if attempt + 1 == _ATTEMPTS:
                raise ProofkitError(f"{trouble}, {_ATTEMPTS} times over. Publish again later.")
            self._listener.say(f"{trouble}. Trying again in {wait:.0f} s.")
            time.sleep(wait)
            if answer.status not in (403, 429) and (found := landed()):
                return _Answer(200, Message(), found)
        return answer

    def _following(self, method: str, url: str, body: object) -> _Answer:
        """A repository that was renamed or moved answers with a redirect."""
        for _ in range(_REDIRECTS):
            answer = self._once(method, url, body)
            if answer.status not in (301, 302, 307, 308):
                break
            with contextlib.suppress(ValueError):
                url = urljoin(url, answer.headers.get("Location", ""))
            if urlsplit(url)[:2] != urlsplit(self.url)[:2]:
                raise ProofkitError(
                    f"{self.url} redirected to {urlsplit(url).netloc}, and the token goes only to the API's own host. "
                    "Check GITHUB_API_URL."
                )
        return answer

    def _once(self, method: str, url: str, body: object) -> _Answer:
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "User-Agent": f"proofkit/{__version__}",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        request = urllib.request.Request(
            url, None if body is None else json.dumps(body).encode(), headers, method=method
        )
        try:
            with self._opener.open(request, timeout=_TIMEOUT) as response:
                return _Answer(response.status, response.headers, parsed(response.read()))
        except (OSError, http.client.HTTPException) as error:
            return _Answer(0, Message(), {"message": str(getattr(error, "reason", error)) or type(error).__name__})


def member(data: Any, kind: type, *names: str) -> Any:
    """A part of an answer that GitHub always sends."""
    for name in names:
        data = data.get(name) if isinstance(data, dict) else None
    if not isinstance(data, kind):
        lacking = ".".join(names) or kind.__name__
        raise ProofkitError(f"An answer has no {lacking}, so it is not from GitHub's API. Check GITHUB_API_URL.")
    return data


def parsed(content: bytes | str) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def _rate_limit_wait(answer: _Answer, attempt: int) -> float | None:
    if answer.status not in (403, 429):
        return None
    if (after := _seconds(answer.headers.get("Retry-After"))) is not None:
        return after
    if answer.headers.get("X-RateLimit-Remaining") == "0" and (
        reset := _seconds(answer.headers.get("X-RateLimit-Reset"))
    ):
        return max(reset - _servers_clock(answer), 0) + 1
    if answer.status == 429 or "rate limit" in answer.said.lower():
        return float(_SECONDARY_LIMIT_WAIT * 2**attempt)
    return None


def _servers_clock(answer: _Answer) -> float:
    try:
        return parsedate_to_datetime(answer.headers.get("Date", "")).timestamp()
    except ValueError:
        return time.time()


def _seconds(header: str | None) -> float | None:
    return float(header) if header and header.isascii() and header.isdigit() else None
