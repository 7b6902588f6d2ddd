"""The secrets in settings files, such as .env."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from proofkit._secrets.names import MIN_SECRET_LENGTH, header_secrets, is_credential_name, url_passwords
from proofkit._secrets.secret import Secret

_LARGEST_SETTINGS_FILE = 2**20
# NAME=value or name: value, as in .env, .npmrc, INI, TOML and YAML.
_SETTING = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]+)["']?[ \t]*[=:][ \t]*"""
    r"""(?=(?:"(?P<double>(?:[^"\\]|\\.)*)"|'(?P<single>[^']*)'|(?P<bare>[^\r\n]{0,8192})))""",
    re.DOTALL,
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----([^-]*)")


def file_secrets(files: Iterable[Path]) -> list[Secret]:
    """Values with a credential's name, passwords in URLs, private keys, and files that are one credential."""
    found = (secret for file in files if file.stat().st_size <= _LARGEST_SETTINGS_FILE for secret in _secrets(file))
    return list(dict.fromkeys(Secret(name, value) for name, value in found if len(value) >= MIN_SECRET_LENGTH))


def _secrets(file: Path) -> Iterator[tuple[str, str]]:
    content = file.read_bytes()
    text = content.decode(json.detect_encoding(content), errors="replace")
    for setting in _SETTING.finditer(text):
        if is_credential_name(name := setting["name"]):
            yield from ((name, value) for reading in _readings(setting) for value in _parts(name, reading))
    yield from ((file.name, password) for password in url_passwords(text))
    for body in _PRIVATE_KEY.findall(text):
        yield from ((file.name, line) for line in body.replace("\\n", "\n").split())
    if len(text.split()) == 1 and any(map(is_credential_name, (file.name, file.parent.name))):
        yield file.name, text.strip()


def _parts(name: str, value: str) -> Iterable[str]:
    """An app may show a token without its scheme, but the second word of a sentence is no secret."""
    return header_secrets(name, value) if value.lower().startswith(("bearer ", "basic ", "token ")) else [value]


def _readings(setting: re.Match[str]) -> Iterator[str]:
    """Parsers differ on comments and escapes, so each value that one of them would read."""
    if setting["bare"] is not None:
        yield re.split(r"\s#", setting["bare"])[0].strip()
        yield setting["bare"].partition("#")[0].strip()
        yield setting["bare"].strip()
    elif setting["single"] is not None:
        yield setting["single"]
    else:
        yield setting["double"]
        with contextlib.suppress(ValueError):
            yield json.loads(f'"{setting["double"]}"', strict=False)
