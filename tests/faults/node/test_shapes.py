"""Every kind of function takes a fault, and is otherwise left as it was."""

import json
from pathlib import Path

import pytest

from proofkit._evidence.events import Tally
from proofkit._scenario.fault import Fault
from tests.faults.node.app import ATTEMPT, DEFECT

SHAPES = Path(__file__).with_name("shapes.js").read_text()
WITH_RESULTS = [
    "hidden", "arrow", "curried", "outer.inner", "api.get", "Store.load", "Store.open", "Store.#secret", "Store.size",
    "Store.bound", "Legacy.run", "wrapped", "numbers", "stream", "get(/items/:id)", "redeclares", "strictly", "empty",
    "jumps", "overruled", "Rows.all", "guarded",
]  # fmt: skip


def test_each_shape_fails_once_and_then_gives_its_own_result(app):
    app.write({"main.js": SHAPES + ATTEMPT + "attempt(...calls, ...calls);"})
    plain = json.loads(app.plain("node main.js"))
    app.aim(*(f"main.js:{name}" for name in [*WITH_RESULTS, "Child.constructor", "Store.size.setter"]))
    half = len(plain) // 2
    assert app.run("node main.js") == [DEFECT] * half + plain[half:]
    assert {(tally.calls, tally.armings) for tally in app.events(Tally)} == {(2, (1,))}


def test_each_shape_keeps_its_meaning_when_its_body_is_wrapped(app):
    app.write({"main.js": SHAPES + ATTEMPT + "attempt(...calls, facts);"})
    app.aim(*(Fault(f"main.js:{name}", at="exit") for name in WITH_RESULTS), defects=0)
    assert app.run("node main.js") == json.loads(app.plain("node main.js"))
    assert {tally.calls for tally in app.events(Tally)} == {1}


@pytest.mark.parametrize(
    ("start", "newline"),
    [("#!/usr/bin/env node\n", "\n"), ("\ufeff// 🙂 é\n", "\r\n")],
    ids=["shebang", "bom-emoji-crlf"],
)
def test_the_defect_comes_from_the_targets_own_line(app, start, newline):
    lines = [
        '"use strict"',
        "function load() {",
        "  return [this === undefined, new Error().stack.match(/main.js:(\\d+)/)[1]];",
        "}",
        "try { load(); } catch (error) { console.log(JSON.stringify([error.stack, load()])); }",
    ]
    (app.checkout / "main.js").write_bytes((start + newline.join(lines)).encode())
    app.aim("main.js:load")
    stack, result = app.run("node main.js")
    assert stack.splitlines()[1].startswith(f"    at load ({app.checkout}/main.js:3:")
    assert "hooks/node" not in stack
    assert result == [True, "4"]
