"""The report and the terminal claim only what fired, and explain what they show."""

from pathlib import Path

import pytest
from attrs import evolve

from proofkit._cli.summary import show_summary
from proofkit._evidence import events, store
from proofkit._evidence.cell import CallAim
from proofkit._evidence.code import Code, FileDiff, Hunk, ScenarioFile
from proofkit._evidence.folder import Evidence
from proofkit._evidence.verdict import ReasonCode
from proofkit._judge import judge
from proofkit._report.content import compose
from proofkit._report.content.reasons import REMEDIES
from proofkit._report.document import pairs_in
from proofkit._report.markdown import COMMENT_LIMIT
from tests.report.folders import RED, mp4, picture, report, told, with_recording, with_still
from tests.report.rendered import folded, matrix, on_github, parsed, read, rows, text
from tests.support.evidence import FAULT, cell, check, plan, proof, tally, write

SIDES = ("base", "head")


@pytest.fixture
def printed(capsys):
    def terminal(*proofs):
        evidence = Evidence(proofs=proofs)
        show_summary(evidence, judge(evidence), Path(), stderr=False)
        return capsys.readouterr().out

    return terminal


def with_times(times, quota, fired):
    of = plan(faults=(evolve(FAULT, options={"times": times}),), defects=(5,))
    return [cell(side, 5, fired=fired, faults=(tally(quota, fired),)) for side in SIDES], of


def fired_from(bare, *frames):
    log = tuple(evolve(call, frames=frames, during="GET /work") for call in bare.faults[0].log)
    return evolve(bare, faults=(evolve(bare.faults[0], log=log),))


def test_with_times_the_count_is_claimed_nowhere(tmp_path, printed):
    cells, of = with_times("1", 1, 1)
    evidence = proof(*(with_still(tmp_path, each, picture()) for each in cells), of=of)
    report(write(tmp_path, evidence))
    stored = store.read(tmp_path)
    assert [pair.title for pair in pairs_in(compose(stored, judge(stored), tmp_path))] == ["final, 1 defect"]
    for words in (printed(evidence), *((tmp_path / name).read_text() for name in ("report.md", "report.html"))):
        assert "1 defect" in words
        assert not any(claim in words for claim in ("5 defects", "5 injected", "of 5,"))
    assert "head passes after 1 injected defect." in read(told(evidence))


def test_a_fault_on_every_call_says_how_often_it_fired():
    cells, of = with_times("'all'", 1, 17)
    assert matrix(told(proof(*cells, of=of)))["a defect on every call"][1].startswith("✅ pass · fired 17 times")


@pytest.mark.parametrize(
    ("armings", "seen", "words"),
    [((1, 1, 1), 3, "3 of 3 over 3 armings"), ((0, 1), 1, "1 of 1"), ((1, 1, 1), 2, "2 of 2 over 2 armings")],
)
def test_firings_after_arming_again_are_set_against_all_the_armings(printed, armings, seen, words):
    evidence = proof(cell("head", 1, fired=seen, faults=(tally(1, 3, armings=armings),)))
    assert matrix(told(evidence))["1 defect"][1].split("\n")[0] == f"✅ pass · fired {words}"
    assert f"pass, fired {words}\n" in printed(evidence)


def test_a_cell_that_aims_at_another_call_stands_beside_base_and_is_explained(tmp_path):
    aim = CallAim(name="call2", variant="", fault=0, target="app:work", frames=(events.Frame("save", "app.py", 9),))
    base = with_still(tmp_path, fired_from(cell("base", 1), events.Frame("save", "app.py", 5)), picture())
    aimed = with_still(
        tmp_path, fired_from(cell("head", 1, variant="call2", aim=aim, run="aimed"), *aim.frames), picture()
    )
    report(write(tmp_path, proof(base, aimed, of=plan(defects=(1,)))))
    markdown = (tmp_path / "report.md").read_text()
    assert [entry[:5] for entry in matrix(markdown)["1 defect, aimed at save (app.py:9)"]] == ["❌ bug", "✅ pas"]
    assert "tries head again with the defect on that call alone" in read(markdown)
    assert (tmp_path / "retries/compare/call2-n1-final.png").is_file()


def test_it_shows_where_the_defect_fired_on_each_side():
    cells = [fired_from(cell("base", n), events.Frame("get", "app.py", 5)) for n in (1, 3)]
    cells += [
        fired_from(cell("head", n), events.Frame("retry", "lib.py", 2), events.Frame("get", "app.py", 6))
        for n in (1, 3)
    ]
    assert rows(on_github(told(proof(*cells))).findall("table")[1]) == [
        [
            "1 defect\n3 defects",
            "In app:work\nfrom get (app.py:5)\nduring the scenario’s GET /work",
            "In app:work\nfrom retry (lib.py:2)\nfrom get (app.py:6)\nduring the scenario’s GET /work",
        ]
    ]


def test_the_comment_has_the_scenario_in_a_fold_and_marks_the_line_of_each_firing():
    hunk = Hunk(base=4, head=4, lines=(" def get():", "-    work()", "+    retried(work)"))
    scenario = ScenarioFile(path="proof.py", sha256="5" * 64, on_head="different", text="import proofkit")
    code = Code(scenario=(scenario,), files=(FileDiff(base="app.py", head="app.py", hunks=(hunk,)),))
    markdown = told(
        proof(*(fired_from(cell(side, 1), events.Frame("get", "app.py", 5)) for side in SIDES), of=plan(code=code))
    )
    fold = folded(markdown, "The scenario")
    assert text(fold.find("p")) == f"proof.py · ⚠️ head has another version of this file · SHA-256 {'5' * 64}"
    assert text(fold.find("pre")) == "import proofkit"
    assert text(folded(markdown, "where the defect fired").find("pre")).split("\n")[1:] == [
        "-   5      work()",
        "@@ ↑ On base the defect fired here, in the call of app:work @@",
        "+   5      retried(work)",
        "@@ ↑ On head the defect fired here, in the call of app:work @@",
    ]


def test_a_long_scenario_is_cut_to_fit_the_comment_but_stays():
    scenario = ScenarioFile(path="proof.py", sha256="5" * 64, on_head="same", text=("x" * 300 + "\n") * 1000)
    comment = told(proof(of=plan(code=Code(scenario=(scenario,)))), limit=COMMENT_LIMIT)
    assert len(comment) <= COMMENT_LIMIT
    assert text(folded(comment, "The scenario")).endswith("more lines")


def test_a_side_that_failed_shows_how_its_server_ended_and_what_it_logged(printed):
    death = events.ServerEvent(server="app", kind="exited", at=2, returncode=-9)
    logs = (events.LogTail(name="app", text="Traceback\nRuntimeError: boom", around="firing"),)
    failed = [cell(side, 3, state="stuck", servers=(death,), logs=logs) for side in SIDES]
    markdown, terminal = read(told(proof(*failed))), " ".join(printed(proof(*failed)).split())
    why = "{0}-n3-r1 ({0}, 3 defects). The server app died of SIGKILL at 2.00 s. The log of app around the first firing"
    assert all(f"Why {side} failed {why.format(side)}: Traceback RuntimeError: boom" in markdown for side in SIDES)
    assert f"{why.format('head')}: | Traceback | RuntimeError: boom" in terminal


def test_the_words_of_the_matrix_are_explained_beside_it():
    words = read(told(proof()))
    assert "A cell is one run of the scenario on one side: head-n3-r1 is head’s run in the row “3 defects”" in words
    assert "The control has no defect" in words
    assert "“fired 1 of 3” on base is fair." in words
    assert "Other:" not in words
    assert "Other: a check failed, but not in the way" in read(told(proof(cell("base", 1, state="odd"))))


@pytest.mark.parametrize(
    ("effect", "target", "error"),
    [
        ("Raise(message='x')", "src/app.ts:work", "JavaScript’s Error"),
        ("Raise(error='sqlite3.Error')", "app:work", "sqlite3.Error"),
    ],
)
def test_the_error_that_a_fault_raises_is_named(effect, target, error):
    fault = evolve(FAULT, effect=effect, targets=(target,))
    assert f"the call fails with {error}." in read(told(proof(of=plan(faults=(fault,)))))


def test_the_deciding_reason_comes_first_and_each_has_its_remedy(printed):
    evidence = proof(cell("head", 3, state="stuck"), cell("base", 1, state="done"))
    for words in (read(told(evidence)), " ".join(printed(evidence).split())):
        deciding = words.index("Deciding reason: head-fails in head-n3-r1 (head, 3 defects): ")
        assert deciding < words.index("What to do: Fix head") < words.index("Also: not-reproduced in base-n1-r1")


def test_every_reason_has_a_remedy_here_or_in_its_own_message():
    own = {"budget-stop", "cell-missing", "same-code", "foreign-code", "request-withheld", "no-bug-named"}
    own |= {"state-shared"}
    own |= {"nothing-tried", "place-untried", "limit-reached", "regression-unconfirmed"}  # of sweeps
    assert set(ReasonCode) - own == set(REMEDIES)


def test_an_event_has_one_time_wherever_it_is_shown(tmp_path):
    log = (events.Call(number=1, fired=True, at=11.234, phase="scenario"),)
    said = (events.Message(agent="bot", kind="say", text="hello", at=11.234),)
    head = cell("head", 1, faults=(tally(1, 1, log=log),), messages=said)
    report(write(tmp_path, proof(with_recording(tmp_path, head, mp4((RED, 2)), 2, at=10))))
    words = text(parsed((tmp_path / "report.html").read_text()).find(".//main"))
    # The defect in the events, the steps and the calls; the message in the events and the conversation.
    assert (words.count("1.23\xa0s"), words.count("11.2")) == (5, 0)


def test_values_that_differ_late_show_that_part_in_the_matrix_and_the_terminal(printed):
    wanted = "x" * 200 + "rung" + "y" * 200
    base = cell("base", 3, checks=(check("body", wanted.replace("rung", "left"), equals=wanted, fired=(1,)),))
    evidence = proof(base, cell("head", 3, checks=(check("body", wanted, equals=wanted, fired=(3,)),)))
    on_base, on_head = matrix(told(evidence))["3 defects"]
    assert ("x«left»y" in on_base, "x«rung»y" in on_base, "x«rung»y" in on_head) == (True, True, True)
    (line,) = [line for line in printed(evidence).split("\n") if line.startswith("    body")]
    assert line.index("x«left»y") < line.index("x«rung»y")


def test_the_terminals_table_keeps_within_its_width_and_obeys_no_text(printed):
    odd = check("::error::" + "long " * 60, "\x1b[2J", fired=(3,))
    table = printed(proof(cell("head", 3, checks=(odd,)))).partition("─\n")[2].partition("\n\n")[0].split("\n")
    assert max(map(len, table)) <= 120
    assert not any(line.lstrip().startswith("::") or "\x1b" in line for line in table)


def test_a_side_that_failed_shows_how_its_commands_ended_and_the_log_of_the_one_that_failed():
    ends = [events.CommandEnd(command=f"command {n} (sh)", at=n, returncode=3 * (n == 2)) for n in (1, 2, 3)]
    logs = [events.LogTail(name="stderr", text=f"said by {end.at}", command=end.command) for end in ends]
    logs.append(events.LogTail(name="app", text="felt it", around="firing"))
    words = read(told(proof(cell("head", 3, state="stuck", commands=tuple(ends), logs=tuple(logs)))))
    assert "command 2 (sh) exited with status 3 at 2.00 s." in words
    assert [said for said in ("felt it", "by 1", "by 2", "by 3") if said in words] == ["felt it", "by 2"]


def guard(name, *cells):
    of = plan(name=name, claim="unchanged", guard=True)
    return proof(*cells, of=of, without=[f"base-n{count}-r1" for count in of.counts])


def test_guards_that_hold_share_a_line_of_the_comment_and_one_that_fails_leads_without_a_base(tmp_path, printed):
    proofs = (guard("first"), guard("second"), guard("third", cell("head", 3, state="stuck")))
    report(write(tmp_path, *proofs))
    page = on_github((tmp_path / "report.md").read_text())
    assert [row[:2] for row in rows(page[1])] == [["❌ Guard fails", "third"], ["✅ 2 guards hold", "first and second"]]
    assert [text(heading) for heading in page.iterfind("h2")] == ["❌ Guard fails · third"]
    assert text(page[-1]).startswith("✅ 2 guards hold · first and second: ")
    assert [text(title) for title in page.findall("table")[1].iter("th")] == ["Injected", "Head eeeeeee"]
    viewer = parsed((tmp_path / "report.html").read_text())
    assert [text(each) for each in viewer.iterfind(".//section/h2")][-2:] == ["Guard holds first", "Guard holds second"]
    terminal = printed(*proofs)
    assert ("Guard holds: first" in terminal, "not run" in terminal) == (True, False)


def test_of_a_suite_only_the_tests_that_failed_somewhere_are_listed():
    def suite(side, outcome):
        passing = [check(f"test_{number}", "passed", equals="passed", is_test=True) for number in range(400)]
        telling = check("test_price", outcome, equals="passed", is_test=True, fired=(1,), shows_bug=side == "base")
        return cell(side, 1, checks=(*passing, telling))

    markdown = told(proof(suite("base", "KeyError"), suite("head", "passed"), of=plan(defects=(1,))))
    assert matrix(markdown)["1 defect"][0].split("\n")[1:] == ['✗ test_price: "KeyError"', "✓ 400 more tests hold"]
    assert [row[1] for row in rows(folded(markdown, "Every check"))] == ["state", "test_price"]
    assert "Not listed: 400 tests that passed in every cell." in markdown


def test_of_many_repeats_the_first_of_each_outcome_are_listed_and_the_rest_counted():
    evidence = proof(cell("head", 1, 77, state="stuck"), of=plan(defects=(1,), repeats=100))
    listed = [row[:2] for row in rows(folded(told(evidence), "Every repeat (400 cells)"))]
    assert (len(listed), listed[-2:]) == (85, [["and 79 more", "✅ pass"], ["head-n1-r77", "❌ bug"]])
