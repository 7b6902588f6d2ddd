import itertools

import pytest

from proofkit._processes.ports import Ports
from proofkit._standins.standins import StandIns
from tests.standins.hars import har_text


@pytest.fixture
def standins(journal, loop):
    with Ports(journal) as ports, StandIns(journal, loop, ports) as running:
        yield running


@pytest.fixture
def standin(standins, tmp_path):
    """Serve these entries, or a file of these bytes."""
    numbers = itertools.count(1)

    def serve(*entries, content=None, **options):
        (tmp_path / "api.har").write_bytes(har_text(*entries).encode() if content is None else content)
        return standins.open(f"api{next(numbers)}", tmp_path / "api.har", **options)

    return serve
