"""The guard's parsers: `allow=` entries, and requests on their way to a server with headers."""

import asyncio
import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._browser.guard.headers import with_headers
from proofkit._browser.guard.policy import Allowed, Destination, Loopback, OwnPorts
from proofkit._errors import UsageError


@pytest.mark.parametrize(
    ("entry", "yes", "no"),
    [
        ("cdn.test", "https://cdn.test/a http://cdn.test wss://CDN.test", "http://cdn.test:81 https://a.cdn.test"),
        (" HTTPS://Cdn.Test/ ", "https://cdn.test wss://cdn.test", "http://cdn.test https://cdn.test.invalid"),
        ("*.cdn.test:81", "http://a.b.cdn.test:81", "http://cdn.test:81 http://acdn.test:81 http://a.cdn.test"),
        ("http://[::1]:81", "http://[::1]:81", "http://127.0.0.1:81"),
        ("bücher.test", "https://xn--bcher-kva.test", "https://bucher.test"),
    ],
)
def test_an_allow_entry_permits_what_it_names(entry, yes, no):
    permitted = [url for url in f"{yes} {no}".split() if Allowed.parse(entry).permits(Destination.of(url))]
    assert permitted == yes.split()


@pytest.mark.parametrize(
    "entry", ["", "*", "https://cdn.test/lib.js", "file:///tmp", "a.test:x", "u:p@a.test", "a b", 80]
)
def test_an_entry_that_the_guard_could_not_keep_to_is_refused(entry):
    with pytest.raises(UsageError, match="each of allow must be"):
        Allowed.parse(entry)


@given(st.text(alphabet="a.*:/[]@1 é%#?-", max_size=12))
def test_no_entry_crashes_or_permits_everything(entry):
    with contextlib.suppress(UsageError):
        assert not Allowed.parse(entry).permits(Destination("unrelated.test", 443))


def test_only_this_machine_counts_as_loopback():
    hosts = ["localhost", "a.b.localhost", "127.0.0.1", "::1", "127.9.9.9", "localhost.test", "127.0.0.1.test", "::"]
    assert [host for host in hosts if Loopback().permits(Destination(host, 81))] == hosts[:5]
    assert [host for host in hosts if OwnPorts(lambda: [81]).permits(Destination(host, 81))] == hosts[:4]


def relayed(loop, data, step):
    async def relay():
        reader = asyncio.StreamReader()

        async def feed():
            for start in range(0, len(data), step):
                reader.feed_data(data[start : start + step])
                await asyncio.sleep(0)
            reader.feed_eof()

        async def collect():
            return b"".join([chunk async for chunk in with_headers(reader, {"X-Key": "ours"})])

        return (await asyncio.gather(feed(), collect()))[1]

    return loop.call(relay())


@given(bodies=st.lists(st.binary() | st.just(b"GET / HTTP/1.1\r\n\r\n"), max_size=4), step=st.integers(1, 99))
def test_each_request_gets_the_header_once_and_keeps_its_body(loop, bodies, step):
    def requests(before, after):
        return b"".join(
            b"PUT / HTTP/1.1\r\n%scontent-length: %d\r\n%s\r\n%s" % (before, len(b), after, b) for b in bodies
        )

    assert relayed(loop, requests(b"x-key: theirs\r\n", b""), step) == requests(b"", b"X-Key: ours\r\n")


def test_tls_passes_untouched(loop):
    assert relayed(loop, b"\x16\x03\x01 \r\n\r\n", 3) == b"\x16\x03\x01 \r\n\r\n"
