import pytest


@pytest.fixture(autouse=True)
def _plain_pytest(monkeypatch):
    """The projects under test need none of our plugins, which take most of pytest's time to start."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
