import sys

import pytest

from tests.faults.cell import PYTHONS, Cell, version_of


@pytest.fixture(params=PYTHONS, ids=version_of)
def python(request):
    return request.param


@pytest.fixture
def python_app(python, tmp_path, journal, loop):
    """A cell for each interpreter under test."""
    with Cell(python, tmp_path, journal, loop) as made:
        yield made


@pytest.fixture
def cell(tmp_path, journal, loop):
    """A cell on the interpreter that runs the tests, which has gunicorn, uvicorn and aiohttp."""
    with Cell(sys.executable, tmp_path, journal, loop) as made:
        yield made
