"""What the report says."""

import pytest
from attrs import evolve

from proofkit._evidence import events
from proofkit._evidence.cell import SetAside
from proofkit._evidence.gates import GateFailure, NewTest
from tests.report.folders import gate, told
from tests.report.rendered import folded, matrix, on_github, read, rows, text
from tests.support.evidence import FAULT, cell, check, plan, proof, tally


def headline(markdown):
    return text(on_github(markdown)[0])


def test_the_verdict_the_claim_and_the_matrix_come_first():
    page = on_github(told(proof()))
    assert [element.tag for element in page[:4]] == ["h2", "blockquote", "p", "table"]
    assert text(page[0]) == "✅ Proven · retries"
    assert text(page[1]) == "The work is retried."


def test_the_opening_says_which_calls_a_fault_was_narrowed_to():
    fault = evolve(FAULT, options={"when": "'id > 1'", "armed": "False"})
    opening = text(on_github(told(proof(of=plan(faults=(fault,)))))[2])
    assert opening.endswith("Raise() in app:work, with when='id > 1': the call fails with Python’s RuntimeError.")


def test_the_matrix_has_outcomes_firings_and_the_checks_that_tell_the_sides_apart():
    assert matrix(told(proof())) == {
        "control": ["✅ pass · fired 0\n✓ 1 check holds"] * 2,
        "1 defect": [
            '❌ bug · fired 1 of 1\n✗ state: "stuck", expected "done"',
            '✅ pass · fired 1 of 1\n✓ state: "done"',
        ],
        "3 defects": [
            '❌ bug · fired 1 of 3\n✗ state: "stuck", expected "done"',
            '✅ pass · fired 3 of 3\n✓ state: "done"',
        ],
    }


@pytest.mark.parametrize(
    ("evidence", "verdict", "reason"),
    [
        (proof(cell("head", 3, state="stuck")), "❌ Refuted", "head-fails in head-n3-r1"),
        (proof(cell("head", 3, fired=1)), "⚠️ Inconclusive", "fault-underfired in head-n3-r1"),
        (proof(without=["base-n1-r1"]), "⚠️ Inconclusive", "cell-missing in base-n1-r1"),
    ],
)
def test_a_proof_that_fails_gives_its_reasons_before_the_matrix_and_never_says_proven(evidence, verdict, reason):
    markdown = told(evidence)
    assert headline(markdown) == f"{verdict} · retries"
    assert text(on_github(markdown)[3]).startswith(reason)
    assert "proven" not in markdown.lower()


def test_a_part_of_a_run_has_no_verdict_and_shows_what_was_not_run():
    half = proof(of=plan(part="--side base"), without=[f"head-n{n}-r1" for n in (0, 1, 3)])
    markdown = told(half, partial=True)
    assert headline(markdown) == "⚪ No verdict yet · retries"
    assert {head for _, head in matrix(markdown).values()} == {"⚪ not run"}


def test_a_proof_without_faults_has_no_control():
    cells = [cell(side, 0, faults=(), checks=(check(),)) for side in ("base", "head")]
    markdown = told(proof(*cells, of=plan(claim="unchanged", faults=())))
    assert headline(markdown) == "✅ Unchanged · retries"
    assert matrix(markdown) == {"no fault": ["✅ pass\n✓ 1 check holds"] * 2}


def test_a_good_result_cannot_hide_a_bad_one_further_down():
    refuted = proof(cell("head", 3, state="stuck"), of=plan(name="later"))
    page = on_github(told(proof(), refuted, gates=(gate(GateFailure(test="t", status="new", head="boom")),)))
    assert text(page[0]) == "❌ Refuted ❌ New or changed failures · 1 of 2 proofs and 1 gate"
    assert rows(page[1]) == [
        ["❌ Refuted", "later", """head-fails: head does not pass: 'state' is "stuck", not "done\""""],
        ["❌ New or changed failures", "pytest", ""],
        ["✅ Proven", "retries", ""],
    ]
    assert [text(each).split(" · ")[1] for each in page.iterfind("h2")] == ["later", "pytest", "retries"]


def test_how_it_was_made_is_enough_to_make_it_again():
    view = events.View(width=1280, height=800, theme="dark", browser="Chromium 156")
    made = folded(told(proof(cell("base", 1, views=(view,)))), "How it was made")
    facts = dict(rows(made))
    assert facts["Base"] == f"{'b' * 40} · main · Base"
    assert facts["Head"] == f"{'e' * 40} · HEAD · Head"
    assert facts["Fault"] == "Raise() in app:work"
    assert (facts["Window"][:5], facts["Viewport"]) == ("20 s:", "1280 × 800, dark")
    assert (facts["Browser"], facts["Versions"]) == ("Chromium 156", "proofkit 0.1.0")
    assert text(made.find("pre")) == "proofkit run proof.py::retries"


def test_of_alternative_targets_it_says_which_each_side_had():
    renamed = [cell("head", n, faults=(tally(n, n, target="app:labour"),)) for n in (0, 1, 3)]
    evidence = proof(*renamed, of=plan(faults=(evolve(FAULT, targets=("app:labour", "app:work")),)))
    fault = dict(rows(folded(told(evidence), "How it was made")))["Fault"]
    assert fault.split("\n")[1:] == ["at base: app:work", "at head: app:labour"]


def test_what_was_not_verified_and_warnings_are_never_folded():
    cautious = cell("head", 1, cautions=(events.Caution(message="Redacted a token."),))
    page = on_github(told(proof(cautious, of=plan(warnings=("app.py has uncommitted changes.",)))))
    items = [text(item) for item in page.iterfind("ul/li")]
    assert any("ran only once" in item for item in items)
    assert {"app.py has uncommitted changes.", "Redacted a token."} <= set(items)


def test_repeats_give_k_of_n_and_name_the_check_that_varied_even_among_many():
    failing = [check(f"always {number}", 0, equals=1) for number in range(8)]
    states = ["stuck", "stuck", "done", "stuck", "stuck"]
    runs = [cell("base", 3, n, checks=(*failing, check(actual=state, fired=(1,)))) for n, state in enumerate(states, 1)]
    base, _ = matrix(told(proof(*runs, of=plan(repeats=5))))["3 defects"]
    assert base.split("\n")[1] == '✗ state varied: "stuck" ×4, "done" ×1'

    markdown = told(proof(cell("base", 3, 4, state="done", fired=3), of=plan(repeats=5)))
    base, head = matrix(markdown)["3 defects"]
    assert base.startswith("❌ bug 4 of 5 ✅ pass 1 of 5 · fired 1 to 3 of 3")
    assert head.startswith("✅ pass 5 of 5")
    assert len(rows(folded(markdown, "Every repeat"))) == 30


def test_a_broken_cell_shows_the_scenarios_frames_and_the_end_of_its_logs():
    frames = (
        events.ScenarioFrame(where="proof.py:20", function="retries", source="look(task)"),
        events.ScenarioFrame(where="proof.py:7", function="look", source="task['x']"),
    )
    breakage = events.Breakage(cause="scenario", message="KeyError: 'x'", where="proof.py:7", frames=frames)
    broken = [cell("base", n, breakages=(breakage,), logs=(events.LogTail(name="app", text="bye"),)) for n in (1, 3)]
    markdown = told(proof(*broken))
    assert (
        "base-n1-r1 and base-n3-r1 broke (scenario): proof.py:20 in retries: look(task) "
        "proof.py:7 in look: task['x'] KeyError: 'x'"
    ) in read(markdown)
    assert text(folded(markdown, "Logs of base-n1-r1").find("pre")) == "bye"


def test_a_breakage_stored_without_frames_shows_its_one_line():
    breakage = events.Breakage(cause="scenario", message="KeyError: 'x'", where="proof.py:7", source="task['x']")
    assert "proof.py:7: task['x'] KeyError" in read(told(proof(cell("base", 1, breakages=(breakage,)))))


def test_an_attempt_that_was_set_aside_stands_beside_the_one_that_counts():
    aside = SetAside(cause="starved", message="it waited 4 s for a processor")
    attempt = cell("head", 3, state="stuck", run="first try", set_aside=aside)
    assert rows(folded(told(proof(attempts=(attempt,))), "1 attempt set aside")) == [
        ["head-n3-r1", 'starved: it waited 4 s for a processor\n✗ state: "stuck"', "✅ pass\n✓ all hold"]
    ]


def test_the_calls_of_a_target_show_who_spent_the_fault():
    log = (
        events.Call(number=1, fired=True, at=0.25, phase="start-up", program="app", pid=7, caller="warm (app.py:3)"),
        events.Call(number=2, fired=False, at=4, phase="scenario", program="app", pid=8, caller="serve (app.py:9)"),
    )
    calls = folded(told(proof(cell("head", 1, faults=(tally(1, 1, log=log, calls=900),)))), "Calls of each target")
    assert "head-n1-r1: 900 calls of app:work, of which 2 are listed." in map(text, calls.iterfind("p"))
    assert rows(calls.findall("table")[1]) == [
        ["1", "fired", "0.25\xa0s", "start-up", "app, pid 7", "warm (app.py:3)"],
        ["2", "passed", "4.00\xa0s", "scenario", "app, pid 8", "serve (app.py:9)"],
    ]


def test_passing_calls_from_one_place_share_a_row_but_firings_never_do():
    log = tuple(events.Call(number=n, fired=n < 3, at=n, phase="scenario", caller="ab"[n // 6]) for n in range(1, 7))
    calls = folded(told(proof(cell("head", 1, faults=(tally(1, 1, log=log),)))), "Calls of each target")
    assert [row[:3] for row in rows(calls.findall("table")[1])] == [
        ["1", "fired", "1.00\xa0s"],
        ["2", "fired", "2.00\xa0s"],
        ["3–5", "passed", "3.00\xa0s to 5.00\xa0s"],
        ["6", "passed", "6.00\xa0s"],
    ]


def test_conversations_stand_side_by_side_with_unused_turns_marked():
    def said(*lines):
        return tuple(events.Message(agent="bot", kind=kind, text=words, at=1) for kind, words in lines)

    base = cell("base", 3, messages=said(("prompt", "go"), ("say", "wait"), ("unused", "Say('back')")))
    head = cell("head", 3, messages=said(("prompt", "go"), ("think", "hm"), ("say", "wait"), ("prompt", "wake")))
    assert rows(folded(told(proof(base, head)), "Agent conversations")) == [
        ["prompt at 1.00\xa0s\ngo", "prompt at 1.00\xa0s\ngo"],
        ["", "think at 1.00\xa0s\nhm"],
        ["say at 1.00\xa0s\nwait", "say at 1.00\xa0s\nwait"],
        ["⚠️ unused turn never prompted\nSay('back')", "prompt at 1.00\xa0s\nwake"],
    ]


def test_notes_stand_side_by_side():
    base = cell("base", 3, notes=(events.Note(name="task", value={"tries": 1}),))
    head = cell("head", 3, notes=(events.Note(name="task", value=[1, None]),))
    assert rows(folded(told(proof(base, head)), "Notes")) == [["task, 3 defects", "tries: 1", "[1, null]"]]


def test_a_standins_answers_are_told_apart_and_those_withheld_come_first():
    served = events.Exchange(kind="served", to="api", method="GET", path="/a", at=1, status=200)
    withheld = evolve(served, kind="withheld", method="POST", status=501, error="no recording")
    exchanges = (served, served, evolve(served, path="/b", inferred=True), withheld)
    fold = folded(told(proof(cell("head", 1, exchanges=exchanges))), "1 withheld, 1 inferred and 1 recorded")
    assert rows(fold) == [
        ["withheld", "api", "POST /a", "501 no recording", "head-n1-r1"],
        ["inferred", "api", "GET /b", "200", "head-n1-r1"],
        ["recorded", "api", "GET /a", "200", "head-n1-r1 ×2"],
    ]
    assert "the service never gave it" in text(fold)


def test_refusals_console_errors_and_failed_requests_are_listed_together():
    kinds = ("refused", "console-error", "request-failed")
    seen = tuple(events.PageEvent(kind=kind, text=f"about {kind}", at=1) for kind in kinds)
    fold = folded(told(proof(cell("base", 1, page_events=seen), cell("head", 1, page_events=seen[:1]))), "browser")
    assert text(fold[0]) == "In the browser: 1 refused request, 1 console error and 1 failed request"
    assert rows(fold)[0] == ["refused request", "about refused", "base-n1-r1 and head-n1-r1"]


def test_a_failure_shared_with_base_is_named_and_never_called_passed():
    markdown = told(gates=(gate(GateFailure(test="test_old", status="shared", base="boom", head="boom"), passed=4),))
    assert headline(markdown) == "⚠️ Fails as base does · pytest"
    assert rows(on_github(markdown).find("table"))[0][0] == "test_old"
    assert "Of the 5 tests that head ran, 1 failed." in markdown
    assert "pass" not in markdown
    assert "✅" not in markdown


def test_a_command_that_fails_with_no_failed_test_is_not_counted_as_a_test():
    markdown = told(gates=(gate(GateFailure(test="pytest", status="new", head="exit 1"), passed=4),))
    assert headline(markdown) == "❌ New or changed failures · pytest"
    assert "Of the 4 tests that head ran, none failed." in markdown


def test_a_gate_lists_new_failures_first_and_calls_an_import_error_weaker():
    failures = [GateFailure(test=status, status=status) for status in ("fixed", "shared", "gone", "changed", "new")]
    new_tests = (NewTest(test="a", on_base="fails"), NewTest(test="b", on_base="import-error", detail="no module"))
    failed, new = on_github(told(gates=(gate(*failures, new_tests=new_tests),))).findall("table")
    assert [row[0] for row in rows(failed)][:3] == ["new", "changed", "shared"]
    assert rows(new) == [["a", "✅ fails on base", ""], ["b", "⚠️ import error on base (weaker)", "no module"]]


def test_a_new_test_that_head_fails_too_gets_no_tick():
    both = gate(GateFailure(test="a", status="new", head="boom"), new_tests=(NewTest(test="a", on_base="fails"),))
    assert rows(on_github(told(gates=(both,))).findall("table")[1]) == [["a", "⚠️ fails on base and on head", ""]]
