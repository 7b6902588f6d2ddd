"""The request methods of a server and of its sessions."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, TypedDict, Unpack

from proofkit._errors import ProofkitError
from proofkit._evidence.events import Exchange, Output
from proofkit._requests import cookies, spelling
from proofkit._requests.origin import Origin
from proofkit._requests.response import Response, outcome, response
from proofkit._requests.spelling import Fields, Files, Scalar
from proofkit._requests.wire import RawResponse
from proofkit._scenario import require
from proofkit._scenario.marks import marked

if TYPE_CHECKING:
    from playwright.sync_api import Page

__all__ = ["Client", "Response", "Session"]

_LONGEST_QUOTE = 2000


class RequestOptions(TypedDict, total=False):
    json: object
    data: str | bytes | Fields | None
    files: Files | None
    params: Fields | None
    headers: Mapping[str, Scalar] | None
    page: "Page | None"
    expect: int | Iterable[int] | None
    timeout: float


class Client:
    def __init__(self, origin: Origin, jar: cookies.Jar | None = None) -> None:
        self._origin, self._jar = origin, jar

    @marked("request")
    def request(
        self,
        method: str,
        path: str,
        *,
        json: object = None,
        data: str | bytes | Fields | None = None,
        files: Files | None = None,
        params: Fields | None = None,
        headers: Mapping[str, Scalar] | None = None,
        page: "Page | None" = None,
        expect: int | Iterable[int] | None = None,
        timeout: float = 30,
    ) -> Response:
        """Send one request, with the cookies of `page` if one is given. Redirects are never followed.

        One that is refused, is reset or outlasts `timeout` is an observation: its `status` is None. With `expect`,
        anything but those statuses breaks the cell.
        """
        origin, expected = self._origin, _statuses(expect)
        method, target = spelling.method(method), spelling.target("path", self._own_path(path), params)
        from_page = [] if page is None else cookies.of_page(page, origin.authority(), target)
        own, body = spelling.headers(headers), spelling.body(json, data, files)
        require.seconds("timeout", timeout, zero=False)
        described = f"{method} {target} to the server {origin.name!r}"

        def send() -> Response:
            held, at = [from_page, self._jar.cookies(target) if self._jar else []], origin.journal.now()
            try:
                answer = origin.send(method, target, headers=own, held=held, body=body, timeout=timeout)
                answered = response(described, answer)
            except ProofkitError as error:
                raise ProofkitError(f"{described} failed: {error}.") from None
            if self._jar and isinstance(answer, RawResponse):
                self._jar.store(target, answer.headers)
            if not origin.probing:
                status, failure = answered.status, answered.error
                origin.journal.add(
                    Exchange(
                        kind="request", to=origin.name, method=method, path=target, at=at, status=status, error=failure
                    )
                )
                origin.journal.add(Output.of(f"{method} to {origin.name}", answered.text))
                origin.last = send
            return answered

        answered = send() if origin.probing else origin.interference.deliver(send)
        if expected and answered.status not in expected and not origin.interference.excuses():
            wanted = " or ".join(map(str, expected))
            raise ProofkitError(f"{described} {outcome(answered)}, but {wanted} was expected.{_quote(answered)}")
        return answered

    @marked("delegates")
    def get(self, path: str, **options: Unpack[RequestOptions]) -> Response:
        return self.request("GET", path, **options)

    @marked("delegates")
    def post(self, path: str, **options: Unpack[RequestOptions]) -> Response:
        return self.request("POST", path, **options)

    @marked("delegates")
    def put(self, path: str, **options: Unpack[RequestOptions]) -> Response:
        return self.request("PUT", path, **options)

    @marked("delegates")
    def patch(self, path: str, **options: Unpack[RequestOptions]) -> Response:
        return self.request("PATCH", path, **options)

    @marked("delegates")
    def delete(self, path: str, **options: Unpack[RequestOptions]) -> Response:
        return self.request("DELETE", path, **options)

    def _own_path(self, path: str) -> str:
        """A whole URL, such as a Location header gives, is taken if it is this server's."""
        if isinstance(path, str) and path.startswith("http://"):
            authority, _, rest = path.removeprefix("http://").partition("/")
            if authority == self._origin.authority():
                return f"/{rest}"
        return path


class Session(Client):
    """A server's request methods, with a cookie jar of their own."""

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin, cookies.Jar())

    def __repr__(self) -> str:
        return f"<Session with {self._origin.name!r}>"


def last_request(client: Client) -> Callable[[], Response] | None:
    """What sends the latest request to that server again."""
    return client._origin.last


def _statuses(expect: int | Iterable[int] | None) -> tuple[int, ...]:
    if expect is None:
        return ()
    statuses = tuple(expect) if isinstance(expect, Iterable) and not isinstance(expect, str | bytes) else (expect,)
    if not statuses:
        require.refuse("expect", "a status, several, or None", expect)
    return tuple(require.integer("each status in expect", status, least=100, most=999) for status in statuses)


def _quote(answered: Response) -> str:
    """An error's body, whole or not at all. A success's may hold a credential that was about to be registered."""
    is_error = answered.status is not None and answered.status >= 400
    return f"\n{answered.text.strip()}" if is_error and 0 < len(answered.text.strip()) <= _LONGEST_QUOTE else ""
