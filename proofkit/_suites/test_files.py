"""Telling the tests' files from the app's, and giving one side the other's tests."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from proofkit._errors import UsageError

_TEST_FILE = re.compile(
    r"(^|/)(tests?|e2e|__(tests|mocks|snapshots|fixtures)__)/"
    r"|(^|/)(conftest|tests?|tests?_[^/]*)\.py$|(^|/)test([_-][^/]*)?\.[cm]?[jt]sx?$"
    r"|[._-](test|spec)\.\w+$|\.(e2e|cy)\.[cm]?[jt]sx?$|[a-z](Tests?|Spec)\.(java|kt|cs|php|js)$"
)
_HELPER = re.compile(
    r"(?i)(^|[/._-])(tests?|testing|test-?utils|specs?|e2e|fixtures|mocks|snapshots)([/._-]|$)"
    r"|(^|/)(pytest\.(ini|toml)|(playwright|vitest|jest)\.[\w.]+)$"
)


def is_test_file(path: str) -> bool:
    """Whether a path from the repository's top is one that runners and their users keep for tests."""
    return _TEST_FILE.search(path) is not None


def may_serve_tests(path: str) -> bool:
    """Whether it is a test file, or is named as their helpers and settings are. An app may have such a name too."""
    return is_test_file(path) or _HELPER.search(path) is not None


def lay_over(checkout: Path, files: Mapping[str, bytes | None]) -> None:
    """Write head's test files into a checkout. None removes one."""
    for file, content in files.items():
        place = checkout / file
        if not place.parent.resolve().is_relative_to(checkout.resolve()):
            raise UsageError(f"Head has the test file {file}, but on base a link leads from there out of the checkout.")
        if place.is_file() and place.read_bytes() == content:
            continue
        is_program = place.stat().st_mode & 0o100 if place.is_file() else (content or b"").startswith(b"#!")
        for stale in (place, place.with_name("__pycache__")):
            if stale.is_dir() and not stale.is_symlink():
                shutil.rmtree(stale)
            else:
                stale.unlink(missing_ok=True)
        if content is not None:
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(content)
            place.chmod(0o755 if is_program else 0o644)
