"""What a suite's sweep costs: python -m benchmarks.trials [mutmut | released | hang | node]..."""

import ast
import json
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from tests.support.cli import PROOFKIT
from tests.support.repos import commit, make_repo
from tests.sweep.apps import app_repo, python_app

PLACES = 100
READS = "".join(
    f'def read_{n}():\n    with open("word.txt") as file:\n        return file.read()\n' for n in range(PLACES)
)
TESTS = "".join(f'def test_{n}():\n    assert files.read_{n}() == "word"\n' for n in range(PLACES))
SLOW_IMPORTS = "import time\nbegan = time.process_time()\nwhile time.process_time() < began + 1.5:\n    pass\n"
# What each needs for its tests, and the file that head changes.
RELEASED = {
    "click==8.3.0": ("pytest<9", "src/click/utils.py"),
    "jinja2==3.1.6": ("pytest<9 trio", "src/jinja2/loaders.py"),
}
LOCKED = (
    "LOCK = threading.Lock()\ndef theme():\n    LOCK.acquire()\n    try:\n        text = open('theme').read()\n    %s"
)
RUNNERS = {
    "node --test": ("", 'const { test } = require("node:test");'),
    "jest": ("jest@30", ""),
    "vitest run --globals": ("vitest@3", ""),
}


def timed(command, folder, codes=(0,)):
    began = time.monotonic()
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode in codes, done.stdout[-3000:] + done.stderr[-3000:]
    return time.monotonic() - began


def swept(repo, *arguments):
    """Its seconds, and its record with the seconds of each traced run."""
    out = Path(tempfile.mkdtemp(dir=repo.parent))
    seconds = timed([*PROOFKIT, "sweep", "--out", out, *arguments], repo, (0, 3))
    traced = [json.loads(file.read_text())["seconds"] for file in sorted(out.glob("*/cells/head-n0-r*/cell.json"))]
    return seconds, json.loads((out / "sweep-results/sweep.json").read_text()) | {"traced": traced}


def environment(folder, *packages):
    timed([sys.executable, "-m", "venv", folder / "env"], folder)
    timed([folder / "env/bin/pip", "install", *packages], folder)
    return folder / "env/bin"


def mutmut(folder):
    tools = environment(folder, "mutmut", "pytest")
    # In a library, since mutmut's forks would run a conftest.py again.
    (next(folder.glob("env/lib/*/site-packages")) / "framework.py").write_text(SLOW_IMPORTS)
    base = {"files.py": READS, "word.txt": "word", "tests/test_files.py": f"import framework, files\n{TESTS}"}
    base["pyproject.toml"] = '[tool.mutmut]\npaths_to_mutate = ["files.py"]\nalso_copy = ["word.txt"]\n'
    repo = make_repo(folder / "app", base, {"files.py": READS.replace("file.read()", "str(file.read())")})
    seconds, record = swept(repo, "--", tools / "python", "-m", "pytest")
    assert record["tried"] == PLACES
    theirs = timed([tools / "mutmut", "run"], repo)
    mutants = len(json.loads((repo / "mutants/files.py.meta").read_text())["exit_code_by_key"])
    print(f"{record['tried']} trials: {seconds:.1f} s, in {record['cells']} cells; {mutants} mutants: {theirs:.1f} s")
    print(f"  {seconds / record['tried'] / (theirs / mutants):.1f}x")


def reworded(source, lines):
    """With that many of its `return` statements spelt in another way."""
    text = source.splitlines(keepends=True)
    returns = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Return) and node.value]
    for node in [node for node in returns if node.lineno == node.end_lineno][:lines]:
        text[node.lineno - 1] = f"{' ' * node.col_offset}result = {ast.unparse(node.value)}; return result\n"
    return "".join(text)


def released(folder):
    for pin, (needs, file) in RELEASED.items():
        (own := folder / pin.partition("=")[0]).mkdir()
        tools = environment(own, pin, *needs.split())
        timed([tools / "pip", "download", "--no-deps", "--no-binary", own.name, pin], own)
        with tarfile.open(next(own.glob("*.tar.gz"))) as archive:
            archive.extractall(own / "released", filter="data")
        [source] = (own / "released").iterdir()
        text = (source / file).read_text()
        repo = make_repo(source, {".gitignore": "__pycache__"}, {file: reworded(text, 20)})
        tests = ["env", "PYTHONPATH=src", tools / "python", "-m", "pytest"]
        plain = statistics.median(timed(tests, repo, (0, 1)) for _ in range(3))
        first, record = swept(repo, "--", *tests)
        commit(repo, {file: reworded(text, 22)})
        second, again = swept(repo, "--", *tests)
        print(f"{pin}: its tests take {plain:.1f} s, and traced {min(again['traced']) / plain:.2f}x")
        print(
            f"  a sweep: {first:.1f} s, {first / plain:.1f}x, for {record['tried']} failures in {record['cells']} cells"
        )
        print(f"  one more commit: {second:.1f} s, {second / first:.2f}x, with {again['reused']} cells reused")
        assert not [each for each in record["findings"] if each["kind"] != "weakness"], record["findings"]


def hang(folder):
    """Head keeps its lock after a failed read."""
    base = python_app(LOCKED % "finally:\n        LOCK.release()\n    return text") | {"theme": "dark"}
    head = python_app(LOCKED % "except KeyError:\n        pass\n    LOCK.release()\n    return text")
    steps = """
        app = run.server("app", "{python} app.py")
        for visit in ("first", "second"):
            run.check(visit, app.get("/theme").text, equals="dark")
    """
    repo = app_repo(folder, base, head, steps)
    seconds, _ = swept(repo, "proof.py")
    cells = [json.loads(file.read_text()) for file in folder.glob("*/*/cells/head-*/cell.json")]
    waits = [step["ended"] - step["at"] for cell in cells for step in cell["steps"] if step["result"] == "hung"]
    print(f"a hang shows after {statistics.median(waits):.1f} s of a 30 s timeout; the sweep takes {seconds:.1f} s")


def node(folder):
    reads = "".join(f'exports.read{n} = () => require("fs").readFileSync("word.txt", "utf8");\n' for n in range(10))
    tests = "".join(
        f'test("{n}", () => {{ if (files.read{n}() !== "word") throw new Error(); }});\n' for n in range(10)
    )
    for number, (runner, (package, imports)) in enumerate(RUNNERS.items()):
        base = {"files.js": reads, "word.txt": "word", ".gitignore": "node_modules", "package.json": "{}"}
        base["files.test.js"] = f'{imports}\nconst files = require("./files.js");\n{tests}'
        repo = make_repo(folder / str(number), base, {"files.js": f"// Moved.\n{reads}"})
        build = ["npm", "install", "--no-save", "--no-audit", *package.split()]
        timed(build, repo)
        command = (f"node_modules/.bin/{runner}" if package else runner).split()
        plain = statistics.median(timed(command, repo) for _ in range(3))
        seconds, record = swept(repo, "--build", " ".join(build), "--", *command)
        cell = seconds / record["cells"]
        print(f"{runner}: {plain:.2f} s by hand; a sweep takes {cell:.2f} s for each of {record['cells']} cells")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["mutmut", "released", "hang", "node"]:
        with tempfile.TemporaryDirectory() as temporary:
            {"mutmut": mutmut, "released": released, "hang": hang, "node": node}[part](Path(temporary))
