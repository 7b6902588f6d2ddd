"""capture_visual_evidence and its evidence folder, over HTTP. The tests share one session, and so its ten attempts."""

import hashlib
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from proofkit._evidence import store
from proofkit._processes.wait import until
from proofkit._report.verify import verify
from tests.mcp_server.clients import BASE_SHA, HEAD_SHA, Process, capturing, in_process
from tests.mcp_server.typescript_client import converse
from tests.processes.watch import PATIENCE, assert_all_end
from tests.support.cli import proofkit

TOKEN, PASSWORD = "token-in-the-address", "the-operators-own-password"
GREEN = (0, 128, 0)
PAGE = """<meta name=viewport content="width=device-width"><style>
    @keyframes turn {{ to {{ rotate: 1turn }} }} i {{ display: inline-block; animation: turn 1s infinite linear }}
    @media (pointer: coarse) and (hover: none) {{ html {{ background: green }} }}</style>
    <h1>{heading}</h1><i>/</i> <script>document.cookie = "seen=1"</script>"""


@pytest.fixture(scope="module")
def session(tmp_path_factory, elsewhere):
    project = tmp_path_factory.mktemp("project")
    options = ["--http", "--out", "shots", "--allow", f"http://preview.test:{elsewhere.port}"]
    with Process(project, *options, env={"DATABASE_PASSWORD": PASSWORD}) as server, server.connect() as agent:
        yield SimpleNamespace(server=server, agent=agent, project=project, out=project / "shots")


def stored(out):
    return b"".join(file.read_bytes() for file in out.rglob("*") if file.is_file())


def test_before_and_after_make_a_folder_that_verifies_and_publishes(session, site):
    path = site.put(PAGE.format(heading="Something went wrong"), Set_Cookie="session=1")
    progress = []
    before = session.agent.call(**capturing(site.url + path), progress=progress)
    site.files[path] = site.files[site.put(PAGE.format(heading="Saved"))]
    after = session.agent.call(**capturing(site.url + path, "after"))

    desktop, mobile = before.images
    assert (desktop.size, mobile.size) == ((1280, 800), (412, 839))
    assert (desktop.getpixel((400, 700)), mobile.getpixel((400, 700))) == ((255, 255, 255), GREEN)
    assert [request.headers["Cookie"] for request in site.asked(path)] == [None] * 4
    assert [Path(still["path"]).read_bytes() for still in after["stills"]] == after.pngs
    assert [still["sha256"] for still in after["stills"]] == [hashlib.sha256(png).hexdigest() for png in after.pngs]
    assert after["attempts_left"] == before["attempts_left"] - 1
    assert {"Taking the desktop still", "Taking the mobile still"} <= {message for _, _, message in progress}
    assert [(each["identical"], Path(each["path"]).is_file()) for each in after["comparisons"]] == [(False, True)] * 2

    report = (session.out / "report.md").read_text()
    assert all(words in report for words in ("supplied by the agent, not verified", "no verdict", BASE_SHA, HEAD_SHA))
    assert store.read_verdict(session.out).verdict is None
    assert verify(session.out) == []
    posted = proofkit("publish", session.out, "--dry-run", "--pr", 7, "--github-repo", "owner/name", expect=0)
    assert "Visual evidence" in posted.stdout


def test_typescript_client_gets_the_same_bytes_from_an_allowed_origin(session, elsewhere):
    there = f"outside.test:{elsewhere.port}"
    page = elsewhere.put(PAGE.format(heading="Preview") + f'<link rel=stylesheet href="http://{there}/refused.css">')
    url = f"http://preview.test:{elsewhere.port}{page}"
    server = {"url": session.server.url, "bearer": session.server.bearer}
    tools, (before, after) = converse(1, server, capturing(url), capturing(url, "after"))
    assert len(tools) == 7
    assert len(before.pngs) == 2
    assert before.pngs == after.pngs
    assert [each["identical"] for each in after["comparisons"]] == [True, True]
    assert "Taking the mobile still" in after.progress
    assert any(each.startswith(f"GET http://{there}/refused.css") for each in after["refused"])
    assert elsewhere.asked("/refused.css") == []


def test_no_secret_or_path_of_the_machine_is_stored(session, site):
    said = json.dumps(f"{session.server.bearer} {PASSWORD} {session.project}/app.py {sys.prefix}/lib")
    page = site.put(f"""<script>console.error({said}); setTimeout(() => document.body.innerHTML =
        `<h1 id=late>${{location.search}}</h1><p>{PASSWORD} {session.server.bearer}`, 700)</script><body>""")
    reply = session.agent.call(**capturing(f"{site.url}{page}?token={TOKEN}", wait_for_selector="#late"))
    capture = store.read(session.out).captures.captures[-1]
    secrets = {f"the secret {name!r}" for name in ("token", "DATABASE_PASSWORD", "bearer")}
    assert [set(still.masked) for still in capture.stills] == [secrets] * 2
    assert capture.page_events[0].text.startswith("[secret:bearer] [secret:DATABASE_PASSWORD] {repository}/app.py")
    for private in (TOKEN, PASSWORD, session.server.bearer, str(session.project), "/tmp/pk-"):
        assert private.encode() not in stored(session.out)
    assert session.server.bearer not in reply.text


def test_page_that_leaves_for_a_refused_address_is_no_evidence(session, site, elsewhere):
    away = f"http://outside.test:{elsewhere.port}/away"
    failure = session.agent.fail(**capturing(site.url + site.put(f'<script>location = "{away}"</script>')))
    assert any(away in each for each in failure["refused"])
    assert elsewhere.asked("/away") == []


def test_neither_browser_reaches_the_servers_own_port(session, site):
    addresses = [f"http://{host}:{session.server.port}/mcp" for host in ("127.0.0.1", "app.localhost")]
    assert "is proofkit's own" in session.agent.fail("local_browser_open", url=addresses[0]).text
    page = site.url + site.put("".join(f'<img src="{address}">' for address in addresses))
    failure = session.agent.fail(**capturing(page, wait_for_selector="p[["))
    assert "wait_for_selector is not a selector" in failure.text
    for reply in (failure, session.agent.open(page)):
        assert sorted(reply["refused"]) == [f"GET {address}" for address in addresses]


def test_captures_take_turns_and_a_cancelled_one_frees_its_turn(session, site):
    stuck, next_page = site.put(""), site.put("")
    first = session.agent.begin(**capturing(f"{site.url}{stuck}?hang"))
    assert until(lambda: site.asked(stuck), PATIENCE)
    workers = [each for each in session.server.descendants() if "/captures/settings" in " ".join(each.cmdline())]
    progress = []
    later = session.agent.begin(**capturing(f"file://{session.project}{next_page}"), progress=progress)
    assert until(lambda: any("Waiting for an earlier capture" in message for _, _, message in progress), PATIENCE)
    assert not later.done()
    first.cancel()
    assert "url must be an http or https address" in later.result().text
    assert_all_end(workers)


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    """Ten more attempts."""
    with in_process(tmp_path_factory.mktemp("second")) as agent:
        yield agent


def test_restless_page_is_captured_whole_once_it_is_masked(second, site):
    page = site.put(
        "<p id=clock></p><div style='height: 5000px'></div><script>setInterval(() => clock.append('.'), 90)</script>"
    )
    assert 'Pass mask=["#clock"]' in second.fail(**capturing(site.url + page)).text
    assert "mask is not a selector" in second.fail(**capturing(site.url + page, mask=["p[["])).text
    assert "Nothing that matches wait_for" in second.fail(**capturing(site.url, wait_for_selector="#never")).text
    reply = second.call(**capturing(f"{site.url}/?to={page}", mask=["#clock"], full_page=True, settle_ms=100))
    assert reply["stills"][0]["height"] > 5000
    assert reply.images[0].height <= 4096
    assert f"The desktop still shows {site.url}{page}, which is where url led." in reply["notes"]
    assert Path(reply["evidence"]).parent == second.session.root / ".proofkit"


def test_still_is_withdrawn_when_a_later_capture_gives_its_secret_away(second, site):
    first = second.call(**capturing(site.url + site.put(TOKEN)))
    second.call(**capturing(f"{site.url}/?token={TOKEN}", "after"))
    out = Path(first["evidence"])
    assert not any(Path(still["path"]).exists() for still in first["stills"])
    assert not any(png in stored(out) for png in first.pngs)
    assert "withheld" in (out / "report.md").read_text()
    assert verify(out) == []
