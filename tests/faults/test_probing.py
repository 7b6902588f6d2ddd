"""Looking a target up can mean importing an installed module, which may do anything."""

import subprocess
import sys

import psutil
import pytest

from proofkit._faults.python.probe import probe
from proofkit._processes.wait import until
from tests.processes.watch import PATIENCE, kill_what_is_left, linux_only, runs

STARTS_A_DAEMON = """
import os, pathlib, subprocess
from math import fabs

daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
pathlib.Path(__file__ + ".draft").write_text(str(daemon.pid))
os.rename(__file__ + ".draft", __file__ + ".pid")
"""


@pytest.fixture
def module(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    file = next(tmp_path.glob("env/lib/python*/site-packages")) / "driver.py"
    yield file
    kill_what_is_left([psutil.Process(daemon_of(file))] if runs(daemon_of(file)) else [])


def daemon_of(module):
    assert until(module.with_suffix(".py.pid").exists, PATIENCE)
    return int(module.with_suffix(".py.pid").read_text())


@linux_only
def test_what_the_import_starts_is_ended(tmp_path, module):
    module.write_text(STARTS_A_DAEMON)
    assert probe(tmp_path / "env/bin/python", "driver", "fabs").found == "fabs"
    assert not runs(daemon_of(module))


@linux_only
def test_import_that_hangs_does_not_outlive_a_kill(tmp_path, module):
    module.write_text(f"{STARTS_A_DAEMON}daemon.wait()")
    asks = f"import pathlib, {probe.__module__} as m; m.probe(pathlib.Path('env/bin/python').absolute(), 'driver')"
    with subprocess.Popen([sys.executable, "-c", asks], cwd=tmp_path) as asker:
        daemon = daemon_of(module)
        folder = psutil.Process(daemon).cwd()
        asker.kill()
    assert until(lambda: not runs(daemon) and not (tmp_path / folder).exists(), PATIENCE)
