"""What an app is asked once the failures are over."""

from types import SimpleNamespace

import pytest

from proofkit._cell.aftermath import _unrecovered
from proofkit._evidence.events import Step


@pytest.mark.parametrize("had_data", [True, False])
def test_a_read_of_earlier_data_is_asked_again_before_the_write_that_would_mend_it(had_data):
    stored = []
    requests = {
        "PUT /note": lambda: SimpleNamespace(status=stored.append("note") or 200),
        "GET /note": lambda: SimpleNamespace(status=200 if stored else 500),
    }
    steps = [Step(name=name, label=name, kind="request", at=0, ended=0, result="failed") for name in requests]

    parts = SimpleNamespace(steps=SimpleNamespace(requests=requests))
    assert list(_unrecovered(parts, steps, 0, had_data=had_data)) == ["GET /note"] * had_data
