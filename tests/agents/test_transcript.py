import contextlib
import json
import re
import runpy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._errors import UsageError
from proofkit._scenario.transcript import step_line
from proofkit._scenario.turns import ShowTool
from proofkit.replay import AskPermission, CallTool, Crash, Fail, Gate, Pause, Quote, Say, Think, Turn, load

TEXT = "Ünï 日本語 עברית 🙂\u2028\x85"
LINES = [
    {"type": "turn", "match": {"regex": "(?i)hello"}, "repeat": True, "prompt": "Hello", "schema": 1},
    {"type": "think", "text": "Hm.", "delay": 0.25},
    {"type": "say", "text": TEXT, "delay": 0},
    {"type": "ask_permission", "title": "May I?"},
    {"type": "call_tool", "name": "add", "arguments": {"a": None}, "server": None},
    {"type": "fail", "status": 429},
    {"type": "turn", "match": "bye"},
    {"type": "quote", "pattern": r"\d+"},
    {"type": "gate", "name": "g"},
    {"type": "pause", "seconds": 2},
    {"type": "crash"},
]
TURNS = [
    Turn(
        *(Pause(0.25), Think("Hm."), Say(TEXT), AskPermission("May I?"), CallTool("add", {"a": None}), Fail(429)),
        match=re.compile("(?i)hello"),
        repeat=True,
    ),
    Turn(Quote(r"\d+"), Gate("g"), Pause(2), Crash(), match="bye"),
]


def text_of(lines, ending="\n"):
    return "".join(json.dumps(line, ensure_ascii=False) + ending for line in lines)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "agent.jsonl"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \r\n\r\n\t\n", "\n\ufeff"], ids=ascii)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_transcript_reads_the_same_however_it_was_saved(file, encoding, ending):
    file.write_bytes(text_of(LINES, ending).encode(encoding))
    assert load(file) == TURNS


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"type": "say", "text": "a",}', r"not JSON \(.* at column 2\d\)"),
        ('{"type": "say", "text": "a', "cut short"),
        ('["say"]', 'an object with a "type"'),
        ('{"type": "Say"}', r"no type 'Say'\. Did you mean say\?"),
        ('{"type": "say"}', 'needs "text"'),
        ('{"type": "say", "text": 5}', "must be a string"),
        ('{"type": "say", "text": "a", "dealy": 1}', r"no member 'dealy'\. Did you mean delay\?"),
        ('{"type": "say", "text": "a", "delay": -1}', "not negative"),
        ('{"type": "say", "text": "a", "delay": NaN}', "finite"),
        ('{"type": "say", "text": "a", "delay": "1,5"}', "number of seconds"),
        ('{"type": "turn", "match": {"regex": "("}}', "not a regular expression"),
        ('{"type": "turn", "match": {"pattern": "a"}}', "a string or"),
        ('{"type": "turn", "repeat": "yes"}', "True or False"),
        ('{"type": "turn", "schema": 2}', "Upgrade proofkit"),
    ],
)
def test_bad_line_is_named_with_its_cause(file, line, complaint):
    file.write_text(f'{{"type": "turn"}}\r\n\r\n{line}\r\n')
    with pytest.raises(UsageError, match=rf"agent\.jsonl, line 3: .*{complaint}"):
        load(file)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"\n", "line 1: the transcript has no turns"),
        (b'\n{"type": "crash"}', "line 2: this step belongs to no turn"),
        (b'{"type": "turn"}\n{"type": "crash"}\n{"type": "crash"}', "line 3: Crash ends a turn"),
        (b'{"type": "turn"}\n{"type": "say", "text": "caf\xe9"}', "line 2: this is not UTF-8"),
        (b'{\n  "type": "turn"\n}\n', "line 1: .*one object a line"),
    ],
)
def test_bad_file_is_named_with_its_cause(file, content, complaint):
    file.write_bytes(content)
    with pytest.raises(UsageError, match=rf"agent\.jsonl, {complaint}"):
        load(file)


def test_any_step_is_read_back_as_it_was_written(file):
    text, seconds = st.text(min_size=1), st.floats(0.001, 1e6)
    steps = st.one_of(
        *(st.builds(kind, text) for kind in (Say, Think, Gate, AskPermission)),
        st.builds(CallTool, text, st.dictionaries(text, st.none() | text), server=st.none() | text),
        st.builds(ShowTool, text, st.just("read"), st.lists(text), text, st.booleans(), seconds),
        st.builds(Fail, st.integers(400, 599), text, retryable=st.booleans()),
    )

    @given(steps, seconds)
    def check(step, delay):
        file.write_bytes(text_of([{"type": "turn"}, step_line(step, delay)]).encode())
        assert load(file) == [Turn(Pause(delay), step)]

    check()


def test_damaged_line_is_read_or_refused_and_nothing_else(file):
    values = st.sampled_from([None, True, -1, 10**400, "", "(", [], ["turn"], {}, {"regex": 1}]) | st.text()

    @given(values)
    def check(value):
        for line in LINES:
            for name in (*line, "delay"):
                file.write_bytes(text_of([{"type": "turn"}, line | {name: value}]).encode())
                with contextlib.suppress(UsageError):
                    assert load(file)

    check()


def test_relative_path_is_taken_from_beside_the_scenario_else_from_the_working_directory(tmp_path, monkeypatch):
    (beside := tmp_path / "proofs").mkdir()
    (beside / "proof.py").write_text("from proofkit.replay import load\nTURNS = load('a.jsonl')\n")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=re.escape(f"no transcript at {beside}/a.jsonl or {tmp_path}/a.jsonl")):
        runpy.run_path(str(beside / "proof.py"))
    for folder in (tmp_path, beside):
        (folder / "a.jsonl").write_text(text_of([{"type": "turn", "match": folder.name}]))
        assert runpy.run_path(str(beside / "proof.py"))["TURNS"] == [Turn(match=folder.name)]


@pytest.mark.parametrize(
    ("path", "complaint"), [(".", "is not a file"), (None, "a file's path"), ("", "a file's path")]
)
def test_what_is_no_file_is_refused(path, complaint):
    with pytest.raises(UsageError, match=complaint):
        load(path)


def test_transcript_that_the_first_release_recorded_loads_whole():
    file = Path(__file__).with_name("released.jsonl")
    first, *rest = ([step for step in turn.steps if not isinstance(step, Pause)] for turn in load(file))
    shown = ShowTool("git diff", "execute", {"cmd": "git diff"}, "1 file changed", seconds=first[1].seconds)
    called = CallTool("save", {"a": [1, None]}, server="app")
    assert first == [Think("Hm."), shown, AskPermission("May I?"), called, Say("Fertig ✓")]
    assert rest == [[Fail(429, "Slow down.")], [Say("Half"), Crash()]]
    delays = [line["delay"] for line in map(json.loads, file.read_text().splitlines()) if "delay" in line]
    assert [step.seconds for turn in load(file) for step in turn.steps if isinstance(step, Pause)] == delays
