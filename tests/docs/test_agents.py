import os
import shlex
import textwrap

from proofkit._agents.agents import Agents
from proofkit._processes.ports import Ports
from proofkit.replay import load
from tests.agents.client import AcpClient
from tests.support.cli import PROOFKIT, cells, prove
from tests.support.docs import examples
from tests.support.repos import commit
from tests.support.scenarios import sample_repo

ASK = """
    import json, os, urllib.request

    body = json.dumps({"messages": [{"role": "user", "content": "Hi"}]}).encode()
    with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as response:
        print(json.load(response)["choices"][0]["message"]["content"])
"""


def test_examples_pass_as_one_scenario(tmp_path):
    first, *rest = examples("agents.md", "python")
    [transcript] = examples("agents.md", "jsonl")
    scenario = first + textwrap.indent("".join(rest), "    ")
    repo = sample_repo("relay", tmp_path / "repo")
    commit(repo, {"proofs/proof.py": scenario, "proofs/review.jsonl": transcript, "ask.py": ASK})
    [cell] = cells(prove(repo, "--side", "head", scenario="proofs/proof.py", expect=0)).values()
    assert (cell["outcome"], len(cell["checks"])) == ("pass", scenario.count("run.check("))
    [stored] = (tmp_path / "evidence").rglob("cell.json")
    assert "I could not hand over ticket 12" in stored.read_text()
    assert "Turn(Fail(429, 'Slow down.'))" in stored.read_text()


def test_example_transcript_is_recorded_again_by_the_example_command(tmp_path, journal, loop):
    (tmp_path / "example.jsonl").write_text(*examples("agents.md", "jsonl"))
    _, *arguments = shlex.split(*examples("agents.md", "sh"))
    with Ports() as ports, Agents(journal, loop, ports) as agents:
        (tmp_path / "my-agent").symlink_to(agents.agent("real", load(tmp_path / "example.jsonl")).path)
        with AcpClient([*PROOFKIT, *arguments], cwd=tmp_path, env=os.environ | {"PATH": str(tmp_path)}) as client:
            assert client.prompt(client.session(), "Review this.") == "It looks right."
        with AcpClient([agents.agent("replayed", load(tmp_path / "review.jsonl")).path]) as again:
            again.prompt(again.session())
    assert [each["update"].get("content") for each in again.updates] == [
        each["update"].get("content") for each in client.updates
    ]
