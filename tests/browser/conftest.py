"""One browser a module. No longer: while it runs, its thread can start no other event loop."""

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
