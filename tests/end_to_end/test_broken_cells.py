"""A mistake inside a scenario breaks its cell, and the terminal points at the user's line."""

import pytest

from tests.support.cli import cells, codes, proofkit, prove
from tests.support.repos import git
from tests.support.tiny import by_name, logic, stored_cell, tiny_repo

MISTAKES = {
    "not_json": ('run.check("set", {1})', "is not JSON: it holds a value of type set"),
    "not_finite": ('run.note("rate", {"a": [float("nan")]})', "it holds nan at /a/0"),
    "repeated_name": ('run.check("a", True); run.check("a", True)', "already a check named 'a'"),
    "bug_is_equals": ('run.check("a", 1, equals=1, bug=1)', "same value for bug= and equals="),
    "huge_note": ('run.note("log", "x" * 2**21)', "the limits are 1 MB for one value"),
    "many_checks": ("[run.check(str(n), True) for n in range(1001)]", "at most 1,000 checks and notes"),
    "short_secret": ('run.secret("pin", "4711")', "under 8 characters"),
    "write_outside": ('run.write("../x", "")', "writes only under run.scratch"),
    "server_name": ('run.server("../app", ["true"])', "no slash"),
    "negative_window": ("run.window(-1)", "A window must be"),
    "until_a_value": ("run.until(True, timeout=1)", "must be a function"),
    "exits": ("raise SystemExit(0)", "SystemExit"),
    "raises": ('{}["missing"]', "KeyError: 'missing'"),
    "hangs": ("signal.pause()", "still running after 1 s"),
    "hangs_in_a_page": ('run.page().wait_for_selector("#never", timeout=0)', "still running after 12 s"),
}
TIMEOUTS = {"hangs": 1, "hangs_in_a_page": 12}
SCENARIO = "".join(
    f"@pk.proof(timeout={TIMEOUTS.get(name, 300)})\ndef {name}(run):\n    do_{name}(run)\n\n"
    f"def do_{name}(run):\n    {line}\n\n"
    for name, (line, _) in MISTAKES.items()
)


@pytest.fixture(scope="module")
def mistakes(tmp_path_factory):
    repo = tiny_repo(tmp_path_factory.mktemp("mistakes"), SCENARIO)
    done = proofkit("run", "proof.py", "--side", "head", "--out", "../evidence", cwd=repo, expect=4)
    return repo, done.stdout


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake_breaks_the_cell_at_its_line(mistakes, name):
    (repo, printed), (line, message) = mistakes, MISTAKES[name]
    [breakage] = stored_cell(repo.parent / "evidence", name, "head-n0-r1")["breakages"]
    number = (repo / "proof.py").read_text().split("\n").index(f"    {line}") + 1
    assert message in breakage["message"]
    assert (breakage["where"], breakage["source"]) == (f"proof.py:{number}", line)
    frames = [(frame["function"], frame["source"]) for frame in breakage["frames"] if frame["function"] != "<listcomp>"]
    assert frames == [(name, f"do_{name}(run)"), (f"do_{name}", line)]
    assert f"proof.py:{number} in do_{name}: {line}" in printed


def test_repository_is_as_it_was_after_cells_broke(mistakes):
    assert git(mistakes[0], "status", "--porcelain", "--ignored") == "?? proof.py"


def test_servers_death_ends_the_window_and_shows_its_redacted_log(tmp_path):
    scenario = """
        @pk.proof()
        def dies(run):
            print("my own line")
            for number in range(6):
                run.command(["echo", f"step {number}"])
            serve(run, env={"APP_KEY": run.secret("key")}).get("/die")
            run.window(3600)
    """
    printed = proofkit("run", "proof.py", cwd=tiny_repo(tmp_path, scenario), expect=4).stdout
    assert "base-n0-r1 and head-n0-r1 broke" in printed
    assert "The server 'app' exited with code 7" in printed
    assert "| dying with [secret:key] in {checkout}" in printed
    assert [line in printed for line in ("| my own line", "| step 4", "| step 5")] == [True, False, True]
    assert printed.count("cell-broken") == 1


def test_failed_build_breaks_that_sides_cells_and_shows_its_log(tmp_path):
    scenario = """
        @pk.proof(build=["{python} build.py"])
        def built(run):
            run.check("alive", True)
    """
    repo = tiny_repo(tmp_path, scenario, base={"build.py": "raise SystemExit('no compiler')"}, head={"build.py": ""})
    verdict = prove(repo, expect=4)
    assert {name: cell["outcome"] for name, cell in cells(verdict).items()} == {
        "base-n0-r1": "broken",
        "head-n0-r1": "pass",
    }
    assert "no compiler" in stored_cell(tmp_path / "evidence", "built", "base-n0-r1")["logs"][0]["text"]


def test_what_a_cell_writes_into_its_checkout_reaches_no_other(tmp_path):
    scenario = """
        @pk.proof(claim="unchanged")
        def writes(run):
            run.check("found a clean build", not (run.checkout / "state.db").exists())
            (run.checkout / "state.db").write_text("used")
    """
    assert by_name(prove(tiny_repo(tmp_path, scenario), "--repeat", "2", expect=0)) == {"writes": ("unchanged", [])}


def test_probe_leaves_the_defect_for_the_scenario_and_a_server_that_dies_of_it_shows_why(tmp_path):
    scenario = """
        @pk.proof(faults=[WORK])
        def survives(run):
            app = serve(run, ready="/work", may_exit=True, env={"APP_KEY": run.secret("key")})
            run.check("answer", app.get("/work").status, equals=200, bug=None)
    """
    fragile = logic(1).replace(
        "except RuntimeError:",
        "except RuntimeError: import os; print('lost', os.environ['APP_KEY'], flush=True); os._exit(73)\n"
        "                except KeyError:",
    )
    assert prove(tiny_repo(tmp_path, scenario, base={"logic.py": fragile}), expect=0)["verdict"] == "proven"
    cell = stored_cell(tmp_path / "evidence", "survives", "base-n1-r1")
    assert (cell["servers"][-1]["kind"], cell["servers"][-1]["returncode"]) == ("exited", 73)
    last_lines = {log["around"]: log["text"].splitlines()[-1] for log in cell["logs"]}
    assert last_lines == {"end": "lost [secret:key]", "firing": "lost [secret:key]"}


def test_scenario_edited_during_the_run_breaks_the_cells(tmp_path):
    scenario = """
        @pk.proof(claim="unchanged")
        def edited(run):
            with open(__file__, "a") as itself:
                itself.write("# edited\\n")
            run.check("alive", True)
    """
    verdict = prove(tiny_repo(tmp_path, scenario), expect=4)
    assert codes(verdict) == ["cell-broken"] * 2
    assert "proof.py changed during the run" in verdict["proofs"][0]["reasons"][0]["message"]


def test_scenario_that_ends_its_own_process_after_passing_checks_is_broken(tmp_path):
    scenario = """
        @pk.proof(claim="unchanged")
        def vanishes(run):
            run.check("alive", True)
            os._exit(0)
    """
    assert codes(prove(tiny_repo(tmp_path, scenario), expect=4)) == ["cell-broken"] * 2
