"""Taking secrets and this machine's paths out of text and records."""

import copy
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from types import MappingProxyType
from typing import Self, TypeVar
from urllib.parse import quote

from proofkit._cache import cache_dir
from proofkit._secrets.detect import Secret, SecretSpan, rewritten, secrets_in, secrets_in_file, spans_in
from proofkit._secrets.detect import environment_secrets as environment_secrets
from proofkit._secrets.known import KnownSecrets
from proofkit._secrets.names import stands_out
from proofkit._secrets.readable import as_text, has_packed_data

T = TypeVar("T")

# /root is a home, but not in /api/root or /rooted. An escape such as \n or a colour code may come just before.
_PATH_START = re.compile(r"(?=[/\\%])(?:(?<![\w}])|(?<=\\[nt])|(?<=\dm)|(?<=%\w\w))(?:/|\\/|%2F)")
_NAME_GOES_ON = re.compile(r"[\w-]")


class Redactor:
    """Hides the secrets that it was given or has learnt, and those that a text itself gives away."""

    def __init__(self, secrets: Iterable[Secret] = (), paths: Mapping[Path, str] = MappingProxyType({})) -> None:
        self._known = [KnownSecrets(secrets)]
        environment = {Path(sys.prefix): "{environment}"} if sys.prefix != sys.base_prefix else {}
        self._paths = _spelt({**environment, Path.home(): "~", cache_dir(): "{cache}", **paths})

    def with_paths(self, paths: Mapping[Path, str]) -> Self:
        """A redactor that shares this one's secrets, and hides these paths too."""
        other = copy.copy(self)
        other._paths = self._paths | _spelt(paths)
        return other

    def add(self, secrets: Iterable[Secret]) -> None:
        for secret in secrets:
            self._known[0].add(secret)

    def learn(self, value: object) -> None:
        """Remember the secrets in a text, a JSON value or a record, to hide them also where nothing gives them away."""
        self.add(secrets_in(value))

    def knows(self, text: str) -> bool:
        """Whether the text holds a secret that was given or learnt."""
        return any(next(known.spans(text), None) for known in self._known)

    def finds(self, content: str | bytes) -> str | None:
        """The name of a secret that `content` holds. Any bytes look like something, so there only known ones count."""
        if isinstance(content, bytes):
            return next((span.name for span in self._known[0].whole(content.decode(errors="replace"))), None)
        return next((name for _, _, name in self.spans(content)), None)

    def can_publish(self, name: str, content: bytes) -> bool:
        """Whether a file may be copied as it is: the detector could read all of it, and found no secret there."""
        text = as_text(content)
        if text is None or has_packed_data(text) or self.name(name) != name:
            return False
        settings = () if name.endswith(".py") else secrets_in_file(Path(name), text)
        return not (self.finds(text) or any(settings))

    def name(self, name: str) -> str:
        """A name or a relative path that was made from a user's text, redacted."""
        redacted = self.without_secrets(name)
        return f"[secret:{called}]" if (called := self._known[0].in_name(redacted)) else redacted

    def holds_secret(self, name: str, value: object) -> bool:
        """Whether anything of a member or an argument with this name would be hidden."""
        member = {name: value}
        hidden = rewritten(member, lambda text, found, _: "" if found or self.knows(text) else text)
        return bool(hidden != member)

    def spans(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Where each secret starts and ends in `text`, and its name. They may overlap."""
        found = spans_in(text)
        spans = self._knowing(found)._spans(text, found)
        return (next(names)[:3] for _, names in groupby(spans, lambda span: span[:2]))

    def text(self, text: str) -> str:
        found = spans_in(text)
        return self._knowing(found)._text(text, found)

    def without_secrets(self, text: str) -> str:
        """For the user's own terminal, where paths are of use."""
        found = spans_in(text)
        return self._knowing(found)._without_secrets(text, found)

    def record(self, record: T) -> T:
        """A record or a JSON value with every free text redacted. Fields that hold one of a few fixed words stay."""
        everything: list[SecretSpan] = []

        def redact(text: str, found: Sequence[SecretSpan], _pointer: str) -> str:
            everything.extend(found)
            return self._text(text, found)

        redacted: T = rewritten(record, redact)
        if (wiser := self._knowing(everything)) is not self:
            redacted = rewritten(record, lambda text, found, _: wiser._text(text, found))
        return redacted

    def _knowing(self, found: Iterable[SecretSpan]) -> Self:
        """This redactor, or a copy that also knows what was found."""
        values = ((span.name, value) for span in found for value in span.values)
        if not (
            new := [Secret(name, value) for name, value in values if stands_out(value) and value not in self._known[0]]
        ):
            return self
        other = copy.copy(self)
        other._known = [*self._known, KnownSecrets(new)]
        return other

    def _spans(self, text: str, found: Sequence[SecretSpan]) -> list[SecretSpan]:
        # The sort is stable, so of two equal spans the one with a registered name comes first.
        spans = [*(span for known in self._known for span in known.spans(text)), *found]
        return sorted(spans, key=lambda span: (span.start, -span.end))

    def _without_secrets(self, text: str, found: Sequence[SecretSpan]) -> str:
        pieces, done = [], 0
        for start, end, name, _ in self._spans(text, found):
            if start >= done:
                pieces += [text[done:start], f"[secret:{name}]"]
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def _text(self, text: str, found: Sequence[SecretSpan]) -> str:
        redacted = self._without_paths(self._without_secrets(text, found))
        # What was put in can itself spell a secret, alone or with its neighbours.
        return "[hidden]" if redacted != text and any(any(known.whole(redacted)) for known in self._known) else redacted

    def _without_paths(self, text: str) -> str:
        if not ("/" in text or "%2F" in text) or not (present := [path for path in self._paths if path in text]):
            return text
        present.sort(key=len, reverse=True)
        pieces, done = [], 0
        for start in (match.start() for match in _PATH_START.finditer(text)):
            for path in present if start >= done else ():
                if text.startswith(path, start) and not _NAME_GOES_ON.match(text, start + len(path)):
                    pieces += [text[done:start], self._paths[path]]
                    done = start + len(path)
                    break
        return "".join(pieces) + text[done:]


def _spelt(paths: Mapping[Path, str]) -> dict[str, str]:
    return {
        spelling: label
        for path, label in paths.items()
        for form in {str(path.absolute()), os.path.realpath(path)} - {"/"}
        for raw in [os.fsencode(form)]
        for spelling in (form, quote(raw), quote(raw, safe=""), json.dumps(form)[1:-1], form.replace("/", "\\/"))
    }
