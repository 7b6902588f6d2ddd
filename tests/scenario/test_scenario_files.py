import codecs
import re
import sys

import pytest

from proofkit._errors import UsageError
from proofkit._scenario.select import select
from tests.support.repos import write_files

PROOF = 'import proofkit as pk\n\n@pk.proof()\ndef first(run):\n    """Café."""\n'


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + PROOF.encode(),
        PROOF.replace("\n", "\r\n").encode(),
        f"# coding: latin-1\n{PROOF}".encode("latin-1"),
        PROOF.rstrip().encode(),
    ],
)
@pytest.mark.parametrize("argument", ["proof.py", "."])
def test_file_reads_the_same_however_it_was_saved(tmp_path, saved, argument):
    write_files(tmp_path, {"proof.py": saved})
    [chosen] = select([argument])
    assert chosen.description == "Café."


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"proof.py": "x = 1\ndef f(:"}, "proof.py:2: SyntaxError: invalid syntax\n    def f(:"),
        ({"proof.py": "import other", "other.py": "pass\nx = ("}, "other.py:2: SyntaxError: '(' was never closed"),
        ({"proof.py": "import other", "other.py": "1 / 0"}, "other.py:1: ZeroDivisionError"),
        ({"proof.py": "import absent"}, "proof.py:1: ModuleNotFoundError: No module named 'absent'"),
        ({"proof.py": "raise SystemExit"}, "proof.py:1: SystemExit"),
        ({"proof.py": "x = 1"}, "There is no proof in proof.py"),
        ({"proof.py": PROOF.encode("latin-1")}, "is not UTF-8 text"),
        ({"proof.py": PROOF.encode("utf-16")}, "is not UTF-8 text"),
        ({"proof.py": PROOF + "def first(run): pass"}, "proof.py:6: the proof first of line 4 is defined again"),
        ({"proof.py": PROOF + "again = pk.proof()(first.scenario)"}, "Two proofs in proof.py are named first"),
        ({"proof.py": PROOF + PROOF.replace("first", "First")}, "Two proofs are named First"),
        ({"proof.py": PROOF.replace("proof()", "proof")}, "proof.py:3: @proof needs its brackets"),
        ({"proof.py": PROOF.replace("proof()", "proof(defects=3)")}, "proof.py:3: defects must be a list"),
        ({"proof.py": PROOF.replace("proof()", "proof(fault=3)")}, "unexpected keyword argument 'fault'"),
    ],
)
def test_mistake_gets_its_file_and_line(tmp_path, files, message):
    write_files(tmp_path, files)
    with pytest.raises(UsageError, match=re.escape(message)):
        select(["proof.py"])


def test_one_name_in_two_files_is_refused_but_one_proof_named_twice_is_not(tmp_path):
    write_files(tmp_path, {"a.py": PROOF, "b.py": PROOF})
    assert len(select(["a.py", "a.py::first"])) == 1
    with pytest.raises(UsageError, match=r"Two proofs are named first, in a\.py and b\.py"):
        select(["."])


def test_each_scenario_of_a_folder_imports_its_own_neighbours_and_leaves_no_trace(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    for name in ("one", "two"):
        scenario = "from shared import words\n" + PROOF.replace("first", name) + f"assert words.NAME == {name!r}"
        write_files(tmp_path / name, {"proof.py": scenario, "shared/words.py": f"NAME = {name!r}", "app.py": "1 / 0"})
    before = list(sys.path)
    assert [chosen.proof.name for chosen in select(["."])] == ["one", "two"]
    assert sys.path == before
    assert not list(tmp_path.rglob("__pycache__"))


def test_scenarios_files_are_what_it_imports_and_names_as_paths(tmp_path):
    body = """
    import lazy
    HERE = Path(__file__).parent
    run.standin("api", "api.har")
    run.write("flows.json", (HERE / "data" / "flows.json").read_text())
    run.server("app", ["{python}", "app.py"], env={"A": HERE / ".env", "B": run.checkout / "settings.json"})
    """
    others = ["deeper.py", "api.har", "data/flows.json", "data/other.json", "app.py", ".env", "settings.json"]
    write_files(tmp_path, {"proof.py": PROOF + body, "lazy.py": "import deeper", **dict.fromkeys(others, "")})
    assert list(select(["proof.py"])[0].files) == ["api.har", "data/flows.json", "deeper.py", "lazy.py", "proof.py"]
