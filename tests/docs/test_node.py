import re

from proofkit._faults.node.runtime import NodeRuntime
from tests.faults.node.app import App
from tests.support.cli import ROOT, cells, prove
from tests.support.docs import examples
from tests.support.repos import make_repo
from tests.support.tools import tool

PACKAGE = '{"type": "module", "scripts": {"start": "node src/server.js"}}'
SERVER = """
    import { createServer } from "node:http";
    import { Store } from "./store.js";

    const load = (id) => new Store().load(id);
    createServer((request, response) => {
      const id = request.url.split("/").at(-1);
      load(id).then(() => 200, () => 500).then((status) => response.writeHead(status).end());
    }).listen(process.env.PORT, "127.0.0.1");
"""
RETRY = 'load(id).catch((error) => (error.code === "ECONNRESET" ? load(id) : Promise.reject(error))).then'


def test_the_example_is_proven(tmp_path):
    tool("npm")
    [store], [scenario, _] = examples("node.md", "js"), examples("node.md", "python")
    base = {"proof.py": scenario, "package.json": PACKAGE, "src/store.js": store, "src/server.js": SERVER}
    repo = make_repo(tmp_path / "repo", base, {"src/server.js": SERVER.replace("load(id).then", RETRY)})
    verdict = prove(repo, env={"npm_config_update_notifier": "false"}, expect=0)
    assert (verdict["verdict"], cells(verdict)["head-n1-r1"]["faults"][0]["calls"]) == ("proven", 2)


def test_the_crash_falls_after_the_write_that_it_names(tmp_path, journal, loop):
    declared = {}
    exec(examples("node.md", "python")[1], declared)
    with App("node", tmp_path, journal, loop) as app:
        writes = "for (const name of ['a', 'b.new', 'c']) await writeFile(`${name}`, '');"
        app.write({"main.mjs": f"import {{ writeFile }} from 'node:fs/promises'; {writes}"})
        app.aim(declared["CRASH"])
        app.start("node main.mjs").wait()
    assert [(app.checkout / name).exists() for name in ("a", "b.new", "c")] == [True, True, False]


def test_the_table_of_names_is_what_the_lookup_gives(tmp_path):
    tool("node")
    table = (ROOT / "docs/node.md").read_text().partition("| Written as |")[2].partition("\n\n")[0]
    rows = re.findall(r"(?m)^\| `(.*)` \| `(.*)` \|$", table)
    file = tmp_path / "names.js"
    file.write_text("\n".join(code for code, _ in rows))
    innermost = {each.first_line: each.name for each in NodeRuntime().functions([file])[file]}
    assert list(innermost.values()) == [name for _, name in rows] != []
