import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from proofkit._evidence.journal import Journal
from proofkit._processes.loop import Loop

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SLOW_FOLDERS = tuple(f"tests/{name}/" for name in ("samples", "end_to_end", "docs", "mcp_server", "setup", "sweep"))


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """pytest's usual folder is too deep for the path of a Unix socket. Pass --basetemp to keep the tests' files."""
    if not config.option.basetemp:
        folder = tempfile.TemporaryDirectory(prefix="", dir="/tmp", ignore_cleanup_errors=True)
        config.option.basetemp = folder.name
        config.add_cleanup(folder.cleanup)


def pytest_collection_modifyitems(items):
    """Slow files go first, so that no worker is left with one when the others have finished."""
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW_FOLDERS))


@pytest.fixture(scope="session", autouse=True)
def _own_surroundings(tmp_path_factory):
    """Keep the tests away from the developer's cache and git settings, and from the CI job that runs them."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("GITHUB_", "GH_", "GIT_", "PYTEST_ADDOPTS"))]:
            patch.delenv(name)
        patch.setenv("PROOFKIT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "proofkit tests")
            patch.setenv(f"GIT_{role}_EMAIL", "tests@proofkit.invalid")
        yield


@pytest.fixture
def journal(tmp_path):
    return Journal.begin(tmp_path / "scratch" / ".proofkit")


@pytest.fixture
def loop():
    with Loop() as running:
        yield running
