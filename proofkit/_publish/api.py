"""GitHub's API: patient with rate limits and outages, and careful where the token goes."""

import itertools
import json
import ssl
import time
from collections.abc import Callable, Iterator
from email.utils import parsedate_to_datetime
from typing import Any, Protocol

import httpx2

from proofkit._errors import ProofkitError, UsageError
from proofkit._secrets import Redactor, Secret, environment_secrets
from proofkit._version import __version__

USER_AGENT = f"proofkit/{__version__}"

_ATTEMPTS = 5
_LONGEST_WAIT = 600
_SECONDARY_LIMIT_WAIT = 60  # what GitHub asks for when it names no time
_TIMEOUT = 120
_REDIRECTS = 3
_PAGES = 500
_NO_ANSWER = 0  # in place of a status
_REMEDIES = {
    401: "The token is wrong or has expired. Set GITHUB_TOKEN, or run `gh auth login`.",
    403: "The token needs write access to pull requests and, for --storage branch, to contents.",
    404: "Check --github-repo and --pr, and that the token has access to that repository.",
}


class Listener(Protocol):
    """Whoever is told how publishing goes."""

    def say(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...


class Refused(ProofkitError):
    """GitHub understood a request and said no."""

    def __init__(self, request: str, status: int, said: str) -> None:
        super().__init__(f"GitHub refused {request} with {status}: {said}\n{_REMEDIES.get(status, '')}".strip())
        self.status = status
        self.read_only = status == 403 and not request.startswith("GET") and "not accessible" in said.lower()
        self.too_long = status == 422 and "too long" in said.lower()


class Api:
    def __init__(self, url: str, token: str, listener: Listener) -> None:
        self.url, self.token = url, token
        self.redact = Redactor([Secret("token", token), *environment_secrets()]).text
        self._listener = listener
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {token}",
            "User-Agent": USER_AGENT,
            "X-GitHub-Api-Version": "2022-11-28",
        }
        try:
            self._client = httpx2.Client(headers=headers, timeout=_TIMEOUT)
        except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
            remedy = "Check SSL_CERT_FILE, HTTPS_PROXY and ALL_PROXY."
            raise UsageError(f"Cannot prepare a connection to GitHub: {self.redact(str(error))}\n{remedy}") from None

    def close(self) -> None:
        self._client.close()

    def send(self, method: str, path: str, body: object = None, *, landed: Callable[[], Any] = lambda: None) -> Any:
        """The JSON answer. A request that failed may still have been obeyed: if `landed` finds so, it is not resent."""
        return parsed(self._retried(method, self.url + path, body, landed).content)

    def pages(self, path: str) -> Iterator[Any]:
        """The items of every page. Pages are asked for by number, since a link could lead to another host."""
        for page in range(1, _PAGES + 1):
            answer = self._retried("GET", f"{self.url}{path}?per_page=100&page={page}")
            yield from (items := member(parsed(answer.content), list))
            if not items or "next" not in answer.links:
                return
        raise ProofkitError(f"GitHub lists more than {_PAGES} pages at {path}. Check GITHUB_API_URL.")

    def graphql(self, query: str) -> Any:
        return parsed(self._retried("POST", self.url.removesuffix("/v3") + "/graphql", {"query": query}).content)

    def _retried(
        self, method: str, address: str, body: object = None, landed: Callable[[], Any] = lambda: None
    ) -> httpx2.Response:
        url = httpx2.URL(address)
        request, host = f"{method} {url.path}", url.netloc.decode()
        for attempt in itertools.count():
            answer = self._redirected(method, url, body)
            if answer.is_success:
                break
            status, said = answer.status_code, self.redact(_reason(answer))
            if (wait := _rate_limit_wait(answer, attempt)) is not None:
                trouble = f"GitHub's rate limit stopped {request}"
            elif status == _NO_ANSWER or answer.is_server_error:
                failure = f"did not answer {request}" if status == _NO_ANSWER else f"answered {request} with {status}"
                trouble = f"{host} {failure} ({said})"
                wait = _seconds(answer.headers.get("Retry-After")) or 2**attempt
            else:
                raise Refused(request, status, said)
            if wait > _LONGEST_WAIT:
                raise ProofkitError(f"{trouble}. Publish again in {wait / 60:.0f} minutes.")
            if attempt + 1 == _ATTEMPTS:
                raise ProofkitError(f"{trouble}, {_ATTEMPTS} times over. Publish again later.")
            self._listener.say(f"{trouble}. Trying again in {wait:.0f} s.")
            time.sleep(wait)
            if status not in (403, 429) and (found := landed()):
                return httpx2.Response(200, json=found)
        return answer

    def _redirected(self, method: str, url: httpx2.URL, body: object) -> httpx2.Response:
        """A renamed repository answers with a redirect. Following it as a browser does would make a POST a GET."""
        for _ in range(_REDIRECTS):
            try:
                answer = self._client.request(method, url, json=body)
            except httpx2.RequestError as error:
                if untrusted := _certificate_error(error):
                    raise ProofkitError(
                        f"The certificate of {url.host} is not trusted: {untrusted.verify_message}\nCheck "
                        "GITHUB_API_URL, or set SSL_CERT_FILE to the certificate of the authority that signed it."
                    ) from None
                return httpx2.Response(_NO_ANSWER, json={"message": str(error) or type(error).__name__})
            if not answer.next_request:
                break
            moved = answer.next_request.url
            if (moved.scheme, moved.netloc) != (url.scheme, url.netloc):
                raise ProofkitError(
                    f"{self.url} redirected to {moved.netloc.decode()}, and the token goes only to the API's own host. "
                    "Check GITHUB_API_URL."
                )
            url = moved
        return answer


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


def _certificate_error(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error


def _reason(answer: httpx2.Response) -> str:
    data = data if isinstance(data := parsed(answer.content), dict) else {}
    errors = data["errors"] if isinstance(data.get("errors"), list) else []
    details = [error.get("message") if isinstance(error, dict) else error for error in errors]
    return "; ".join(str(part) for part in (data.get("message"), *details) if part) or "no reason given"


def _rate_limit_wait(answer: httpx2.Response, attempt: int) -> float | None:
    if answer.status_code not in (403, 429):
        return None
    if (after := _seconds(answer.headers.get("Retry-After"))) is not None:
        return after
    if answer.headers.get("X-RateLimit-Remaining") == "0" and (
        reset := _seconds(answer.headers.get("X-RateLimit-Reset"))
    ):
        return max(reset - _servers_clock(answer), 0) + 1
    if answer.status_code == 429 or "rate limit" in _reason(answer).lower():
        return float(_SECONDARY_LIMIT_WAIT * 2**attempt)
    return None


def _servers_clock(answer: httpx2.Response) -> float:
    try:
        return parsedate_to_datetime(answer.headers.get("Date", "")).timestamp()
    except ValueError:
        return time.time()


def _seconds(header: str | None) -> float | None:
    return float(header) if header and header.isascii() and header.isdigit() else None
