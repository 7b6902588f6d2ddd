"""Exit 0 means that the sweep looked, and nothing that it has learned or that the user owns is lost."""

import json
import signal
import subprocess

import pytest

from proofkit._processes.wait import until
from tests.support.cli import PROOFKIT, proofkit
from tests.support.repos import write_files
from tests.sweep.apps import GREETER, GREETS, Swept, app_repo, greeter, happy_path


def first_words(swept):
    return (swept.out / "report.md").read_text()[:400]


@pytest.mark.parametrize(
    ("steps", "head", "options", "code", "remedy"),
    [
        (
            'run.check("sum", run.command("{python} -c print(2)").stdout, equals="2\\n")',
            None,
            [],
            "nothing-tried",
            "use more",
        ),
        (GREETS, {}, [], "same-code", "--dirty"),
        (GREETS, None, ["--budget", "0.01"], "budget-stop", "--resume"),
        (GREETS.replace("hello", "bye"), None, [], "control-failed", "must pass"),
        (GREETS.replace("{python}", "{python} -I"), None, [], "hook-missing", "-I"),
    ],
)
def test_a_sweep_that_could_not_look_says_why_first(tmp_path, steps, head, options, code, remedy):
    swept = Swept(greeter(tmp_path, steps, head), *options, expect=4)
    assert (swept.codes[0], swept.verdict["verdict"], swept.verdict["findings"]) == (code, "inconclusive", [])
    assert "Inconclusive" in first_words(swept)
    assert remedy in swept.record["problem"]
    proofkit("report", swept.out, expect=4)


def test_code_from_the_working_tree_is_foreign(tmp_path):
    steps = GREETS.replace('app.py"', f'-P -m app", env={{"PYTHONPATH": {str(tmp_path / "app")!r}}}')
    assert Swept(greeter(tmp_path, steps), expect=4).codes[0] == "foreign-code"


def test_changed_functions_that_no_run_reached_are_listed(tmp_path):
    head = {"app.py": GREETER % "OSError" + "def farewell():\n    return 'bye'\n"}
    swept = Swept(greeter(tmp_path, head=head), expect=0)
    assert swept.record["unverified"] == ["No run reached these changed functions: app.py:farewell."]
    assert "1 failure tried at 1 place" in first_words(swept)


def test_shards_give_the_whole_answer_only_together(tmp_path):
    repo = greeter(tmp_path)
    shards = [Swept(repo, "--shard", f"{number}/2", out=str(number), expect=None) for number in (1, 2)]
    quiet, loud = sorted(shards, key=lambda shard: shard.done.returncode)
    assert (quiet.done.returncode, loud.done.returncode) == (0, 3)
    assert "missing" in proofkit("report", quiet.out, "--out", tmp_path / "half", expect=4).stdout
    whole = proofkit("report", quiet.out, loud.out, "--out", tmp_path / "whole", "--json", expect=3)
    assert json.loads(whole.stdout)["findings"] == loud.verdict["findings"]
    proofkit("verify", tmp_path / "whole", expect=0)


@pytest.mark.parametrize("every", [3, 4])
def test_a_check_that_fails_now_and_then_is_no_finding(tmp_path, every):
    flake = f"""
with open({str(tmp_path / "runs")!r}, "a") as runs:
    run.check("in time", runs.tell() < 4 or runs.tell() % {every} != 1)
    runs.write(".")"""
    repo = greeter(tmp_path, GREETS + flake, head={"README": "A greeter."})
    swept = Swept(repo, "--jobs", "1", expect=4)
    assert (swept.verdict["findings"], swept.codes) == ([], ["flaky"])


COUNTED = """
import os, time
cells = %r
with open(cells, "a") as file:
    file.write(".")
while os.path.getsize(cells) > 7 and not os.path.exists(cells + ".go"):
    time.sleep(0.05)
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_a_stopped_sweep_keeps_what_it_knows_and_goes_on(tmp_path, ending):
    cells, out = tmp_path / "cells", tmp_path / "out"
    repo = greeter(tmp_path, COUNTED % str(cells) + GREETS)
    with subprocess.Popen([*PROOFKIT, "sweep", "proof.py", "--out", out, "--jobs", "2"], cwd=repo) as process:
        assert until(
            lambda: cells.exists() and cells.stat().st_size > 7 and len(list(out.rglob("cell.json"))) >= 6, 120
        )
        process.send_signal(ending)
    assert "Inconclusive" in proofkit("report", out, expect=4).stdout
    if ending == signal.SIGINT:
        assert "app.py:load" in (out / "report.md").read_text()
        assert (out / "sweep-results/regression_load.py").exists()
    kept = {file: file.read_bytes() for file in out.rglob("cell.json")}
    cells.with_suffix(".go").touch()
    assert list(Swept(repo, "--resume", expect=3).found) == [("regression", "load")]
    assert kept == {file: file.read_bytes() for file in kept}
    write_files(repo, {"proof.py": happy_path(GREETS)})
    assert "another happy path" in proofkit("sweep", "proof.py", "--out", out, "--resume", cwd=repo, expect=2).stderr


def test_an_unusable_folder_is_refused_before_any_cell(tmp_path):
    repo = greeter(tmp_path, COUNTED % str(tmp_path / "cells") + GREETS)
    refused = proofkit("sweep", "proof.py", "--out", repo / "app.py" / "out", cwd=repo, expect=2)
    assert ("Name another --out" in refused.stderr, (tmp_path / "cells").exists()) == (True, False)


def test_a_scenario_without_one_happy_path_is_refused(tmp_path):
    write_files(repo := greeter(tmp_path), {"proof.py": happy_path(GREETS, ", faults=[pk.Fault('app:load')]")})
    assert "A sweep takes one happy path" in proofkit("sweep", "proof.py", cwd=repo, expect=2).stderr


COPIES = {
    "{python} app.py": """
        import os
        with open(os.environ["MINE"], "w") as file:
            file.write(open("greeting.txt").read())
        print(open("greeting.txt").read())
    """,
    "node app.cjs": """
        const fs = require("node:fs"), mine = fs.openSync(process.env.MINE, "w");
        fs.writeSync(mine, fs.readFileSync("greeting.txt"));
        fs.closeSync(mine);
        console.log(fs.readFileSync("greeting.txt", "utf8"));
    """,
}


@pytest.mark.parametrize("command", COPIES)
def test_a_file_outside_the_cell_is_spared_unless_it_is_included(tmp_path, command):
    mine, log = tmp_path / "documents" / "mine.txt", tmp_path / "log"
    write_files(mine.parent, {mine.name: "hello"})
    steps = f"""
        run.check("greeting", run.command({command!r}, env={{"MINE": {str(mine)!r}}}).stdout, equals="hello\\n")
        open({str(log)!r}, "a").write(open({str(mine)!r}).read() + "\\n")
    """
    files = {command.split()[1]: COPIES[command], "greeting.txt": "hello"}
    repo = app_repo(tmp_path, files, {"README": "An app."}, steps, ", serial=True")
    swept = Swept(repo, expect=0)
    assert set(log.read_text().splitlines()) == {"hello"}
    assert ["mine.txt" in gap for gap in swept.record["unverified"]] == [True, True]
    assert not any("mine.txt" in place["target"] for place in swept.record["places"])
    included = Swept(repo, "--include", mine.parent, out="included", expect=0)
    assert any("mine.txt (write)" in place["target"] for place in included.record["places"])


def test_a_happy_path_that_finds_files_by_its_own_place_stays_there(tmp_path):
    steps = 'import pathlib\nword = (pathlib.Path(__file__).parent / "greeting.txt").read_text()\n'
    swept = Swept(greeter(tmp_path, steps + GREETS.replace('"hello\\n"', 'word + "\\n"')), expect=3)
    swept.run_again()


def test_a_secret_names_nothing_and_an_unreadable_file_is_not_copied(tmp_path):
    app = GREETER.replace('"greeting.txt"', '__import__("os").environ["NOTE"]')
    steps = """
        assert open("recording.bin", "rb").read()
        note = run.write(run.secret("note", "sesame" + "opensthedoor"), "hello")
        run.check("greeting", run.command("{python} app.py", env={"NOTE": note}).stdout, equals="hello\\n")
    """
    repo = app_repo(tmp_path, {"app.py": app % "OSError"}, {"app.py": app % "KeyError"}, steps)
    write_files(repo, {"recording.bin": "utf-16 hides this".encode("utf-16")})
    swept = Swept(repo, expect=3)
    files = [file for file in swept.out.rglob("*") if file.is_file()]
    assert not any(b"sesameopensthedoor" in bytes(file) + file.read_bytes() for file in files)
    assert "sesameopensthedoor" not in swept.done.stdout + swept.done.stderr
    assert "recording.bin" not in [file.name for file in files]


@pytest.mark.parametrize(("added", "code"), [("", 4), ("again", 0)], ids=["the same", "upgraded"])
def test_a_tool_that_the_scenario_runs_is_the_app_only_if_the_change_upgrades_it(tmp_path, added, code):
    build = ["mkdir .tools", "cp /bin/cat .tools/uv", "sh -c 'cat stamp >> .tools/uv'"]
    steps = 'run.check("read", run.command([".tools/uv", run.write("note", "tea")]).stdout, equals="tea")'
    repo = app_repo(tmp_path, {"stamp": ""}, {"stamp": added, "README": "Another."}, steps, f", build={build}")
    assert [place["target"] for place in Swept(repo, expect=code).record["places"]] == ["file note (read)"] * (not code)
