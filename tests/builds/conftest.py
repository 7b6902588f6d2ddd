import pytest

from proofkit._builds.build import built, built_sides
from tests.builds.repositories import BASE, HEAD
from tests.support.repos import make_repo


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PROOFKIT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", BASE, HEAD)


@pytest.fixture
def build(tmp_path):
    """`built`, with each command a shell script."""

    def build(source, *scripts, copy=(), **options):
        return built(source, [("sh", "-c", script) for script in scripts], copy, logs=tmp_path / "logs", **options)

    return build


@pytest.fixture
def build_both(tmp_path):
    def build_both(sides, *scripts, copy=(), **options):
        return built_sides(sides, [("sh", "-c", script) for script in scripts], copy, logs=tmp_path / "logs", **options)

    return build_both


@pytest.fixture
def files(build):
    """The texts of a side's checkout, by path."""

    def files(source):
        with build(source) as made:
            found = (path for path in made.path.rglob("*") if path.is_file() and ".git" not in path.parts)
            return {str(path.relative_to(made.path)): path.read_text() for path in found}

    return files
