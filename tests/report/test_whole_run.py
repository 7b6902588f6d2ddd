"""What a real run hands to its report."""

import shutil

import proofkit
from proofkit._report import media
from tests.report.folders import contents, report
from tests.report.rendered import folded, read, text
from tests.support.tiny import logic, tiny_repo

SCENARIO = """
@pk.proof(faults=[WORK], defects=[1, 2])
def retries(run):
    app = serve(run)
    run.secret("pin", "typed-into-the-scenario")
    page = run.page(app, viewport=(320, 200))
    page.goto("/")
    run.still("plain", page)
    page.set_content("<p>known-to-one-pair" + "-only</p>")
    run.still("telling", page)
    if run.defects == 2:
        run.secret("late", "known-to-one-pair-only")
    answer(run, app)
"""
LOGGING = logic(1).replace("pass\n            return", "__import__('traceback').print_exc()\n            return")


def test_the_report_has_the_code_and_the_log_and_only_drafts_that_the_sealed_evidence_gives(tmp_path, monkeypatch):
    repo, out, drawn, draw = (
        tiny_repo(tmp_path, SCENARIO, base={"logic.py": LOGGING}),
        tmp_path / "out",
        [],
        media._draw,
    )
    monkeypatch.setattr(media, "_draw", lambda home, pair: drawn.append((home == out, pair.stem)) or draw(home, pair))

    assert proofkit.run(repo / "proof.py", repo=repo, out=out).verdict == "proven"

    markdown, files = (out / "report.md").read_text(), contents(out)
    assert 'run.still("plain", page)' in text(folded(markdown, "The scenario"))
    assert "return work()\n@@ ↑ On base the defect fired here" in text(folded(markdown, "where the defect fired"))
    assert (
        "RuntimeError: injected defect" in read(markdown).partition("Why base failed")[2].partition("Not verified")[0]
    )
    line = (repo / "proof.py").read_text().partition("run.check")[0].count("\n") + 1
    assert f'<a href="#1-scenario-proof.py:{line}">answer</a>'.encode() in files["report.html"]
    assert not any(b"typed-into" in content or b"known-to-one-pair-only" in content for content in files.values())

    # One pair did not know the secret that its page showed, so it was drawn early. That picture must not be used.
    assert (False, "retries/compare/n1-telling") in drawn
    assert sorted(file.name for file in out.glob("*/compare/*")) == [f"n{count}-plain.png" for count in range(3)]
    assert not any(in_the_evidence for in_the_evidence, _ in drawn)
    report(rebuilt := shutil.copytree(out, tmp_path / "rebuilt"))
    assert contents(rebuilt) == files
