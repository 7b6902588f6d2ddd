import sys

import pytest

from tests.faults.system.cell import Monitored


@pytest.fixture
def cell(tmp_path, journal, loop):
    if sys.platform != "linux":
        pytest.skip("system calls are monitored on Linux only")
    with Monitored(tmp_path, journal, loop) as made:
        yield made
    assert made.breakages == []
