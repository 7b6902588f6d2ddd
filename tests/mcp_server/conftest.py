import pytest

from tests.browser.site import Site


@pytest.fixture(scope="module")
def site():
    with Site() as running:
        yield running


@pytest.fixture(scope="module")
def elsewhere():
    """A listener that stands for the internet: the tests call it by names under .test."""
    with Site() as running:
        yield running
