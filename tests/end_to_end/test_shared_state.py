"""What one cell leaves outside itself must never be what makes head pass."""

import json

import pytest

import proofkit
from tests.support.repos import make_repo, write_files

PYTHON = """
import os, pathlib, sqlite3, subprocess, time
def fetch(what): pass
def fails(what):
    try: fetch(what)
    except RuntimeError: return True
%s
print("done")
"""
NODE = """
const fs = require("node:fs");
function fetch(what) {}
function fails(what) { try { fetch(what); } catch { return true; } }
async function main() {
  %s
  console.log("done");
}
main();
"""
PYTHON_COPES = "time.sleep(0.3)\nif fails('price') and not os.path.exists(NOTE): exit(1)"
NODE_COPES = """await new Promise((done) => setTimeout(done, 300));
  if (fails("price") && !fs.existsSync(NOTE)) process.exit(1);"""
LOGS = "open(NOTE, 'a').write('started')\n"
# name: base, head
APPS = {
    "touched.py": ("if fails('price'): pathlib.Path(NOTE).touch(); exit(1)", PYTHON_COPES),
    "folder.py": ("if fails('price'): os.makedirs(NOTE); exit(1)", PYTHON_COPES),
    "database.py": ("if fails('price'): sqlite3.connect(NOTE).execute('create table t (a)'); exit(1)", PYTHON_COPES),
    "child.py": ("if fails('price'): subprocess.run(['touch', NOTE]); exit(1)", PYTHON_COPES),
    "control.py": ("fetch('price')", PYTHON_COPES + "\nopen(NOTE, 'w')"),
    "written.cjs": ("if (fails('price')) { await fs.promises.writeFile(NOTE, ''); process.exit(1); }", NODE_COPES),
    "spawned.cjs": (
        "if (fails('price')) { require('child_process').execSync(`touch ${NOTE}`); process.exit(1); }",
        NODE_COPES,
    ),
    "aimed.py": ("fetch('price')", "if fails('banner'): open(NOTE, 'w')\n" + PYTHON_COPES),
    "aimed_in_node.cjs": ("fetch('price');", "if (fails('banner')) fs.mkdirSync(NOTE);\n" + NODE_COPES),
    "fixed.py": ("if fails('price') and not os.path.exists(NOTE): open(NOTE, 'w'); exit(1)", "fails('price')"),
    "fixed_and_logs.py": (LOGS + "fetch('price')", LOGS + "fails('banner')\nfails('price')"),
    "keeps_to_itself.py": ("open('state', 'w'); fetch('price')", "open('state', 'w'); fails('banner'); fails('price')"),
}
PROOF = """
@pk.proof(faults=[pk.Fault("{file}:fetch")])
def {name}(run):
    run.check("exit", run.command({command!r}, faults=True, expect=None).returncode, equals=0, bug=1)
"""


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder, sides, scenario = tmp_path_factory.mktemp("shared"), ({}, {}), "import proofkit as pk\n"
    for file, versions in APPS.items():
        name, program, template = file.partition(".")[0], *(("{python}", PYTHON) if ".py" in file else ("node", NODE))
        for side, text in zip(sides, versions, strict=True):
            side[file] = template % text.replace("NOTE", repr(str(folder / name)))
        scenario += PROOF.format(file=file, name=name, command=f"{program} {file}")
    repo = make_repo(folder / "app", *sides)
    write_files(repo, {"proof.py": scenario})
    return proofkit.run(repo / "proof.py", repo=repo, out=folder / "out", jobs=4 * len(APPS))


def verdicts(result, *names):
    return {(p.verdict, *{reason.code for reason in p.reasons}) for p in result.proofs if p.name in names}


def test_cells_that_start_with_heads_leave_it_nothing(result):
    names = ("touched", "folder", "database", "child", "control", "written", "spawned")
    assert verdicts(result, *names) == {("refuted", "head-fails")}


def test_aimed_cell_that_passes_after_a_file_was_left_proves_nothing(result):
    assert verdicts(result, "aimed", "aimed_in_node") == {("inconclusive", "state-shared")}
    assert "head-n1-r1 had changed /" in result.proofs[0].reasons[0].message


def test_real_fixes_are_proven_and_base_runs_again_only_after_a_spill(result):
    assert verdicts(result, "fixed", "fixed_and_logs", "keeps_to_itself") == {("proven",)}
    assert [path.parts[-3] for path in result.out.glob("[fk]*/cells/base-n1-r2")] == ["fixed_and_logs"]
    spills = json.loads((result.out / "fixed_and_logs/cells/base-n0-r1/cell.json").read_text())["spills"]
    assert [(spill["kind"], spill["what"].rpartition("/")[2]) for spill in spills] == [("log", "fixed_and_logs")]
