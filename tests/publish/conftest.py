import contextlib
import io
import os
import shutil
import sys
import time
from types import SimpleNamespace

import pytest

from proofkit._cli.commands import exit_code
from proofkit._publish import api
from proofkit._publish.storage import branch
from tests.publish.description import instance
from tests.publish.folders import filmed
from tests.publish.github import NUMBER, REPOSITORY, TOKEN, GitHub, Server
from tests.publish.seaweed import KEY, SECRET, seaweed
from tests.support.tools import tool


@pytest.fixture
def elsewhere():
    """Another host than the API's."""
    with Server() as server:
        yield server


@pytest.fixture(autouse=True)
def github(tmp_path, monkeypatch):
    """The stand-in, and an environment in which no default leads to the real GitHub or AWS."""
    with GitHub(tmp_path / "github.git") as server:
        for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        settings = {
            "GITHUB_API_URL": server.url,
            "GITHUB_TOKEN": TOKEN,
            "GH_CONFIG_DIR": tmp_path / "gh",
            "GH_HOST": "github.localhost",
            "GH_NO_UPDATE_NOTIFIER": 1,
            "GH_TELEMETRY": 0,
            "XDG_STATE_HOME": tmp_path / "state",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": server.url,
            # gh reaches its host for development, github.localhost, over plain HTTP: here, through the stand-in.
            "HTTP_PROXY": server.url,
            "HTTPS_PROXY": server.url,
            "NO_PROXY": "127.0.0.1",
            "PATH": tmp_path / "bin",
        }
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin" / "git").symlink_to(shutil.which("git"))
        for name, value in settings.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.chdir(tmp_path)
        yield server
    assert not server.violations


@pytest.fixture(scope="session")
def _gh():
    return tool("gh")


@pytest.fixture
def gh(_gh, tmp_path, github):
    """The real gh on PATH."""
    (tmp_path / "bin" / "gh").symlink_to(_gh)


@pytest.fixture(scope="session")
def _seaweed():
    with seaweed() as url:
        yield url


@pytest.fixture
def endpoint(_seaweed, github, monkeypatch):
    """The S3 server's address, with the environment set to use it."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", _seaweed)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    return _seaweed


@pytest.fixture(scope="session", autouse=True)
def _described():
    instance("short-blob", {})  # installs the description while npm can still be found


@pytest.fixture(scope="session")
def _filmed(tmp_path_factory):
    return filmed(tmp_path_factory.mktemp("filmed"))


@pytest.fixture
def folder(_filmed, tmp_path):
    return shutil.copytree(_filmed, tmp_path / "evidence")


@pytest.fixture
def waits(monkeypatch):
    """The seconds that publishing asked to sleep, and did not."""
    asked = []
    monkeypatch.setattr(api, "time", SimpleNamespace(sleep=asked.append, time=time.time))
    monkeypatch.setattr(branch, "time", SimpleNamespace(sleep=lambda seconds: None))
    return asked


@pytest.fixture
def publish(monkeypatch, waits):
    """`proofkit publish`, in this process so that its waits can be skipped."""

    def run(folder, *options, named=True, expect=0):
        where = ["--pr", NUMBER, "--github-repo", REPOSITORY] if named else []
        monkeypatch.setattr(sys, "argv", ["proofkit", "publish", *map(str, [folder, *where, *options])])
        with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
            code = exit_code()
        done = SimpleNamespace(stdout=out.getvalue(), stderr=err.getvalue())
        assert code == expect, done
        assert TOKEN not in done.stdout + done.stderr
        return done

    return run
