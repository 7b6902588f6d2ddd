"""How many released fixes a sweep finds: python -m benchmarks.recall [confirm|check|sweep] [tuning|held-out|NAME...].

`confirm` causes each failure without proofkit, and `check` runs each happy path with no fault. The default is to sweep
the held-out half. Never tune the sweep to what that half shows. LOGS=1 shows what the apps print in a confirmation.

Installed packages and the latest evidence are kept in proofkit-fixes/ in the temporary folder. It needs npm,
micromamba, PostgreSQL and Redis; confirming also needs strace, and root for a power cut.
"""

import hashlib
import importlib
import inspect
import itertools
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.fixes._side import Side
from tests.support.cli import proofkit
from tests.support.repos import git, make_repo

HERE = Path(__file__).with_name("fixes")
KEPT = Path(tempfile.gettempdir(), "proofkit-fixes")
FIXES = {file.stem: importlib.import_module(f"benchmarks.fixes.{file.stem}") for file in sorted(HERE.glob("[a-z]*.py"))}
PYTHON = shlex.quote(sys.executable)
INSTALL = {
    "npm": ["npm install --no-package-lock --ignore-scripts --no-audit --no-fund"],
    "pypi": [f"{PYTHON} -m venv --without-pip .venv", f"{PYTHON} -m pip --python .venv install -r requirements.txt"],
    "conda": ["micromamba create --yes --always-copy --prefix ./.env.d --channel conda-forge --file conda.txt"],
}
IGNORED = "node_modules\n.venv\n.env.d\n__pycache__\n"
BUDGET = 900


def halves():
    """The names are sorted by their SHA-256 and dealt out in turn, so that nobody chooses."""
    dealt = sorted(FIXES, key=lambda name: hashlib.sha256(name.encode()).digest())
    return {"tuning": sorted(dealt[::2]), "held-out": sorted(dealt[1::2])}


def manifest(registry, pins):
    if registry == "npm":
        return {"package.json": json.dumps({"dependencies": dict(pin.rsplit("@", 1) for pin in pins)})}
    return {"requirements.txt" if registry == "pypi" else "conda.txt": "\n".join(pins)}


def prepare(name):
    """A folder with the checkouts base/ and head/, which differ in one pin, and the happy path."""
    fix, folder = FIXES[name], KEPT / name
    registry, broken, fixed, *others = fix.PINS
    files = {file.name: file.read_text() for file in sorted((HERE / "_shared").glob("*.*"))} | fix.FILES
    stamp, wanted = folder / "installed", repr((fix.PINS, files))
    if not stamp.exists() or stamp.read_text() != wanted:
        shutil.rmtree(folder, ignore_errors=True)
        base = files | {".gitignore": IGNORED} | manifest(registry, [broken, *others])
        repo = make_repo(folder / "head", base, manifest(registry, [fixed, *others]))
        git(repo, "worktree", "add", folder / "base", "main")
        for checkout, command in itertools.product(("base", "head"), INSTALL[registry]):
            done = subprocess.run(shlex.split(command), cwd=folder / checkout, capture_output=True, text=True)
            assert done.returncode == 0, f"{name}: {done.stderr}"
        stamp.write_text(wanted)
    source = inspect.getsource(fix.happy_path)
    (folder / "happy.py").write_text(f'import proofkit as pk\n\n\n@pk.proof(claim="unchanged")\n{source}')
    return folder


def compare(command, name, *options):
    folder = prepare(name)
    shutil.rmtree(folder / command, ignore_errors=True)
    sides = ["--base-dir", folder / "base", "--head-dir", folder / "head"]
    done = proofkit(command, folder / "happy.py", *sides, "--out", folder / command, "--json", *options, cwd=sides[-1])
    assert done.stdout, f"{name}: {done.stderr}"
    return done.returncode, json.loads(done.stdout)


def confirm(name):
    fix, folder, seen = FIXES[name], prepare(name), []
    for checkout in ("base", "head"):
        with Side(folder / checkout) as side:
            seen.append(fix.confirm(side))
    return seen == [fix.BROKEN, fix.FIXED], f"{seen[0]!r}, then {seen[1]!r}"


def check(name):
    code, verdict = compare("run", name)
    return code == 0, "\n    ".join([f"exit {code}", *(each["message"] for each in verdict["proofs"][0]["reasons"])])


def sweep(name):
    """Found is a fix at the right kind of place. The findings are listed, since only reading tells a false alarm."""
    code, verdict = compare("sweep", name, "--budget", BUDGET, "--jobs", 2)
    findings = [each for each in verdict["findings"] if each["kind"] != "weakness"]
    found = any(each["kind"] == "fix" and each["reaches"].startswith(FIXES[name].FAILS) for each in findings)
    told = [f"{each['kind']} at {each['reaches']}, under {each['failure']}: {each['symptom']}" for each in findings]
    return found, "\n    ".join([f"exit {code}", *told])


def main(arguments):
    actions = {"confirm": (confirm, "confirmed"), "check": (check, "passed"), "sweep": (sweep, "found")}
    action, success = actions[arguments.pop(0) if arguments and arguments[0] in actions else "sweep"]
    names = [name for word in arguments or ["held-out"] for name in halves().get(word, [word])]
    if unknown := set(names) - set(FIXES):
        sys.exit(f"No fix is called {', '.join(sorted(unknown))}. There are: {', '.join(FIXES)}.")
    count = 0
    for name in names:
        succeeded, detail = action(name)
        count += succeeded
        print(f"{name}: {success if succeeded else f'NOT {success}'}; {detail}", flush=True)
    print(f"{count} of {len(names)} {success}")


if __name__ == "__main__":
    main(sys.argv[1:])
