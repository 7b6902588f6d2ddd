"""The derived files as a whole: rebuilt exactly, never stale, and made from any evidence."""

import shutil

import pytest
from attrs import evolve

from proofkit._evidence.events import Breakage
from proofkit._report import write_into
from tests.report.folders import (
    BLUE,
    RED,
    WHITE,
    attached,
    captured,
    contents,
    mp4,
    picture,
    pictured,
    report,
    with_recording,
    with_still,
)
from tests.report.rendered import on_github, parsed, rows, text
from tests.support.cli import proofkit
from tests.support.evidence import cell, plan, proof, write

HEAD = "retries/cells/head-n3-r1"


def with_media(out, bare, **changes):
    colour = RED if bare.side == "base" else BLUE
    stilled = with_still(out, bare, picture(ground=colour), **changes)
    return with_recording(out, stilled, mp4((WHITE, 0.3), (colour, 0.3)), 0.6, **changes)


def whole(out):
    return write(out, proof(*(with_media(out, cell(side, 3)) for side in ("base", "head"))))


def comparisons(folder):
    return sorted(file.name for file in folder.glob("*/compare/*"))


def linked(folder):
    """Every file that the two reports refer to."""
    pages = on_github((folder / "report.md").read_text()), parsed((folder / "report.html").read_text())
    addresses = {each.get(name) for page in pages for each in page.iter() for name in ("src", "href")}
    return {address for address in addresses if address and not address.startswith(("data:", "#"))}


def test_another_process_in_another_place_rebuilds_every_file_byte_for_byte(tmp_path):
    report(whole(tmp_path / "first"))
    copy = shutil.copytree(tmp_path / "first", tmp_path / "deeper" / "second")
    shutil.rmtree(copy / "retries/compare")
    for name in ("report.md", "report.html", "junit.xml", "derived.json", "verdict.json"):
        (copy / name).unlink()
    surroundings = {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo", "LC_ALL": "C"}
    proofkit("report", "second", cwd=copy.parent, env=surroundings, expect=0)
    assert comparisons(copy) == ["n3-final.png", "n3-work.gif", "n3-work.mp4"]
    assert contents(copy) == contents(tmp_path / "first")


def test_media_url_points_the_markdown_at_the_host_and_leaves_the_viewer_local(tmp_path):
    report(pictured(tmp_path, file="stills/é (1).png"), media_url="https://media.invalid/pr 7/")
    (image,) = on_github((tmp_path / "report.md").read_text()).iter("img")
    assert image.get("src") == "https://media.invalid/pr%207/retries/compare/n3-%C3%A9%20%281%29.png"
    assert "media.invalid" not in (tmp_path / "report.html").read_text()


def test_a_section_of_another_file_links_to_the_media_from_there(tmp_path):
    report(pictured(tmp_path / "proofs" / "#7"))
    (tmp_path / "docs").mkdir()
    write_into(tmp_path / "docs" / "fix.md", tmp_path / "proofs" / "#7")
    (image,) = on_github((tmp_path / "docs" / "fix.md").read_text()).iter("img")
    assert image.get("src") == "../proofs/%237/retries/compare/n3-final.png"


def test_repeats_add_no_media_and_the_usual_outcome_is_the_one_shown(tmp_path):
    cells = [cell(side, 3, repeat) for side in ("base", "head") for repeat in range(1, 6)]
    cells[0] = cell("base", 3, 1, state="done", fired=3)
    report(write(tmp_path, proof(*(with_media(tmp_path, each) for each in cells), of=plan(repeats=5))))
    assert comparisons(tmp_path) == ["n3-final.png", "n3-work.gif", "n3-work.mp4"]
    assert {path.split("/")[2] for path in linked(tmp_path) if "/cells/" in path} == {"base-n3-r2", "head-n3-r1"}
    assert "base’s repeat 2 and head’s repeat 1" in (tmp_path / "report.md").read_text()


def replace(file, old, new):
    file.write_bytes(file.read_bytes().replace(old, new))


def rewritten(out, head):
    shutil.rmtree(out / HEAD)
    write(out, proof(with_media(out, cell("base", 3)), head(cell("head", 3))))


BROKE = (Breakage(cause="timeout", message="too slow"),)
TROUBLE = {
    "edited still": (lambda out: replace(out / HEAD / "stills/final.png", b"IEND", b"IEND!"), "altered"),
    "lost recording": (lambda out: (out / HEAD / "recordings/work.mp4").unlink(), "altered"),
    "edited length": (lambda out: replace(out / HEAD / "cell.json", b'"seconds": 0.6', b'"seconds": 1e999'), "altered"),
    "truncated record": (lambda out: (out / HEAD / "cell.json").write_text("{"), "this side was not run"),
    "lost cell": (lambda out: shutil.rmtree(out / HEAD), "this side was not run"),
    "broken": (lambda out: rewritten(out, lambda c: evolve(c, breakages=BROKE, checks=(), faults=())), "broke without"),
    "withheld": (lambda out: rewritten(out, lambda c: with_media(out, c, withheld="a secret")), "withheld: a secret"),
}


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    out = whole(tmp_path_factory.mktemp("whole"))
    report(out)
    return out


@pytest.mark.parametrize("trouble", TROUBLE)
def test_when_a_side_cannot_be_shown_its_old_comparisons_go_and_the_report_says_why(reported, tmp_path, trouble):
    out = shutil.copytree(reported, tmp_path / "out")
    cause, why = TROUBLE[trouble]
    cause(out)
    assert report(out) == []
    assert comparisons(out) == []
    assert linked(out) == {f"retries/cells/base-n3-r1/{file}" for file in ("stills/final.png", "recordings/work.mp4")}
    captions = [text(each) for each in on_github((out / "report.md").read_text()) if "not shown for head" in text(each)]
    assert [why in caption for caption in captions] == [True, True]
    assert why in text(parsed((out / "report.html").read_text()).find(".//p[@class='view absent']"))


def test_a_plan_whose_cells_never_ran_is_reported(tmp_path):
    report(write(tmp_path, evolve(proof(), cells=())))
    assert "Inconclusive" in (tmp_path / "report.html").read_text()


def test_sealed_files_that_cannot_be_decoded_give_warnings_and_no_empty_comparison(tmp_path):
    cells = [with_still(tmp_path, cell(side, 3), b"not a PNG") for side in ("base", "head")]
    warnings = report(write(tmp_path, proof(*(with_recording(tmp_path, each, b"no MP4", 1) for each in cells))))
    assert sorted(warning.split()[0] for warning in warnings) == [
        "retries/compare/n3-final.png",
        "retries/compare/n3-work.mp4",
    ]
    assert comparisons(tmp_path) == []
    assert (tmp_path / "report.md").read_text().count("no side-by-side file could be made") == 2
    assert all((tmp_path / path).is_file() for path in linked(tmp_path))
    assert not any(str(tmp_path).encode() in data for data in contents(tmp_path).values())


def test_removing_stale_files_stays_within_proofkits_own(tmp_path):
    out, precious = pictured(tmp_path / "out"), tmp_path / "out" / "mine" / "compare"
    precious.mkdir(parents=True)
    (precious / "keep.png").touch()
    (out / "retries/compare").symlink_to(precious)
    report(out)
    assert [file.name for file in precious.iterdir()] == ["keep.png"]
    assert (out / "retries/compare/n3-final.png").is_file()


def test_captures_pair_before_with_after_by_page_and_carry_no_verdict(tmp_path):
    taken = [("before", ":1/a"), ("before", ":1/b"), ("after", ":2/b"), ("after", ":2/a"), ("after", ":2/new")]
    report(captured(tmp_path, *((role, f"http://localhost{url}", picture()) for role, url in taken)))
    assert comparisons(tmp_path) == [f"{two}-{name}.png" for two in ("1-4", "2-3") for name in ("desktop", "mobile")]
    page = on_github((tmp_path / "report.md").read_text())
    assert rows(page.find("table")) == [
        ["before", "http://localhost:1/b", "2" * 40],
        ["after", "http://localhost:2/b", "3" * 40],
    ]
    assert "not shown for before (it was not captured)" in text(page)
    for words in (text(page), text(parsed((tmp_path / "report.html").read_text()).find(".//main"))):
        assert "supplied by the agent, not verified" in words
        assert "they carry no verdict" in words
        assert not any(verdict in words.lower() for verdict in ("proven", "refuted", "inconclusive", "unchanged"))


def test_an_altered_capture_is_announced_first_and_not_shown(tmp_path):
    captured(tmp_path, ("before", "http://localhost/", picture()), ("after", "http://localhost/", picture()))
    replace(tmp_path / "visual-evidence/2-mobile.png", b"IEND", b"IEND!")
    report(tmp_path)
    assert (tmp_path / "report.md").read_text().startswith("## ⚠️ Altered evidence")
    assert comparisons(tmp_path) == ["1-2-desktop.png"]
    assert "visual-evidence/2-mobile.png" not in linked(tmp_path)


def test_a_runners_pictures_are_paired_in_the_viewer_and_only_mentioned_in_the_markdown(tmp_path):
    def shown():
        report(tmp_path)
        page = parsed((tmp_path / "report.html").read_text())
        (table,) = [each for each in page.iter("table") if each.find(".//img") is not None]
        assert "test_<b>price</b>, 3 defects" in text(page)
        return [[text(td) or td.find(".//*[@src]").get("src") for td in tr] for tr in table.iterfind("tbody/tr")]

    base = HEAD.replace("head", "base")
    attached(tmp_path, "test_<b>price</b>")
    assert shown() == [
        [f"{base}/attachments/1.jpg", f"{HEAD}/attachments/1.png"],
        [f"{base}/attachments/2.webm", "No video 1."],
    ]
    markdown = (tmp_path / "report.md").read_text()
    assert ("the runner’s own" in markdown, "attachments/" in markdown) == (True, False)

    (tmp_path / HEAD / "attachments/1.png").write_text("edited")
    assert shown()[0][1] == "Not shown: screenshot 1 (its cell was altered after the run)."
