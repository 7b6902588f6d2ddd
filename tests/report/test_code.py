"""The scenario and the diff that a plan holds."""

import base64
import gzip
import random

import pytest

from proofkit._builds.sides import resolve
from proofkit._engine import code as collecting
from proofkit._evidence.events import Frame
from proofkit._evidence.journal import Journal
from proofkit._evidence.seal import Unsealed
from proofkit._scenario.select import select
from proofkit._secrets import Redactor, Secret
from tests.report.test_claims import fired_from
from tests.support.evidence import cell
from tests.support.repos import make_repo, write_files

SCENARIO = "import proofkit as pk\n\n@pk.proof()\ndef works(run):\n    run.check('a', True)\n"
NUMBERED = "".join(f"line {number}\n" for number in range(1, 101))


@pytest.fixture
def collected(tmp_path):
    def collect(base, head, *, uncommitted=None, fired=(), secrets=(), **options):
        repo = make_repo(tmp_path / "repo", {"proof.py": SCENARIO, **base}, head)
        write_files(repo, uncommitted or {})
        cells = []
        for side, frame in fired:
            journal = Journal.begin(tmp_path / side)
            journal.add(fired_from(cell(side, 1), frame).faults[0])
            cells.append(Unsealed("works", cell(side, 1), journal, {}))
        (chosen,) = select([str(repo / "proof.py")])
        redactor = Redactor(Secret("key", value) for value in secrets)
        return collecting.code_of(chosen, resolve(repo, base="main", **options), cells, redactor)

    return collect


def numbered(file, side):
    """The lines that the hunks give for one side, by number."""
    other = "+" if side == "base" else "-"
    return {
        number: line
        for hunk in file.hunks
        for number, line in enumerate([line[1:] for line in hunk.lines if line[0] != other], getattr(hunk, side))
    }


def test_hunks_hold_every_change_and_each_line_has_its_true_number(collected):
    dice, versions = random.Random(7), {}
    for name in (f"f {number}é.py" for number in range(30)):
        base = [f"{name} {dice.randrange(20)}" for _ in range(dice.randrange(40))]
        head = [new for old in base for new in dice.choices([[old], [], [old, "new"], ["other"]], [20, 1, 1, 1])[0]]
        versions[name] = {"base": base, "head": ["first"] * dice.randrange(2) + head}
    base, head = ({name: "\n".join(each[side]) for name, each in versions.items()} for side in ("base", "head"))
    files = collected(base, head).files
    assert {file.head for file in files} == {name for name in versions if base[name] != head[name]}
    for file in files:
        lines, shown = versions[file.head], {side: numbered(file, side) for side in ("base", "head")}
        assert all(lines[side][number - 1] == line for side in shown for number, line in shown[side].items())
        left_out = [[line for n, line in enumerate(lines[side], 1) if n not in shown[side]] for side in shown]
        assert left_out[0] == left_out[1]


def test_files_that_are_new_gone_renamed_binary_or_huge_are_named(collected):
    base = {"old.py": NUMBERED, "gone.py": "bye", "wide.txt": "one\r\n".encode("utf-16")}
    head = {"old.py": None, "moved.py": NUMBERED + "more\n", "gone.py": None, "new.py": "hi", "a.png": b"\x89PNG\0\0"}
    head |= {"lock.json": "x" * 600_000, "wide.txt": "two\r\n".encode("utf-16")}
    files = {(file.base, file.head): file for file in collected(base, head).files}
    assert {names: file.omitted or file.hunks[0].lines[-1] for names, file in files.items()} == {
        ("", "a.png"): "it is not UTF-8 text",
        ("gone.py", ""): "-bye",
        ("", "lock.json"): "it is over 500 kB",
        ("old.py", "moved.py"): "+more",
        ("", "new.py"): "+hi",
        ("wide.txt", "wide.txt"): "it is not UTF-8 text",
    }


def test_the_lines_of_a_firing_are_kept_first_even_where_nothing_changed(collected, monkeypatch):
    monkeypatch.setattr(collecting, "MAX_LINES", 10)
    monkeypatch.setattr(collecting, "MAX_FILES", 2)
    base = {"y.py": NUMBERED, "z.py": NUMBERED}
    fired = [("base", Frame(function="f", file="z.py", line=50)), ("head", Frame(function="g", file="y.py", line=190))]
    code = collected(base, {"a.py": "new", "y.py": "new\n" * 100 + NUMBERED}, fired=fired)
    changed, unchanged = code.files
    assert (numbered(changed, "head")[190], changed.omitted) == ("line 90", "only 10 of 110 lines are kept")
    assert (unchanged.changed, list(numbered(unchanged, "base"))) == (False, list(range(47, 54)))
    assert code.omitted == "Only 2 of 3 files are kept."


def test_packed_data_and_a_name_made_from_a_secret_leave_the_diff(collected):
    packed = base64.b64encode(gzip.compress(b"unknown-to-all")).decode()
    head = {"data.py": f'BODY = "{packed}"\n', "hooks/qhzvm_xkwpt.py": "pass\n"}
    files = collected({}, head, secrets=["Qhzvm-Xkwpt"]).files
    assert files[0].hunks[0].lines == ('+BODY = "[packed data]"',)
    assert files[1].head.startswith("[secret:")


def test_secrets_leave_the_diff_and_the_lines_keep_their_numbers(collected):
    key = "first-half-of-a-key\nsecond-half-of-a-key"
    head = {"app.py": f"a\n{key}\nb\n" + "x" * 395 + "cut-in-two-by-the-limit", ".env.local": "A=unknown-to-all"}
    code = collected({}, head, secrets=[key, "cut-in-two-by-the-limit"])
    assert not any(part in repr(code) for part in ("half-of", "cut-i", "unknown-to-all"))
    assert numbered(code.files[1], "head")[4] == "b"


def test_of_uncommitted_files_only_program_text_is_shown(collected):
    code = collected({}, {}, uncommitted={"app.py": "fixed", "notes.txt": "my private notes"}, dirty=True)
    assert [(file.head, bool(file.hunks)) for file in code.files] == [("app.py", True), ("notes.txt", False)]


def test_a_secret_in_the_scenario_is_hidden_even_if_no_cell_registered_it(collected):
    lines = [
        "PIN = 'never-reached'",
        "run.secret('a', PIN)",
        "run.secret('b', value='short')",
        "print('spelt-in-'\n        'two-pieces')",
        "last = 1",
    ]
    scenario = SCENARIO + "".join(f"    {line}\n" for line in lines)
    (file,) = collected({}, {}, uncommitted={"proof.py": scenario}, secrets=["spelt-in-two-pieces"]).scenario
    assert not any(part in file.text for part in ("never-reached", "short", "spelt-in", "two-pieces"))
    assert file.text.split("\n").index("    last = 1") == scenario.split("\n").index("    last = 1")


@pytest.mark.parametrize(
    ("head", "saved", "on_head"),
    [
        ({}, SCENARIO.encode(), "same"),
        ({}, SCENARIO.replace("\n", "\r\n").encode(), "same"),
        ({}, SCENARIO.encode("utf-8-sig"), "different"),
        ({"proof.py": None}, SCENARIO.encode("utf-8-sig"), "absent"),
    ],
)
def test_it_says_whether_head_contains_the_scenario_that_ran(collected, head, saved, on_head):
    (file,) = collected({}, head, uncommitted={"proof.py": saved}).scenario
    assert (file.on_head, file.text) == (on_head, SCENARIO.strip())
