"""Telling the tests' files from the app's, by their paths."""

import re

_TEST_FILE = re.compile(
    r"(^|/)(tests?|e2e|__(tests|mocks|snapshots|fixtures)__)/"
    r"|(^|/)(conftest|tests?|tests?_[^/]*)\.py$|(^|/)test([_-][^/]*)?\.[cm]?[jt]sx?$"
    r"|[._-](test|spec)\.\w+$|\.(e2e|cy)\.[cm]?[jt]sx?$|[a-z](Tests?|Spec)\.(java|kt|cs|php|js)$"
)


def is_test_file(path: str) -> bool:
    """Whether a path from the repository's top is one that runners and their users keep for tests."""
    return _TEST_FILE.search(path) is not None
