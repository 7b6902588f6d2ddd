"""A recorded cookie, made usable at the stand-in's plain loopback address."""

from collections.abc import Iterator
from http.cookiejar import http2time  # type: ignore[attr-defined]

_OF_THE_REAL_ADDRESS = ("domain", "secure", "partitioned", "samesite=none")  # the last two need Secure
_AFTER_ANY_DELETION = 10**9  # as Unix time; a cookie is mostly deleted by a date in the last century


def usable(set_cookie: str, recorded_at: float) -> Iterator[str]:
    """The values of Set-Cookie to send in its place. `recorded_at` is 0 if it is not known."""
    pair, *attributes = (part.strip() for part in set_cookie.split(";"))
    cookie = "; ".join([pair, *(each for each in attributes if _still_applies(each, recorded_at))])
    # A client that insists on Secure for these names takes loopback for secure. Any other keeps the second.
    if pair.lower().startswith(("__secure-", "__host-")):
        yield f"{cookie}; Secure"
    yield cookie


def _still_applies(attribute: str, recorded_at: float) -> bool:
    name, _, value = (part.strip() for part in attribute.partition("="))
    if name.lower() == "expires":  # one that was still ahead has perhaps passed since
        return bool((http2time(value) or 0) <= (recorded_at or _AFTER_ANY_DELETION))
    return bool(name) and {name.lower(), f"{name}={value}".lower()}.isdisjoint(_OF_THE_REAL_ADDRESS)
