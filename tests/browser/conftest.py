"""The tests of a module share one browser."""

import pytest

from tests.browser.rig import rigged


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with rigged(tmp_path_factory.mktemp("capture")) as rig:
        yield rig


@pytest.fixture
def rig(shared):
    yield shared
    shared.tidy()
