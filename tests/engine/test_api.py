"""`proofkit.run`, as a Python program uses it."""

import asyncio
import json
import os
import signal
import sys
import threading

import attrs
import pytest

import proofkit
from proofkit.progress import BuildEnded, BuildStarted, CellEnded, CellStarted
from tests.support.docs import examples
from tests.support.repos import write_files
from tests.support.tiny import PREAMBLE, RETRIES, tiny_repo

WAITS = """
@pk.proof(claim="unchanged")
def a_quick_one(run):
    run.check("alive", True)

@pk.proof(claim="unchanged", serial=True)
def waits(run):
    run.window(300)
"""


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    repo = tiny_repo(tmp_path_factory.mktemp("api"), RETRIES)
    write_files(repo, {"waits.py": PREAMBLE + WAITS})
    return repo


def on_cell_of(proof, action):
    return lambda event: isinstance(event, CellStarted) and event.proof == proof and action()


def test_two_runs_at_once_from_an_event_loop_leave_the_caller_as_it_was(repo, tmp_path, capfd):
    meddles = "import sys, beside\nsys.path.append('x')\nprint('loading')\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
    write_files(tmp_path, {"proof.py": PREAMBLE + meddles + RETRIES, "beside.py": ""})
    events = []

    def surroundings():
        return [*map(signal.getsignal, (signal.SIGINT, signal.SIGTERM)), sys.stdout, list(sys.path), os.getcwd()]

    async def both():
        other = asyncio.get_running_loop().run_in_executor(
            None, lambda: proofkit.run(repo / "proof.py", repo=repo, defects=[5], out=tmp_path / "refuted")
        )
        before = surroundings()
        result = proofkit.run(tmp_path / "proof.py", repo=repo, out=tmp_path / "proven", on_progress=events.append)
        assert surroundings() == before
        return result, await other

    proven, refuted = asyncio.run(both())
    assert (proven.verdict, proven.exit_code, proven.out) == ("proven", 0, tmp_path / "proven")
    assert (refuted.verdict, refuted.exit_code) == ("refuted", 3)
    assert refuted.proofs[0].reasons[0].code is proofkit.ReasonCode.HEAD_FAILS
    assert {type(event) for event in events} >= {BuildStarted, BuildEnded, CellStarted, CellEnded}
    ended = {event.cell: event.result for event in events if isinstance(event, CellEnded)}
    assert ended.pop("head-replaced1-n1-r1") == "other"  # an experiment, whose checks need not hold
    assert ended == {cell.id: cell.outcome for cell in proven.proofs[0].cells}
    assert not {"beside", "proofkit_scenario"} & set(sys.modules)
    assert capfd.readouterr() == ("", "")
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        refuted.verdict = "proven"


def test_cancelled_run_keeps_the_cells_that_had_finished(repo, tmp_path):
    cancel = threading.Event()
    result = proofkit.run(
        repo / "waits.py", repo=repo, out=tmp_path, cancel=cancel, on_progress=on_cell_of("waits", cancel.set)
    )
    assert result.exit_code == 130
    assert [proof.verdict for proof in result.proofs] == ["unchanged", "inconclusive"]


def test_run_that_is_cancelled_while_its_scenario_loads_leaves_no_evidence(repo, tmp_path):
    write_files(tmp_path, {"hangs.py": "import time\ntime.sleep(300)"})
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(proofkit.Cancelled):
        proofkit.run(tmp_path / "hangs.py", repo=repo, out=tmp_path / "out", cancel=cancel)
    assert not (tmp_path / "out").exists()


def test_error_in_the_callback_stops_the_run_and_is_raised(repo, tmp_path):
    with pytest.raises(ZeroDivisionError):
        proofkit.run(repo / "waits.py", repo=repo, out=tmp_path, on_progress=on_cell_of("waits", lambda: 1 / 0))
    assert json.loads((tmp_path / "verdict.json").read_text())["proofs"][0]["verdict"] == "unchanged"


def test_declaration_may_hold_values_of_the_scenarios_own_classes(repo, tmp_path):
    own = 'import enum\nclass Name(enum.StrEnum):\n    WORK = "logic:work"\nWORK = pk.Fault(Name.WORK, armed=False)\n'
    write_files(
        tmp_path, {"proof.py": PREAMBLE + own + RETRIES.replace("    answer(", "    run.arm(WORK)\n    answer(")}
    )
    assert proofkit.run(tmp_path / "proof.py", repo=repo, out=tmp_path / "out").verdict == "proven"


def test_scenario_that_ends_its_process_while_loading_does_not_end_the_callers(repo, tmp_path):
    write_files(tmp_path, {"quits.py": "import os\nos._exit(7)"})
    with pytest.raises(proofkit.UsageError, match="exited with code 7 while it loaded"):
        proofkit.run(tmp_path / "quits.py", repo=repo)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "absent.py"}, "There is no scenario file absent.py"),
        ({"path": []}, "No scenario was named"),
        ({"path": 3}, "path must be"),
        ({"repo": "absent"}, "repo names absent, which is not a folder"),
        ({"base": "no-such-ref"}, "no-such-ref"),
        ({"head": 1}, "head must be a string"),
        ({"defects": 3}, "defects must be a list"),
        ({"defects": [-1]}, "each of defects must be a whole number"),
        ({"side": "both"}, "side must be 'base' or 'head'"),
        ({"repeat": 0}, "repeat"),
        ({"jobs": "2"}, "jobs must be a whole number"),
        ({"budget": 0}, "budget must be more than 0"),
        ({"shard": "3/2"}, "is not K/N"),
        ({"on_progress": []}, "on_progress must be a function"),
        ({"cancel": True}, "cancel must be a threading.Event"),
    ],
)
def test_bad_input_raises_usage_error(repo, options, message):
    with pytest.raises(proofkit.UsageError, match=message):
        proofkit.run(**{"path": repo / "proof.py", "repo": repo, **options})


def test_example_in_the_docs(repo, monkeypatch, capsys):
    monkeypatch.chdir(repo)
    exec(examples("python-api.md", "python")[0], {})
    printed = capsys.readouterr().out
    assert "retries base-n1-r1: bug\n" in printed
    assert "retries is proven\n" in printed
