import json
import os
import re
import signal
import sys

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.events import Breakage, Call, CommandEnd, LogTail, Tally
from proofkit._evidence.excerpts import EARLIER, LATER
from proofkit._evidence.journal import Journal
from proofkit._lines import read_lines
from proofkit._processes import logs
from proofkit._processes.standalone import table
from proofkit._processes.supervised import Supervised
from proofkit._processes.wait import until
from proofkit._servers.command import Completed
from proofkit._servers.programs import DEFERRED
from tests.processes.watch import PATIENCE, assert_all_end, linux_only

ENVIRONMENT = ["{python}", "-ISc", "import json, os; print(json.dumps(dict(os.environ)))"]


def test_command_gives_its_code_and_both_streams_and_reads_no_input(cell):
    done = cell.programs.command(["sh", "-c", r"cat; printf 'out\377'; pwd >&2; exit 4"], expect=4)
    assert done == Completed(4, "out\ufffd", f"{cell.checkout}\n")


def test_string_is_split_before_placeholders_are_filled_and_no_shell_runs_it(cell):
    done = cell.programs.command("printf '%s|' {checkout} 'a b' $HOME '*' ; true")
    assert done.stdout == f"{cell.checkout}|a b|$HOME|*|;|true|"


def test_relative_program_is_found_from_its_folder(cell):
    (cell.checkout / "tool").write_text("#!/bin/sh\necho ran")
    with pytest.raises(UsageError, match="Make it executable"):
        cell.programs.command("./tool")
    (cell.checkout / "tool").chmod(0o700)
    assert cell.programs.command("./tool").stdout == "ran\n"


def test_each_has_a_fresh_home_and_a_port_only_if_it_asks(cell, monkeypatch):
    monkeypatch.setenv("UNWANTED", "x")
    plain = json.loads(cell.programs.command(ENVIRONMENT).stdout)
    asking = json.loads(cell.programs.command(ENVIRONMENT, env={"AT": "{port} {home}"}).stdout)
    assert not {"UNWANTED", "PORT"} & set(plain)
    assert asking["AT"] == f"{asking['PORT']} {asking['HOME']}"
    assert plain["HOME"] != asking["HOME"]


def test_it_is_always_watched_and_faults_reach_it_only_if_asked(cell):
    assert json.loads(cell.programs.command(ENVIRONMENT).stdout)["HOOKED"] == "watching"
    assert json.loads(cell.programs.command(ENVIRONMENT, faults=True).stdout)["HOOKED"] == "yes"
    assert cell.hooks.prepared == [None, None]


def test_with_may_hang_a_timeout_is_an_observation_and_an_exit_is_still_checked(cell):
    said = cell.scratch / "said"
    with pytest.MonkeyPatch.context() as patch:  # it is seen to be stuck as soon as it has spoken
        patch.setattr(cell.hooks, "is_stuck", said.exists)
        hung = cell.programs.command(["sh", "-c", 'echo waiting; touch "$0"; sleep 600', said], may_hang=True)
    assert hung == Completed(-signal.SIGKILL, "waiting\n", "", timed_out=True)
    assert [supervised.pids() for supervised in cell.programs._commands] == [[]]
    assert cell.programs.command("sleep 600", timeout=0.05, may_hang=True).timed_out
    assert not cell.programs.command("true", may_hang=True).timed_out
    with pytest.raises(ProofkitError, match="exited with code 1"):
        cell.programs.command("false", may_hang=True)


def test_unexpected_code_raises_and_its_log_is_offered(cell):
    with pytest.raises(ProofkitError, match=r"`sh -c echo locked >&2; exit 2` exited with code 2, but 0 was expected"):
        cell.programs.command(["sh", "-c", "echo locked >&2; exit 2"])
    logs.log_tails(cell.journal)
    assert cell.events(LogTail) == [LogTail(name="command 1 (sh), stderr", text="locked\n", command="command 1 (sh)")]


def test_with_expect_none_any_ending_is_an_observation(cell):
    assert cell.programs.command(["sh", "-c", "kill -KILL $$"], expect=None).returncode == -signal.SIGKILL
    assert [(end.command, end.returncode) for end in cell.events(CommandEnd)] == [("command 1 (sh)", -signal.SIGKILL)]


def test_what_python_prints_outlives_a_kill(cell):
    dying = ["{python}", "-Sc", "import os; print('last words'); os.kill(os.getpid(), 9)"]
    assert cell.programs.command(dying, expect=None).stdout == "last words\n"


def test_timeout_kills_it_whatever_was_expected(cell):
    with pytest.raises(ProofkitError, match=r"still running after 0\.1 s"):
        cell.programs.command("sleep 600", timeout=0.1, expect=None)
    assert [supervised.pids() for supervised in cell.programs._commands] == [[]]


def test_runaway_output_is_never_an_observation(cell):
    with pytest.raises(ProofkitError, match="printed more than the limit of 256 MB"):
        cell.programs.command("yes", expect=None, timeout=300)
    logs.log_tails(cell.journal)
    assert [set(tail.text.removeprefix(EARLIER)) for tail in cell.events(LogTail)] == [{"y", "\n"}]
    for log in (cell.journal.folder / "logs").iterdir():
        log.unlink()


def test_what_it_leaves_running_lives_until_the_cell_ends(cell):
    daemon = psutil.Process(int(cell.programs.command(["sh", "-c", "sleep 600 & echo $!"]).stdout))
    assert daemon.is_running()
    cell.close()
    assert not daemon.is_running()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
@linux_only
def test_losing_what_it_left_running_with_its_supervisor_breaks_the_cell(cell, number):
    daemon = psutil.Process(int(cell.programs.command(["sh", "-c", "sleep 600 & echo $!"]).stdout))
    (supervised,) = cell.programs._commands
    supervised._tree.include([(daemon.pid, table.one(daemon.pid).start)])  # as its list in scratch would have
    os.kill(supervised._supervisor, number)
    assert_all_end([daemon])
    cell.close()
    assert ["the supervisor that watched it" in breakage.message for breakage in cell.events(Breakage)] == [True]


def test_failed_stop_breaks_the_cell_and_the_rest_are_still_stopped(cell, monkeypatch):
    first, second = cell.web(name="first"), cell.web(name="second")

    def unstoppable():
        Supervised.stop(first._process.supervised)
        raise ProofkitError("These processes could not be stopped")

    monkeypatch.setattr(first._process.supervised, "stop", unstoppable)
    cell.close()
    assert cell.events(Breakage) == [Breakage(cause="cleanup", message="These processes could not be stopped")]
    assert not second.running


def test_deferred_commands_are_run_by_the_cells_supervisor_latest_first(cell):
    cell.programs.defer(["sh", "-c", 'echo first "$0"; exit 5', "{python}"])
    cell.programs.defer("pwd")
    cell.programs.defer("no-such-program")
    cell.close()
    file = cell.journal.folder / DEFERRED
    supervised = Supervised.start(["true"], env={}, cwd=cell.scratch, stdout=cell.scratch / "worker.log", deferred=file)
    supervised.stop()
    logs.log_tails(cell.journal)
    assert cell.events(LogTail) == [
        LogTail(name="deferred commands", text=f"{cell.checkout}\nfirst {sys.executable}\n")
    ]
    assert supervised.problems == [
        "The deferred command `no-such-program` could not start: No such file or directory.",
        'The deferred command `sh -c echo first "$0"; exit 5 {python}` exited with code 5.',
    ]


@pytest.mark.parametrize("placeholder", ["port", "home"])
def test_deferred_command_cannot_name_what_only_a_server_has(cell, placeholder):
    with pytest.raises(UsageError, match=f"Use server.{placeholder}"):
        cell.programs.defer(f"echo db-{{{placeholder}}}")


@given(st.lists(st.text("abc é", max_size=30).map(lambda text: f"<{text}>"), min_size=1, max_size=12))
def test_log_tail_never_begins_in_the_middle_of_a_line(tmp_path_factory, lines):
    journal = Journal.begin(tmp_path_factory.mktemp("journal"))
    logs.new_log(journal, "app").write_text("\n".join(lines))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logs, "TAIL_BYTES", 24)
        logs.log_tails(journal)
    (tail,) = journal.read(LogTail)
    kept = tail.text.removeprefix(f"{EARLIER}\n").split("\n")
    assert tail.text.startswith(EARLIER) == (len("\n".join(lines).encode()) > 24)
    assert kept == lines[-len(kept) :] or (len(lines[-1].encode()) >= 24 and "too long" in tail.text)


@pytest.mark.parametrize("program", ["web", ""], ids=["in the server", "on a link"])
def test_lines_around_a_firing_are_found_in_a_talkative_servers_log(cell, program):
    script = """
        seq -f 'an earlier error %g' 500; while [ ! -e go ]; do sleep 0.01; done
        seq -f 'before %g' 500; echo Traceback; seq -f 'after %g' 5000; sleep 600
    """
    server = cell.programs.server("web", ["sh", "-c", script], ready=re.compile("error 500"))
    cell.programs.server("quiet", ["sh", "-c", "echo up; sleep 600"], ready=re.compile("up"))
    files = [cell.journal.folder / log.file for log in cell.events(logs.Log)]

    def noted(file):
        return file.stat().st_size in [size for _, size in read_lines(logs.growth_of(file))]

    assert until(lambda: all(map(noted, files)), PATIENCE)
    firing = Call(number=1, fired=True, at=cell.journal.now() + 0.002, phase="scenario", program=program)
    cell.journal.add(Tally(target="app:work", quota=1, log=(firing,)))
    assert until(lambda: cell.journal.now() > firing.at, PATIENCE)
    (cell.checkout / "go").touch()
    assert until(lambda: "after 5000" in server.log(), PATIENCE)
    cell.close()
    logs.log_tails(cell.journal)
    tails = {(tail.name, tail.around): tail.text.splitlines() for tail in cell.events(LogTail)}
    assert set(tails) == {("web", "end"), ("web", "firing"), ("quiet", "end")}
    assert tails["web", "firing"][-42:] == ["before 500", "Traceback", *(f"after {n}" for n in range(1, 40)), LATER]
