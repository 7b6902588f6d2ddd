"""The report of a sweep."""

import json
from xml.etree import ElementTree

import pytest
from attrs import evolve

from proofkit._cli.summary import show_summary
from proofkit._evidence import store
from proofkit._evidence.sweep import Finding, Sweep, SweptPlace, Tried
from proofkit._report.markdown import COMMENT_LIMIT
from proofkit._report.verify import verify
from tests.report.folders import report
from tests.report.rendered import on_github, parsed, read, rows, text
from tests.support.evidence import cell, check, plan, proof, write

REFUSED, FULL = "a refused connection", "a full disk"
PLACES = (
    SweptPlace(
        frames=("read_price (app.py:12)", "do_GET (app.py:40)"),
        server="app",
        target="socket:socket.connect",
        tried=(
            Tried(failure=REFUSED, base="failed", head="trouble", trouble="the server died"),
            Tried(failure="a timeout", base="withstood", head="withstood"),
        ),
    ),
    SweptPlace(frames=(), server="db", target="io:open", tried=(Tried(failure=FULL, base="absent", head="failed"),)),
)


def finding(kind, file, line):
    where = {"target": f"{file}:work" if file else "the link db", "file": file, "line": line, "name": f"a_{kind}"}
    return Finding(kind=kind, failure=REFUSED, symptom="the server [died]", proof=f"sweep-results/a_{kind}.py", **where)


FOUND = (finding("weakness", "", 0), finding("fix", "lib.py", 3), finding("regression", "my app.py", 12))


def swept(out, *, happy="done", **changes):
    sweep = Sweep(scenario="buys", findings=FOUND, places=PLACES, cells=30, unverified=("2 places were left untried.",))
    sweep = evolve(sweep, **changes)
    plain = [cell(side, 0, faults=(), checks=(check(actual=happy),)) for side in ("base", "head")]
    write(out, proof(*plain, of=plan(name="buys", claim="unchanged", faults=())))
    for each in sweep.findings:
        head = cell("head", 3, state="done" if each.kind == "fix" else "stuck")
        write(out, proof(head, of=plan(name=each.name)))
    store.write_sweep(out, sweep, {f"{each.name}.py": b"" for each in sweep.findings})
    report(out)
    return out


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return swept(tmp_path_factory.mktemp("sweep"))


def printed(folder, capsys):
    show_summary(store.read(folder), store.read_verdict(folder), folder, stderr=False)
    return " ".join(capsys.readouterr().out.split())


def test_every_format_leads_with_regressions_then_fixes_then_weaknesses(folder, capsys):
    viewer = " ".join(text(parsed((folder / "report.html").read_text()).find(".//main")).split())
    for words in (read((folder / "report.md").read_text()), viewer, printed(folder, capsys)):
        assert "1 regression" in words
        order = ["my app.py:12", "sweep-results/a_regression.py", "lib.py:3", "the link db", "untried."]
        assert sorted(order, key=words.index) == order
        assert f"Under {REFUSED}, on head: the server [died]." in words
    assert not any(word in printed(folder, capsys) for word in ("Refuted", "read_price"))


def test_the_map_has_both_sides_and_the_proofs_follow_folded(folder):
    page = on_github((folder / "report.md").read_text())
    assert [rows(table) for table in page.find("details").findall("table")] == [
        [
            [
                "read_price (app.py:12)\nfrom do_GET (app.py:40)",
                "⚪ failed → ❌ harm\nthe server died",
                "✅ withstood",
            ]
        ],
        [["db", "⚪ absent → ⚪ failed"]],
    ]
    headings = ["❌ Regression · a_regression", "✅ Fix · a_fix", "⚠️ Weakness · a_weakness", "⚪ Scenario · buys"]
    assert [text(heading) for heading in page.iterfind("h2")] == headings


def test_only_a_regression_fails_in_junit(folder):
    cases = ElementTree.parse(folder / "junit.xml").iter("testcase")
    assert [(case.get("name").split(" under ")[0], [each.tag for each in case]) for case in cases] == [
        ("buys", []),
        ("regression at my app.py:12", ["failure"]),
        ("fix at lib.py:3", []),
        ("weakness at the link db", ["skipped"]),
    ]


def test_sarif_puts_each_finding_on_its_line_and_is_verified_with_the_rest(tmp_path):
    (run,) = json.loads((swept(tmp_path) / "sweep.sarif").read_text())["runs"]
    places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
    assert [result["level"] for result in run["results"]] == ["error", "note", "warning"]
    assert [(place["artifactLocation"]["uri"], place["region"]["startLine"]) for place in places] == [
        ("my%20app.py", 12),
        ("lib.py", 3),
        ("proof.py", 1),
    ]
    assert r"the server \[died\]" in run["results"][0]["message"]["text"]
    assert verify(tmp_path) == []
    (tmp_path / "sweep.sarif").write_text("{}")
    assert verify(tmp_path) == ["sweep.sarif was changed after it was made"]


def test_a_scenario_that_fails_by_itself_is_all_that_is_reported(tmp_path, capsys):
    swept(tmp_path, happy="stuck", problem="The scenario fails with no failure.", findings=(), places=())
    for words in (read((tmp_path / "report.md").read_text()), printed(tmp_path, capsys)):
        assert "Inconclusive · 0 failures tried at 0 places in buys The scenario fails with no failure." in words[:99]
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//error") is not None


def test_with_a_thousand_places_the_comment_keeps_the_findings_and_the_viewer_every_place(tmp_path):
    places = tuple(evolve(PLACES[0], frames=(f"call_{number} (app.py:{number})",)) for number in range(1000))
    comment = (swept(tmp_path, places=places) / "report.md").read_text()
    assert len(comment) <= COMMENT_LIMIT
    assert all(words in read(comment) for words in ("my app.py:12", "lib.py:3", "the link db"))
    assert "call_999 " in (tmp_path / "report.html").read_text()
