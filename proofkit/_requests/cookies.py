"""The cookies that go with a request: a session's own, or a page's."""

import io
from collections.abc import Iterable
from email.message import Message
from typing import TYPE_CHECKING, Any, cast

from proofkit._errors import UsageError

if TYPE_CHECKING:
    from urllib.request import Request

    from playwright.sync_api import Page


class Jar:
    """The cookies of one server. As a browser does on loopback, it sends those marked Secure too."""

    def __init__(self) -> None:
        from http.cookiejar import CookieJar  # slow to import, and few cells have a session

        self._jar = CookieJar()

    def cookies(self, target: str) -> list[tuple[str, str]]:
        request = _request(target)
        self._jar.add_cookie_header(request)
        return pairs(request.get_header("Cookie", ""))

    def store(self, target: str, headers: Iterable[tuple[str, str]]) -> None:
        from urllib.response import addinfourl

        message = Message()
        for name, value in headers:
            message[name] = value
        self._jar.extract_cookies(cast(Any, addinfourl(io.BytesIO(), message, target)), _request(target))


def _request(target: str) -> "Request":
    """How the jar is told where a cookie goes or came from. It is never sent."""
    from urllib.request import Request

    return Request(f"https://127.0.0.1{target}")


def of_page(page: "Page", authority: str, target: str) -> list[tuple[str, str]]:
    """What the page's browser would send there, the longest path first."""
    if not hasattr(getattr(page, "context", None), "cookies"):
        raise UsageError(f"page must be a page from run.page(), not a {type(page).__name__}.")
    # Chromium sends Secure cookies to loopback over http, but Playwright lists them only for https.
    cookies = page.context.cookies(f"https://{authority}{target}")
    path = target.partition("?")[0] + "/"
    # Playwright also takes /application to lie under /app.
    under = [cookie for cookie in cookies if path.startswith(cookie["path"].removesuffix("/") + "/")]
    return [(cookie["name"], cookie["value"]) for cookie in sorted(under, key=lambda cookie: -len(cookie["path"]))]


def pairs(header: str) -> list[tuple[str, str]]:
    cookies = (cookie.strip().partition("=") for cookie in header.split(";") if cookie.strip())
    return [(name, value) if equals else ("", name) for name, equals, value in cookies]


def header(*sources: Iterable[tuple[str, str]]) -> str:
    """A Cookie header. Where two sources have a name, the earlier wins."""
    chosen: list[tuple[str, str]] = []
    for source in sources:
        taken = {name for name, _ in chosen}
        chosen += [(name, value) for name, value in source if name not in taken]
    return "; ".join(f"{name}={value}" if name else value for name, value in chosen)
