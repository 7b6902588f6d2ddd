"""The credentials in a recording."""

from collections.abc import Iterator

from proofkit._secrets import MIN_SECRET_LENGTH, Secret, secrets_in, secrets_in_settings
from proofkit._standins.entry import HarEntry, header

# Scripts are full of words like "password" with a label, not a credential, after them.
_CODE = ("javascript", "ecmascript", "css", "image/", "font/", "audio/", "video/", "wasm")


def secrets(recording: HarEntry) -> Iterator[Secret]:
    yield from secrets_in(recording.url)
    yield from secrets_in_settings(
        (name, line)
        for name, value in (*recording.request_headers, *recording.headers)
        for line in value.split("\n")
        if not name.lower().startswith("access-control-")
    )
    yield from (Secret(name, value) for name, value in recording.cookies if len(value) >= MIN_SECRET_LENGTH)
    for body, content_type in (
        (recording.asked.content, recording.asked.headers["content-type"]),
        (recording.body, header(recording.headers, "content-type")),
    ):
        if body and not any(kind in content_type for kind in _CODE):
            form = "?" * ("urlencoded" in content_type)
            yield from secrets_in(form + body.decode(errors="replace"))
