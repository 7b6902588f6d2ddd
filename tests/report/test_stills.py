"""Stills side by side."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageChops, ImageColor

from proofkit._report.media import still
from proofkit._report.media.canvas import DIFFERENCE, lettered
from proofkit._report.media.sheet import Sheet
from proofkit._report.media.still import difference_mask
from tests.report.folders import BLUE, SIZE, picture, pictured, report, with_still
from tests.support.evidence import cell, check, proof, write

OUTLINE = ImageColor.getrgb(DIFFERENCE)
COMPARISON = "retries/compare/n3-final.png"


def differing(one, other):
    return still.differing(difference_mask(one, other))


def panes(folder, *sizes, check_lines=1):
    sheet = Sheet(sizes, check_lines=check_lines)
    with Image.open(folder / COMPARISON) as image:
        assert image.size == sheet.size
        corners = [(sheet.left(side), sheet.top) for side in (0, 1)]
        return [image.crop((x, y, x + w, y + h)) for (x, y), (w, h) in zip(corners, sizes, strict=True)]


def test_changes_that_lie_apart_are_regions_of_their_own():
    boxes = [(10, 10, 30, 20), (200, 12, 260, 40), (10, 150, 11, 151)]
    assert sorted(differing(picture(), picture(*boxes))) == sorted(boxes)


def test_the_letters_of_a_word_are_one_region():
    assert differing(picture(), picture(*[(x, 10, x + 5, 20) for x in range(10, 100, 10)])) == [(10, 10, 95, 20)]


@pytest.mark.parametrize("colour", [(254, 255, 255), (255, 254, 255), (255, 255, 254)])
def test_the_faintest_change_to_one_pixel_is_found(colour):
    assert differing(picture(), picture((7, 9, 8, 10), colour=colour)) == [(7, 9, 8, 10)]


def test_a_faint_edge_does_not_draw_the_eye_from_a_real_change():
    changed = picture((200, 100, 220, 120), colour=(251, 255, 255))
    changed.putpixel((7, 9), (252, 252, 252))
    assert differing(picture(), changed) == [(200, 100, 220, 120)]


def test_what_only_the_longer_page_has_differs_whatever_its_colour():
    short, long = (picture(size=(100, height), ground=(0, 0, 0)) for height in (50, 80))
    assert differing(short, long) == differing(long, short) == [(0, 50, 100, 80)]


@given(st.lists(st.tuples(st.integers(0, SIZE[0] - 1), st.integers(0, SIZE[1] - 1)), max_size=40))
def test_a_few_regions_that_do_not_overlap_hold_every_change(points):
    regions = differing(picture(), picture(*[(x, y, x + 1, y + 1) for x, y in points]))
    assert len(regions) <= min(12, len(points))
    for x, y in points:
        assert any(each.left <= x < each.right and each.top <= y < each.bottom for each in regions)
    for one, other in combinations(regions, 2):
        assert max(one.left, other.left) >= min(one.right, other.right) or max(one.top, other.top) >= min(
            one.bottom, other.bottom
        )


def test_nothing_but_the_outline_is_drawn_on_the_captured_pixels_and_it_surrounds_the_change(tmp_path):
    box = (100, 50, 140, 70)
    originals = picture(), picture(box)
    report(pictured(tmp_path, *originals))
    for shown, original in zip(panes(tmp_path, SIZE, SIZE), originals, strict=True):
        assert {colour for _, colour in shown.getcolors()} - {BLUE, (255, 255, 255)} == {OUTLINE}
        assert shown.crop(box) == original.crop(box)
        assert ImageChops.difference(shown, original).getbbox() == (94, 44, 146, 76)


def test_identical_stills_are_untouched_and_said_to_be_identical(tmp_path):
    same = picture((5, 5, 50, 50))
    report(pictured(tmp_path, same, same))
    assert [pane.tobytes() for pane in panes(tmp_path, SIZE, SIZE)] == [same.tobytes()] * 2
    assert "byte-identical on both sides" in (tmp_path / "report.md").read_text()


@pytest.mark.parametrize("sizes", [((1, 1), (1, 1)), ((33, 17), (701, 9)), ((391, 3001), (391, 845))])
def test_stills_of_any_size_are_shown_whole(tmp_path, sizes):
    report(pictured(tmp_path, *(picture(size=size, ground=BLUE) for size in sizes)))
    for pane in panes(tmp_path, *sizes):
        assert {colour for _, colour in pane.getcolors()} <= {BLUE, OUTLINE}


def test_many_long_checks_stay_off_the_pictures_and_out_of_the_other_column(tmp_path):
    def drawn(folder, checks):
        head = with_still(folder, cell("head", 3, checks=()), picture())
        report(write(folder, proof(with_still(folder, cell("base", 3, checks=checks), picture()), head)))
        assert [pane.getcolors() for pane in panes(folder, SIZE, SIZE, check_lines=3)] == [[(64000, (255,) * 3)]] * 2
        with Image.open(folder / COMPARISON) as image:
            return image.crop((Sheet([SIZE]).left(1), 0, *image.size)).tobytes()

    short = tuple(check(f"c{number}", 1) for number in range(3))
    long = tuple(check(f"{number} état\n状態 " * 50, "x" * 5000) for number in range(30))
    assert drawn(tmp_path / "long", long) == drawn(tmp_path / "short", short)


def test_letters_that_the_font_lacks_are_spelt_out_rather_than_drawn_as_boxes():
    assert lettered("état\n状態 \x1b\ud800") == r"etat \u72b6\u614b \x1b\ud800"


def test_the_report_says_what_was_masked(tmp_path):
    report(pictured(tmp_path, masked=("#clock",)))
    assert "masked: `#clock`" in (tmp_path / "report.md").read_text()
    assert "masked: <code>#clock</code>" in (tmp_path / "report.html").read_text()
