import base64
import gzip
import io
import json
import re
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._secrets import Redactor, Secret

TOKEN = "qhzvmxkwpt-Bdrlfgjnsc"
REDACTOR = Redactor([Secret("hook", TOKEN)])
HARMLESS = b'{"log": {"entries": []}}\n' * 8


def _zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.har", content)
    return packed.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        HARMLESS,
        "\ufeffcafé\r\n\tdone\x1b[0m".encode(),
        b'"integrity": "sha512-' + base64.b64encode(bytes(range(64))) + b'",\n',
        b"9f86d081" * 16,
    ],
)
def test_plain_text_without_a_secret_can_be_published(content):
    assert REDACTOR.can_publish("data/prices.har", content)


def test_a_program_is_not_read_as_settings():
    assert REDACTOR.can_publish("login.py", b"def login(password):\n    return check(password=password)\n")


@pytest.mark.parametrize(
    "content",
    [
        _zipped(HARMLESS),
        gzip.compress(HARMLESS, mtime=0),
        HARMLESS.decode().encode("utf-16"),
        HARMLESS.decode().encode("utf-16-be"),
        "café".encode("latin-1"),
        b'BODY = "' + base64.b64encode(gzip.compress(b"{}", mtime=0)) + b'" # short',
        base64.encodebytes(bytes(range(256))),
        json.dumps({"content": {"encoding": "base64", "text": "Gw4A+KXc"}}).encode(),
    ],
)
def test_what_the_detector_cannot_read_is_not_published(content):
    assert not REDACTOR.can_publish("prices.har", content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notes.txt", f"call /hook/{TOKEN}"),
        ("notes.txt", "Authorization: Bearer a8f3x9k2m4q7"),
        ("master.key", "unregistered-value\n"),
        ("ghp_" + "a8F3x9K2" * 4 + ".txt", ""),
    ],
)
def test_a_secret_in_the_content_or_the_name_stops_it(name, content):
    assert not REDACTOR.can_publish(name, content.encode())


@given(st.sampled_from(["", "_", "-", "."]), st.sampled_from([str, str.lower, str.upper]), st.integers(13, 30))
def test_a_name_made_from_a_secret_is_hidden_however_it_was_spelt_or_cut(separator, case, length):
    name = "post_hook_" + case(re.sub(r"\W", separator, TOKEN))[:length]
    assert not REDACTOR.can_publish(f"{name}.py", b"")
    assert TOKEN[:8] not in REDACTOR.name(name).lower()
