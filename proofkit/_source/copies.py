"""The untracked files that `copy` names, such as .env, and the secrets in them."""

import contextlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from proofkit._errors import UsageError
from proofkit._evidence.codec import file_digest
from proofkit._evidence.credentials import MIN_SECRET_LENGTH, header_secrets, is_credential_name, url_passwords
from proofkit._evidence.journal import Secret

_LARGEST_SETTINGS_FILE = 2**20
# NAME=value or name: value, as in .env, .npmrc, INI, TOML and YAML.
_SETTING = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]+)["']?[ \t]*[=:][ \t]*"""
    r"""(?=(?:"(?P<double>(?:[^"\\]|\\.)*)"|'(?P<single>[^']*)'|(?P<bare>[^\r\n]{0,8192})))""",
    re.DOTALL,
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----([^-]*)")


def files(root: Path, copy: Sequence[str]) -> list[str]:
    """Every file that `copy` names, itself or by its folder, from `root`."""
    found = set()
    for name in copy:
        if (root / name).is_dir():
            inside = (Path(parent, file) for parent, _, each in os.walk(root / name) for file in each)
            found |= {str(file.relative_to(root)) for file in inside if file.is_file()}
        elif (root / name).is_file():
            found.add(name)
        else:
            raise UsageError(f"copy names {name}, but {root} has no such file or folder. Create it, or take it out.")
    return sorted(found)


def identity(root: Path, copy: Sequence[str]) -> list[tuple[str, str, bool]]:
    return [(file, file_digest(root / file), os.access(root / file, os.X_OK)) for file in files(root, copy)]


def copy_into(checkout: Path, root: Path, copy: Sequence[str]) -> None:
    for file in files(root, copy):
        place = checkout / file
        if not place.resolve().is_relative_to(checkout):
            raise UsageError(f"copy names {file}, but a committed link leads from there out of the checkout.")
        if not place.exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / file, place.resolve())
        elif not place.is_file() or file_digest(place) != file_digest(root / file):
            raise UsageError(
                f"copy would replace {file}, which is committed with other content, so that side would not be its "
                "commit any more. Name only untracked files in copy."
            )


def copied_secrets(root: Path, copy: Sequence[str]) -> list[Secret]:
    """Values with a credential's name, passwords in URLs, private keys, and files that are one credential."""
    small = [root / file for file in files(root, copy) if (root / file).stat().st_size <= _LARGEST_SETTINGS_FILE]
    found = (secret for file in small for secret in _secrets(file))
    return list(dict.fromkeys(Secret(name, value) for name, value in found if len(value) >= MIN_SECRET_LENGTH))


def _secrets(file: Path) -> Iterator[tuple[str, str]]:
    content = file.read_bytes()
    text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")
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
