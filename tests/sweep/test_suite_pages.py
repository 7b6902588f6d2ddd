"""The pages of a test runner's own Chromium are failed, judged and filmed like those of a happy path."""

import json
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

from proofkit._browser.adopted import Adopted
from proofkit._browser.find import find_browser
from proofkit._browser.launch import launched
from proofkit._cell.filming import Filming
from proofkit._evidence.events import Caution, Recording, Still
from proofkit._evidence.journal import Journal
from proofkit._processes.loop import Loop
from proofkit._scenario.schedule import Film
from tests.support.cli import proofkit
from tests.support.npm import installed
from tests.support.repos import make_repo, write_files
from tests.sweep.test_page_harms import NoFaults
from tests.sweep.test_page_requests import SERVER

INDEX = """<meta charset=utf-8><progress></progress><label>Note <input></label><button>Save</button><p id=said></p>
<script>
  function listen() {
    new WebSocket(`ws://${location.host}/news`).onmessage = () => document.querySelector("progress").remove();
  }
  async function saveNote() {
    await fetch("/notes", { method: "POST" });
    said.textContent = "Saved";
    fetch("/count");
  }
  document.querySelector("button").onclick = saveNote;
  if (location.hash) listen();
  else document.querySelector("progress").remove();
</script>
"""
CONFIG = """const url = "http://127.0.0.1:%d", launchOptions = { executablePath: %s };
module.exports = { use: { baseURL: url, launchOptions }, webServer: { command: "PORT=%d node app.cjs", url } };
"""
TESTS = """const { expect, test } = require("@playwright/test");
test.beforeEach(({ page }, { title }) => page.goto(title === "listens" ? "/#news" : "/"));
test("saves", async ({ page }) => {
  await page.getByLabel("Note").fill("Buy milk");
  await page.getByRole("button").click();
  await expect(page.getByText("Saved")).toBeVisible();
});
test("listens", async ({ page }) => {
  await page.getByLabel("Note").fill("Hello");
  test.setTimeout(1);
  await page.locator("progress").waitFor({ state: "detached" });
});
"""
PROOF = """
import proofkit as pk
from proofkit.effects import Reset, Respond

FAULTS = [
    pk.Fault(pk.PageRequest("*", request="POST /notes"), Respond(503)),
    pk.Fault(pk.PageRequest("*", request="GET /count"), Reset()),
    pk.Fault(pk.PageRequest("*", request="GET /news"), Reset()),
]

@pk.proof(claim="unchanged")
def suite(run):
    run.tests("npx playwright test")

@pk.proof(claim="unchanged", faults=FAULTS, build=[%r])
def failed(run):
    if run.defects:
        run.note("harms", run.observe(suite).harms)
    run.check("ran", True)
"""


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    files = {"app.cjs": SERVER, "web/index.html": INDEX, "notes.spec.js": TESTS}
    files["playwright.config.js"] = CONFIG % (port, json.dumps(str(find_browser(None))), port)
    repo = make_repo(tmp_path_factory.mktemp("suite") / "app", files, {"NEWS": "."})
    packages = installed(Path(__file__).parents[1] / "suites/package.json") / "node_modules"
    link = f"""sh -c 'mkdir node_modules && ln -s "$0"/.bin "$0"/@playwright node_modules' {packages}"""
    write_files(repo, {"proof.py": PROOF % link})
    out = repo.parent / "out"
    proofkit("run", "proof.py::failed", "--side", "head", "--defects", "1", "--out", out, cwd=repo, expect=0)
    return json.loads((out / "failed/cells/head-n1-r1/cell.json").read_text())


def test_each_request_is_failed_and_known_by_its_line_and_its_test(cell):
    assert [(call["caller"], call["test"]) for tally in cell["faults"] for call in tally["log"]] == [
        ("saveNote (web/index.html:7)", "notes.spec.js > saves"),
        ("saveNote (web/index.html:9)", "notes.spec.js > saves"),
        ("listen (web/index.html:4)", "notes.spec.js > listens"),
    ]


def test_the_pages_are_judged_and_a_test_that_waits_for_one_in_vain_is_no_hang(cell):
    assert [test["result"] for test in cell["tests"]] == ["passed", "failed"]
    assert cell["notes"][0]["value"] == ["false success", "endless spinner", "uncaught error"]


def test_a_page_that_another_drives_is_filmed_at_its_own_size_with_its_clock_masked(tmp_path):
    journal, hook = Journal.begin(tmp_path), SimpleNamespace(init_script="", patterns=[], hidden="/none")
    with Loop() as loop, launched(find_browser(None), tmp_path, loop, headed=False, proxy="direct://") as chromium:
        browser = Adopted(chromium.devtools, journal, loop, tmp_path / "frames", hook, NoFaults())
        chromium.browser.new_page().close()
        page = chromium.browser.new_page(viewport={"width": 320, "height": 200})
        page.set_content("<p id=t></p><script>setInterval(() => t.textContent = Date.now(), 100)</script>")
        [tab], filming = browser.tabs(), Filming(Film("click"), journal)
        filming.opened(browser, tab)
        for step in ("click", "close"):
            filming.before_step(step)
        browser.close()
    assert list(journal.read(Caution)) == []
    assert [(still.width, still.masked) for still in journal.read(Still)] == [(320, ("#t",))]
    assert [(each.width, each.height) for each in journal.read(Recording)] == [(320, 200)]
