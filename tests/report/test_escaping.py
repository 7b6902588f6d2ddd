"""Text from an app or a user stays text."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

from proofkit._evidence import events
from proofkit._evidence.cell import SetAside
from proofkit._evidence.code import Code, FileDiff, Hunk, ScenarioFile
from proofkit._evidence.folder import Evidence
from proofkit._evidence.gates import GateFailure, NewTest
from proofkit._judge import judge
from proofkit._report import escape
from proofkit._report.content import compose
from proofkit._report.junit import junit
from proofkit._report.viewer import viewer
from proofkit._words import printable
from tests.report.folders import gate, told
from tests.report.rendered import on_github, parsed, rows, text
from tests.support.evidence import cell, check, plan, proof, tally

AWKWARD = [
    "a | b \\| c \\",
    "`one` ``two`` ```\n```",
    "<script>alert(1)</script><img src=x onerror=alert(1)>",
    '"><b onclick="x">\'',
    "</details></td></table></pre><!-- proofkit:end -->",
    "@someone @org/team #12 GH-3 :tada: $x$",
    "[a](https://example.invalid) ![b](c) <https://example.invalid> www.example.invalid a@example.invalid [^1]",
    "**a** _b_ ~~c~~ &amp; &#60;",
    "\n\n# heading\n\n- [ ] item\n\n    code\n===\n> [!NOTE]",
    "\x1b[31mred\x00\u202ereversed\ud800\r",
    "{{ 7 * 7 }} {% raw %} {0}",
]
PIECES = [*"\\`*_[]()<>&#@|~!$:.-+=;/ \n\t1aé", "www.", "://", "&amp;", "<b>", "\r", "\x1b", "\xa0", "    "]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def saturated(words):
    """Evidence with `words` in every place that an app or a user can reach."""
    said = f"x{words}x"
    call = events.Call(
        number=1,
        fired=True,
        at=1,
        phase="scenario",
        program=said,
        frames=(events.Frame("f", "a.py", 1), events.Frame(said)),
        during=said,
    )
    full = cell(
        "base",
        1,
        checks=(check(said, said, equals=[said], bug=said, fired=(1,)),),
        notes=(events.Note(name=said, value={said: said}),),
        cautions=(events.Caution(message=said),),
        faults=(tally(1, 1, target=said, log=(call,), hint=said),),
        logs=(events.LogTail(name=said, text=said, around="firing"),),
        servers=(events.ServerEvent(server=said, kind="exited", at=1, returncode=1, line=said),),
        watches=(events.HookedProgram(server=said),),
        exchanges=(events.Exchange(kind="withheld", to=said, method=said, path=said, at=1, error=said),),
        messages=tuple(events.Message(agent=said, kind=kind, text=said, at=1) for kind in ("say", "tool-call")),
        page_events=(events.PageEvent(kind="console-error", text=said, at=1),),
        recordings=(events.Recording(name=said, file="r.mp4", width=2, height=2, at=0, seconds=2, withheld=said),),
    )
    breakage = events.Breakage(cause="scenario", message=said, where=said, source=said)
    broken = cell("head", 1, breakages=(breakage,), logs=(events.LogTail(name=said, text=said),))
    attempt = cell("head", 3, set_aside=SetAside(cause="machinery", message=said))
    commit = evolve(plan().head, ref=said, subject=said)
    hunk = Hunk(base=1, head=1, lines=tuple(sign + said.replace("\n", " ") for sign in " -+"))
    source = ScenarioFile(path=said, sha256=said, on_head="same", text=said.replace("\n", " "), omitted=said)
    code = Code(scenario=(source,), files=(FileDiff(base="a.py", head=said, hunks=(hunk,), omitted=said),))
    of = plan(code=code, name=said, description=" ".join(said.split()), head=commit, command=(said,))
    failure, new = GateFailure(test=said, status="new", head=said), NewTest(test=said, on_base="fails", detail=said)
    gates = (gate(failure, command=said, new_tests=(new,), warnings=(said,)),)
    return Evidence(proofs=(proof(full, broken, of=of, attempts=(attempt,)),), gates=gates)


def as_markdown(evidence):
    return on_github(told(*evidence.proofs, gates=evidence.gates))


def as_html(evidence):
    return parsed(viewer(compose(evidence, judge(evidence), Path("absent")), Path("absent"), {}))


def structure(page):
    """Without what text may rightly add: line breaks, code spans and highlighting."""
    return [
        (each.tag, sorted(each.attrib))
        for each in page.iter()
        if each.tag not in ("br", "code", "mark", "p") and not highlight(each)
    ]


def highlight(element):
    return element.get("class") in ("comment", "string", "keyword", "number")


def outside_code(element):
    if element.tag not in ("code", "pre"):
        yield element.text or ""
        for child in element:
            yield from (*outside_code(child), child.tail or "")


@pytest.mark.parametrize("render", [as_markdown, as_html])
@pytest.mark.parametrize("words", AWKWARD)
def test_awkward_text_is_shown_and_adds_no_markup(render, words):
    page = render(saturated(words))
    assert structure(page) == structure(render(saturated("plain")))
    assert "".join(printable(f"x{words}x").split()) in "".join(text(page).split())
    assert not re.search("[\x00\x1b\u202e\ud800]", text(page))


@settings(max_examples=25)
@given(texts)
def test_no_text_adds_markup_to_the_markdown(words):
    assert structure(as_markdown(saturated(words))) == structure(as_markdown(saturated("plain")))


def test_what_github_would_turn_into_a_mention_a_reference_or_an_emoji_is_kept_in_code():
    page = as_markdown(saturated(" @someone #12 GH-3 :tada: $x$ "))
    assert not re.search(r"@some|#12|GH-3|:tada:|\$", " ".join(outside_code(page)))


@settings(max_examples=600)
@given(texts, st.sampled_from([escape.text, escape.code]))
def test_text_comes_back_from_a_table_cell_as_it_went_in(words, escaped):
    page = on_github(f"| a | b |\n| - | - |\n| {escape.cell(escaped(words))} | end |")
    ((shown, end),) = rows(page)
    assert ("".join(shown.split()), end) == ("".join(printable(words).split()), "end")
    assert {each.tag for each in page.find(".//td").iter()} <= {"td", "br", "code"}


@settings(max_examples=600)
@given(texts)
def test_text_that_opens_a_paragraph_leaves_it_a_paragraph(words):
    page = on_github(escape.block(escape.text(words)))
    assert {each.tag for each in page.iter()} <= {"root", "p", "br", "code"}
    assert "".join(text(page).split()) == "".join(printable(words).split())


@given(texts)
def test_no_text_ends_a_listing(words):
    page = on_github(escape.listing(f"{words}\n```\n{words}") + "\n\nafter")
    assert [each.tag for each in page] == ["pre", "p"]


@pytest.mark.parametrize("words", AWKWARD)
def test_junit_stays_well_formed(words):
    evidence = saturated(words)
    cases = ElementTree.fromstring(junit(judge(evidence), evidence.gates)).iter("testcase")
    assert [case.get("name") for case in cases] == [printable(f"x{words}x")] * 2
