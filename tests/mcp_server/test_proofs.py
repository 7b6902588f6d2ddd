"""list_fault_targets, run_proof and run_sweep."""

import inspect
import json
import re
import signal
from pathlib import Path

import psutil
import pytest
from PIL import Image

from proofkit._mcp.arguments import RunProof
from proofkit._processes.wait import until
from proofkit._report.verify import verify
from tests.mcp_server.clients import Process, browsers, in_process
from tests.mcp_server.typescript_client import converse
from tests.processes.watch import PATIENCE, alive, assert_all_end
from tests.support.cli import PROOFKIT
from tests.support.docs import price_app
from tests.support.repos import make_repo
from tests.support.tiny import RETRIES, tiny_repo

BEARER = "the-bearer-of-this-lease"
SCENARIOS = (
    RETRIES
    + '''
@pk.proof()
def pictured(run):
    """Head's page is green."""
    page = run.page()
    fixed = "range(5)" in (run.checkout / "logic.py").read_text()
    page.set_content(f"<body bgcolor={'green' if fixed else 'red'}>")
    run.check("has a body", page.locator("body").count(), equals=1)
    run.check("fixed", fixed, bug=False)
    run.note("learnt", "the-bearer-" + "of-this-lease")
    run.still("page", page)

@pk.proof()
def mistyped(run):
    run.chek("answer", 42)

@pk.proof()
def endless(run):
    if "WITH_PAGE" in os.environ:
        run.page()
    run.defer(["touch", Path.cwd().parent / "cleaned"])
    Path.cwd().parent.joinpath(f"scratch-{os.getpid()}").symlink_to(run.scratch.parent)
    Path.cwd().parent.joinpath("running").touch()
    run.window(280)
'''
)


@pytest.fixture
def repo(tmp_path):
    return tiny_repo(tmp_path, SCENARIOS)


@pytest.fixture
def agent(repo):
    with in_process(repo, BEARER, allow_run=True) as connected:
        yield connected


def begin_endless(agent, repo):
    call = agent.begin("run_proof", scenario="proof.py::endless")
    assert until(lambda: (repo.parent / "running").exists() or call.done(), PATIENCE)
    assert not call.done(), call.result().text
    return call


def scratch_is_gone(repo):
    return {link.exists() for link in repo.parent.glob("scratch-*")} == {False}


def assert_cleaned_up(repo):
    assert (repo.parent / "cleaned").exists()
    assert scratch_is_gone(repo)


def test_targets_of_the_diff_are_listed(agent):
    progress = []
    reply = agent.call("list_fault_targets", changed=True, progress=progress)
    found = [(each["target"], each["relation"]) for each in reply["targets"]]
    assert found == [("logic.py:attempt", "changed"), ("logic.py:work", "called")]
    assert progress


def test_proof_reports_progress_and_gives_its_verdict_and_comparison(agent):
    progress = []
    reply = agent.call("run_proof", scenario="proof.py::pictured", progress=progress)
    assert reply["verdict"] == "proven"
    assert reply["proofs"][0]["cells"] == {"base-n0-r1": "bug", "head-n0-r1": "pass"}
    (comparison,), (file,) = reply.images, reply["images"]
    with Image.open(file) as evidence:
        assert evidence.width > comparison.width == 2000
    assert {(255, 0, 0), (0, 128, 0)} <= {colour for _, colour in comparison.getcolors(2**24)}
    counts, _, messages = zip(*progress, strict=True)
    assert list(counts) == sorted(set(counts))
    assert any(message.startswith("pictured base-n0-r1: bug") for message in messages)
    assert verify(Path(reply["evidence"])) == []
    stored = Path(reply["evidence"], "verdict.json").read_text()
    assert (BEARER in stored, "[secret:PROOFKIT_MCP_BEARER]" in stored) == (False, True)


def test_unsuccessful_proof_is_an_answer_with_its_reasons_and_the_line_at_fault(agent):
    reply = agent.call("run_proof", scenario="proof.py::mistyped")
    assert reply["verdict"] == "inconclusive"
    assert reply["proofs"][0]["reasons"][0]["code"] == "cell-broken"
    assert 'run.chek("answer", 42)' in reply.texts[1]


def test_argument_is_never_taken_for_an_option(agent):
    assert agent.fail("run_proof", scenario="--keep-scratch").text.startswith(
        "There is no scenario file --keep-scratch"
    )


def test_scenario_in_the_tools_description_is_proven(tmp_path):
    example = "\n".join(re.findall(r"(?ms)^import .*?(?=^`)", inspect.getdoc(RunProof)))
    with in_process(price_app(tmp_path, example), allow_run=True) as agent:
        assert agent.call("run_proof", scenario="proof.py")["verdict"] == "proven"


READER = """
    def read_price():
        with open("price.txt") as file:
            return file.read()

    for _ in range({tries}):
        try:
            print(read_price())
            break
        except OSError:
            pass
"""
HAPPY_PATH = """
    import proofkit as pk

    @pk.proof(claim="unchanged")
    def happy(run):
        "The price is shown."
        run.check("price", run.command("{python} app.py", expect=None, faults=True).stdout.strip(), equals="42")
"""


def test_sweep_gives_its_findings_and_the_scenarios_that_prove_them(tmp_path):
    base = {"app.py": READER.format(tries=3), "price.txt": "42", "proof.py": HAPPY_PATH}
    base["proofkit.toml"] = 'scenario = "proof.py"'
    with in_process(make_repo(tmp_path / "app", base, {"app.py": READER.format(tries=1)}), allow_run=True) as agent:
        reply = agent.call("run_sweep", budget=600)
        refused = agent.fail("run_sweep", scenario="proof.py", head_only=True, base="main")
    [finding] = reply["findings"]
    assert (reply["problem"], finding["kind"], finding["target"]) == (None, "regression", "app.py:read_price")
    assert "pk.Fault" in Path(finding["proof"]).read_text()
    assert "--head-only compares with no base" in refused.text


def test_options_reach_the_run(agent, repo):
    (repo / "logic.py").write_text((repo / "logic.py").read_text().replace("range(5)", "range(2)"))
    reply = agent.call("run_proof", scenario="proof.py::retries", defects=[2], repeat=2, dirty=True, base="main")
    assert reply["verdict"] == "refuted"
    assert reply["proofs"][0]["cells"]["head-n2-r2"] == "bug"


def test_cancelled_run_leaves_nothing_running_and_proves_nothing(agent, repo):
    before = psutil.Process().children(recursive=True)
    call = begin_endless(agent, repo)
    started = [each for each in psutil.Process().children(recursive=True) if each not in before]
    call.cancel()
    assert_all_end(started)
    assert_cleaned_up(repo)
    verdict = json.loads((agent.session.out / "proof-runs/1/verdict.json").read_text())
    assert verdict["verdict"] == "inconclusive"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_run_ends_with_the_session_and_so_does_its_browser(repo, number):
    with Process(repo, "--http", "--allow-run", env={"WITH_PAGE": "1"}) as server, server.connect() as agent:
        begin_endless(agent, repo)
        started = server.descendants()
        assert browsers(started)
        server.send_signal(number)
        server.wait(PATIENCE)
        assert number == signal.SIGKILL or alive(started) == []
        assert_all_end(started)
    assert until(lambda: scratch_is_gone(repo), PATIENCE)
    assert_cleaned_up(repo)


@pytest.mark.parametrize(("major", "transport"), [(1, "http"), (2, "stdio")])
def test_typescript_client_cancels_a_run_and_proves_the_next(repo, major, transport):
    calls = [
        {"tool": "run_proof", "scenario": "proof.py::endless", "cancelAt": "endless head-n0-r1: started"},
        {"tool": "run_proof", "scenario": "proof.py::retries"},
    ]
    if transport == "http":
        with Process(repo, "--http", "--allow-run") as server:
            _, replies = converse(major, {"url": server.url, "bearer": server.bearer}, *calls)
    else:
        command = {"command": PROOFKIT[0], "args": [*PROOFKIT[1:], "mcp", "--allow-run"], "cwd": str(repo)}
        _, replies = converse(major, command, *calls)
    assert replies[0] is None
    assert replies[1]["verdict"] == "proven"
    assert not any("endless" in message for message in replies[1].progress)
