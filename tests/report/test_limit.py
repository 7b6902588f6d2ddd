"""A report that must fit a comment."""

import pytest

from proofkit._evidence import events, store
from proofkit._judge import judge
from proofkit._report.markdown import COMMENT_LIMIT, markdown
from tests.report.folders import pictured, report, told
from tests.report.rendered import folded, matrix, on_github, text
from tests.support.evidence import cell, plan, proof, write

SIDES = ("base", "head")


def talkative(side, defects, repeat):
    messages = tuple(events.Message(agent="bot", kind="say", text="word " * 400, at=n) for n in range(10))
    sent = events.Exchange(kind="request", to="app", method="GET", path=f"/{side}/{defects}/{repeat}", at=1, status=200)
    return cell(side, defects, repeat, messages=messages, exchanges=(sent,))


@pytest.mark.parametrize(("counts", "repeats"), [(4, 25), (100, 1)])
def test_the_comment_for_200_cells_fits_with_its_whole_matrix(counts, repeats):
    cells = [talkative(side, n, repeat + 1) for n in range(counts) for repeat in range(repeats) for side in SIDES]
    evidence = proof(*cells, of=plan(defects=tuple(range(1, counts)), repeats=repeats))
    comment = told(evidence, limit=COMMENT_LIMIT)
    assert len(evidence.cells) == 200
    assert len(comment) <= COMMENT_LIMIT < len(told(evidence))
    assert len(matrix(comment)) == counts
    assert "b" * 40 in text(folded(comment, "How it was made"))
    assert "Not verified" in comment
    assert text(on_github(comment)[-1]).startswith("Shortened to fit")


@pytest.mark.parametrize("limit", [40, 300, 1000, 3000, 20_000])
def test_at_any_limit_the_verdict_stays_and_no_fold_is_left_open(limit):
    comment = told(proof(talkative("head", 1, 1), cell("head", 3, state="stuck")), limit=limit)
    assert len(comment) <= limit
    assert comment.startswith("## ❌ Refuted")
    assert comment.count("<details>") == comment.count("</details>")


def test_a_report_that_fits_is_left_whole():
    assert told(proof(), limit=COMMENT_LIMIT) == told(proof())


def test_the_viewer_keeps_what_the_comment_had_to_drop(tmp_path):
    long = events.Note(name="log", value="start " + "middle " * 12_000 + "finish")
    report(write(tmp_path, proof(cell("head", 1, notes=(long,)))))
    assert "finish" not in (tmp_path / "report.md").read_text()
    assert "finish" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("limit", "wanted"), [(None, ["retries/compare/n3-final.png"]), (300, [])])
def test_a_link_is_asked_for_once_and_only_if_it_is_used(tmp_path, limit, wanted):
    report(pictured(tmp_path))
    evidence, asked = store.read(tmp_path), []
    markdown(evidence, judge(evidence), folder=tmp_path, url=lambda path: asked.append(path) or path, limit=limit)
    assert asked == wanted
