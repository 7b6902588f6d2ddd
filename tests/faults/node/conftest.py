import pytest

from tests.faults.node.app import NODES, App, version_of


@pytest.fixture(params=NODES, ids=lambda path: f"node{version_of(path)[0]}")
def node(request):
    return request.param


@pytest.fixture
def app(node, tmp_path, journal, loop):
    with App(node, tmp_path, journal, loop) as made:
        yield made
