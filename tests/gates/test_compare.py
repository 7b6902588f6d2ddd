"""What counts as the same failure. The command is a script of the repository, so each side decides how it ends."""

import json
import os
import venv
from pathlib import Path

import psutil
import pytest

from proofkit._errors import UsageError
from proofkit._gates import NotCompared
from tests.gates.projects import compared, on_base, statuses
from tests.support.repos import make_repo, write_files

LINT, TEST = "sh check", "sh check {junit}"


@pytest.fixture
def scripts(tmp_path):
    return lambda base, head: make_repo(tmp_path / "repo", {"check": base}, {"check": head, "new": ""})


def _writes(*cases, then="exit 1"):
    """A case is "name" or "name:message"."""
    parts = (case.partition(":") for case in cases)
    xml = "".join(
        f'<testcase classname="t" name="{name}">{message and f"<failure>{message}</failure>"}</testcase>'
        for name, _, message in parts
    )
    return f"echo '<testsuite>{xml}</testsuite>' > $1; {then}"


@pytest.mark.parametrize(
    ("base", "head", "status"),
    [
        ("echo one", "echo two", None),
        ("true", "echo bad; exit 1", "new"),
        ("echo bad; exit 1", "true", "fixed"),
        ("echo $PWD/a.py:3:1 E1; echo b; exit 1", "echo b; echo $PWD/a.py:9:1 E1; exit 1", "shared"),
        ("echo a.py:3:1 E1; exit 1", "echo b.py:3:1 E1; exit 1", "changed"),
        ("echo a.py:3 E1; exit 1", "echo a.py:3 E1; echo a.py:4 E1; exit 1", "changed"),
        ("exit 1", "exit 2", "changed"),
    ],
)
def test_without_junit_exit_status_and_output_decide(scripts, base, head, status):
    gate = compared(scripts(base, head), LINT)
    assert (gate.by, statuses(gate).get(LINT)) == ("output", status)


@pytest.mark.parametrize(
    ("base", "head", "found"),
    [
        (_writes("a:no", "b"), _writes("a", "b:no"), [("t > a", "fixed"), ("t > b", "new")]),
        (_writes("a:no", "a"), _writes("a:no", "a:no"), [("t > a", "shared"), ("t > a", "new")]),
        (_writes("a", then=""), _writes("a", then="echo coverage too low; exit 1"), [(TEST, "new")]),
        (_writes("a:no"), _writes("a:no", then="kill -9 $$"), [("t > a", "shared"), (TEST, "changed")]),
        (_writes("a", then=""), _writes("a:no", then=""), [("t > a", "new")]),
        (_writes("a:no"), "exit 1", [("t > a", "gone"), (TEST, "changed")]),
        (_writes("a", then=""), "echo '<testsuite><test' > $1", [(TEST, "new")]),
    ],
    ids=["as-many", "namesakes", "no-test-fails", "crash", "exits-0", "no-xml", "cut-short"],
)
def test_no_regression_hides_behind_counts_or_exit_status(scripts, base, head, found):
    gate = compared(scripts(base, head), TEST)
    assert [(failure.test, failure.status) for failure in gate.failures] == found
    assert gate.regressed


@pytest.mark.parametrize(
    ("command", "base", "head", "reason"),
    [
        (TEST, "exit 4", None, "wrote no JUnit XML to {junit}, and gave no result on base"),
        ("./absent", "", None, "did not start (Cannot run ./absent"),
        ("{python} -m absent_linter .", "", None, "No module named absent_linter"),
        ("{python} -m compileall --misspelt", "", None, "usage: "),
        (LINT, "absent-linter; exit 1", None, "not found"),
        (LINT, "kill -9 $$", None, "was killed"),
        ("{python} -m unittest", "", None, "Ran 0 tests"),
        (LINT, "echo 3 passed in 0.1s", "echo 3 skipped in 0.1s", "but none on head"),
        (TEST, _writes(then="exit 5"), None, "ran no test on head"),
        (TEST, _writes("a", then=""), _writes(then=""), "ran no test on head"),
        (TEST, _writes("a:no"), _writes("a:no", then="echo '<!-- fail 3 -->' >> $1; exit 1"), "more failures on head"),
        (LINT, "echo 'sh: 1: tool: not found'; echo 1 failed, 2 passed; exit 1", None, None),
        (LINT, "echo \"a.py:1: E0401 No module named 'b'\"; exit 1", None, None),
    ],
)
def test_command_that_tested_nothing_is_not_green(scripts, command, base, head, reason):
    gate = compared(scripts(base, base if head is None else head), command)
    assert [reason in each for each in gate.untested] == ([True] if reason else [])


@pytest.mark.parametrize(("name", "then"), [("a", ""), ("TestDrain", "exit 1")])
def test_test_that_passes_when_retried_is_named_but_is_no_failure(scripts, name, then):
    old = ["old:no"] if then else []
    gate = compared(scripts(_writes(*old, name, then=then), _writes(*old, f"{name}:no", name, then=then)), TEST)
    assert (gate.regressed, gate.untested) == (False, ())
    assert gate.warnings == (f"These tests failed on head, and passed when the runner retried them: t > {name}.",)


@pytest.mark.parametrize(
    ("cases", "then", "passed", "retried"),
    [(["a", "b", "b", "b:no"], "exit 1", 1, False), (["a", "a", "b:no"], "exit 1", 1, True), (["a"] * 3, "", 1, True)],
)
def test_pytests_reruns_are_not_counted_as_passes(scripts, cases, then, passed, retried):
    script = _writes(*cases, then=then).replace("<testsuite>", '<testsuite name="pytest">')
    gate = compared(scripts(script, script), TEST)
    assert (gate.passed, any("retried them: t > a." in each for each in gate.warnings)) == (passed, retried)


@pytest.mark.parametrize("command", [LINT, TEST])
def test_failures_that_differ_only_in_a_secret_are_changed_and_do_not_show_it(scripts, command):
    told = [f"password={value}" for value in ("Zr8-first-value", "Qk2-other-value")]
    gate = compared(
        scripts(*(_writes(f"a:{each}") if command == TEST else f"echo {each}; false" for each in told)), command
    )
    [failure] = gate.failures
    assert (failure.status, "-value" in repr(gate), "not shown" in failure.head) == ("changed", False, True)


def test_jests_default_xml_is_matched_to_files_by_title(tmp_path):
    def writes(add):
        cases = [("sum adds", add), (" rounds", "")]
        xml = "".join(f'<testcase classname="{name}" name="{name}">{inner}</testcase>' for name, inner in cases)
        return f"echo '<testsuite>{xml}</testsuite>' > $1"

    base = {"check": writes("<failure>no</failure>"), "sum.test.js": 'describe("sum", () => {\n it("adds", f) })'}
    repo = make_repo(tmp_path / "repo", base, {"check": writes("")})
    assert on_base(compared(repo, TEST, new_tests=[Path("sum.test.js")])) == {"sum adds": "fails"}


def test_shell_operators_are_refused_and_not_passed_as_arguments(scripts):
    repo = scripts("", "")
    for command, build in [("echo && false", []), ("true", [("echo", "|", "false")])]:
        with pytest.raises(UsageError, match="no shell runs it"):
            compared(repo, command, build=build)


def test_hanging_head_is_a_new_failure_and_is_ended(scripts, tmp_path):
    gate = compared(scripts("exit 1", f"echo $$ > {tmp_path}/pid; exec sleep 600"), LINT, timeout=2)
    assert "did not end within --timeout" in gate.failures[0].head
    assert gate.regressed
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


def test_what_a_run_writes_does_not_reach_the_next(scripts):
    repo = scripts(*["test ! -e written && touch written"] * 2)
    assert [compared(repo, LINT).failures for _ in range(2)] == [(), ()]


def test_secrets_and_paths_are_redacted_before_anything_is_cut(scripts, tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "from-the-environment-9b1deb4d-3b7d-4bad-9bdd-2b0d7b3dcb6d")
    told = """printf '%0380d' 0; echo " $SERVICE_TOKEN"; exit 1"""
    repo = scripts("""cat .env; echo '{"password": "unregistered-one"}' $PWD $TMPDIR; exit 1""", told)
    write_files(repo, {".env": "DB_PASSWORD=from-a-copied-file\n"})
    stored = repr(compared(repo, LINT, copy=[".env"]))
    assert [each for each in ("from-", "unregistered-one", str(tmp_path.parent), "/pk-") if each in stored] == []
    assert "[secret:DB_PASSWORD]" in stored
    with pytest.raises(NotCompared, match=r"(?s)base \(\w+\) did not build.*\[secret:SERVICE_TOKEN\]$"):
        compared(repo, LINT, build=[("sh", "-c", "echo $SERVICE_TOKEN; false")])


@pytest.mark.parametrize("how", ["editable", "copied"])
def test_app_installed_from_the_working_tree_does_not_stand_in_for_both_sides(tmp_path, monkeypatch, how):
    repo = make_repo(tmp_path / "my repo", {"src/app.py": ""}, {"src/app.py": "raise SystemExit('broken')"})
    venv.create(tmp_path / "env", symlinks=True)
    [packages] = (tmp_path / "env").glob("lib/*/site-packages")
    installed = {"app.pth": f"{repo}/src"} if how == "editable" else {"app.py": "raise SystemExit('broken')"}
    write_files(packages, {**installed, "app-1.dist-info/direct_url.json": json.dumps({"url": repo.as_uri()})})
    monkeypatch.setenv("PATH", f"{tmp_path / 'env/bin'}:{os.environ['PATH']}")
    gate = compared(repo, "python -c 'import app'")
    assert [failure.status for failure in gate.failures] == ["new"]
    assert "own src was put on PYTHONPATH" in gate.warnings[0]


def test_new_test_that_fails_on_head_too_says_so(tmp_path):
    repo = make_repo(tmp_path / "repo", {"t.sh": _writes("old", then="")}, {"t.sh": _writes("a:no")})
    gate = compared(repo, "sh t.sh {junit}", new_tests=[Path("t.sh")])
    assert (on_base(gate), gate.new_tests[0].detail) == ({"t > a": "fails"}, "It fails on head too. no")


@pytest.mark.parametrize(
    ("command", "path", "message"),
    [(LINT, "new", "must write JUnit XML"), (TEST, "absent", "head does not have"), (TEST, "../..", "does not have")],
)
def test_new_tests_that_cannot_be_run_are_refused(scripts, command, path, message):
    with pytest.raises(UsageError, match=message):
        compared(scripts("", ""), command, new_tests=[Path(path)])
