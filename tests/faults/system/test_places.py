"""Where the monitor runs, what is said where it cannot, and what a killed proofkit leaves."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from proofkit._processes.standalone.seccomp import _NUMBERS
from proofkit._processes.wait import until
from tests.processes.watch import PATIENCE, alive
from tests.support.cli import PROOFKIT, codes
from tests.support.repos import make_repo, write_files
from tests.sweep.apps import app_repo

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the filters are Linux's")

APP = """
    import pathlib
    def save(): pathlib.Path("notes").write_text("notes")
    try:
        save()
    except %s:
        pass
"""
PROOF = """
    import os, psutil
    import proofkit as pk
    from proofkit.effects import DiskFull, Raise
    %s
    @pk.proof(faults=[pk.Fault(%s)])
    def saves(run):
        run.check("exit", run.command("{python} app.py", faults=True, expect=None).returncode, equals=0, bug=1)
        %s
"""
ON_A_FILE, ON_A_FUNCTION = 'pk.File("notes"), DiskFull()', '"app.py:save", Raise("OSError")'
WITHOUT_PRIVILEGES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def saver(folder, fault, top="", more=""):
    repo = make_repo(folder / "repo", {"app.py": APP % "KeyError"}, {"app.py": APP % "OSError"})
    write_files(repo, {"proof.py": PROOF % (top, fault, more)})
    return repo


def confined(place, *command, cwd=None):
    argv = [sys.executable, Path(__file__).with_name("confined.py"), place, *command]
    done = subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert "\nTraceback" not in f"\n{done.stderr}", done.stderr
    return done


def test_a_container_with_no_privileges_and_yamas_rule_can_fail_a_file(tmp_path):
    """Yama lets a process read only its descendants, and this kernel may not have it. So the ancestry is checked."""
    yama = "from proofkit._processes import supervised; supervised._may_read_only_descendants = lambda: True"
    ancestry = "import psutil; print(*[each.pid for each in psutil.Process().parents()])"
    ancestors = f'run.command(["{{python}}", "-c", "{ancestry}"], faults=True).stdout.split()'
    repo = saver(tmp_path, ON_A_FILE, yama, f'run.check("descends", str(os.getpid()) in {ancestors})')
    done = confined("docker", *WITHOUT_PRIVILEGES, *PROOFKIT, "run", "proof.py", "--json", cwd=repo)

    assert json.loads(done.stdout)["verdict"] == "proven", done.stderr


def test_where_the_kernel_refuses_only_a_proof_that_needs_it_is_inconclusive(tmp_path):
    on_a_file, on_a_function = (
        json.loads(confined("old-kernel", *PROOFKIT, "run", "proof.py", "--json", cwd=saver(folder, fault)).stdout)
        for folder, fault in ((tmp_path / "a", ON_A_FILE), (tmp_path / "b", ON_A_FUNCTION))
    )

    assert (on_a_file["verdict"], codes(on_a_file)[0]) == ("inconclusive", "hook-missing")
    assert "Linux 5.19" in on_a_file["proofs"][0]["reasons"][0]["message"]
    assert on_a_function["verdict"] == "proven"


@pytest.mark.parametrize(("place", "remedy"), [("wsl", "networkingMode=nat"), ("sandbox", "Allow the seccomp")])
def test_doctor_gives_the_remedy(place, remedy):
    said = confined(place, sys.executable, "-c", "from proofkit._setup import doctor; print(doctor.system_calls())")

    assert "works=False" in said.stdout
    assert remedy in said.stdout


def test_a_sweep_that_the_kernel_refuses_tries_handlers_and_is_not_green(tmp_path):
    steps = 'run.check("exit", run.command("{python} app.py", expect=None).returncode, equals=0)'
    repo = app_repo(tmp_path, {"app.py": APP % "KeyError"}, {"app.py": APP % "(KeyError, ValueError)"}, steps)
    done = confined("wsl", *PROOFKIT, "sweep", "proof.py", "--json", "--jobs", "4", cwd=repo)
    verdict = json.loads(done.stdout)

    assert (done.returncode, codes(verdict)[0]) == (4, "hook-missing"), done.stderr
    assert "networkingMode=nat" in verdict["proofs"][0]["reasons"][0]["message"]
    assert "fix" in [each["kind"] for each in verdict["findings"]]


def test_on_a_system_that_is_not_linux_everything_loads_and_the_app_runs_unmonitored(tmp_path):
    program = """if True:
        import os, pathlib, select, socket, sys
        import psutil, pytest, sysconfig
        sysconfig.get_config_vars()
        sys.platform = "darwin"
        del select.epoll, os.eventfd, os.O_PATH, socket.SOCK_CLOEXEC
        real = os.uname()
        os.uname = lambda: os.uname_result(("Darwin", *real[1:4], "arm64"))
        import proofkit._cell.warm_sweep, proofkit._faults.system.system
        from proofkit import Fault, File, effects
        from proofkit._evidence.journal import Journal
        from tests.faults.cell import Cell
        folder = pathlib.Path(sys.argv[1])
        with Cell(sys.executable, folder, Journal.begin(folder / "scratch/.proofkit"), None) as cell:
            cell.write({"app.py": "import os; print(int(os.path.exists('/proc/self/fd/900')))"})
            cell.aim(Fault(File("notes"), effects.DiskFull()))
            print(cell.run(), cell.breakages, cell.tally.hook_missing)
    """
    said = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True)

    assert re.fullmatch(r"0 \[\] .*It needs Linux on x86-64 or arm64.*\n", said.stdout), said.stderr


def test_a_killed_proofkit_leaves_no_process_even_one_that_waits_for_the_monitor(tmp_path):
    busy = """
        import os, signal, sys
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.fork() or os.setsid()
        open(f"{sys.argv[1]}/{os.getpid()}.pid", "w").close()
        while True:
            try:
                open("notes", "w").write("a")
            except OSError:
                signal.pause()
    """
    repo = make_repo(tmp_path / "repo", {"app.py": busy}, {"notes": ""})
    scenario = f"""
        import proofkit as pk
        from proofkit.effects import DiskFull

        @pk.proof(claim="unchanged", faults=[pk.Fault(pk.File("other"), DiskFull())])
        def busy(run):
            run.command("{{python}} app.py {tmp_path}", faults=True, timeout=600)
    """
    write_files(repo, {"proof.py": scenario})
    with psutil.Popen([*PROOFKIT, "run", "proof.py", "--jobs", "1"], cwd=repo, stderr=subprocess.DEVNULL) as proofkit:
        try:
            assert until(lambda: len(list(tmp_path.glob("*.pid"))) == 2 or proofkit.poll(), PATIENCE)
            started = proofkit.children(recursive=True)
        finally:
            proofkit.kill()

    assert {int(file.stem) for file in tmp_path.glob("*.pid")} < {each.pid for each in started}
    assert until(lambda: not alive(started), PATIENCE), alive(started)


@pytest.mark.parametrize(("column", "header"), [(0, "*/asm/unistd_64.h"), (1, "asm-generic/unistd.h")])
def test_the_numbers_of_system_calls_are_those_in_the_kernels_headers(column, header):
    if not (found := list(Path("/usr/include").glob(header))) or (not column and os.uname().machine != "x86_64"):
        pytest.skip("this machine lacks the header")
    numbers = dict(re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", found[0].read_text()))

    assert {name: row[column] for name, row in _NUMBERS.items()} == {
        name: int(numbers[name]) if name in numbers else None for name in _NUMBERS
    }
