"""--into: a marked section of someone's own file."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._errors import UsageError
from proofkit._report.section import END, START, replace_section


@pytest.fixture
def readme(tmp_path):
    return tmp_path / "README.md"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_only_the_section_changes_and_it_takes_the_files_line_endings(readme, mark, encoding, newline):
    def holding(section):
        text = f"{mark}Café  \n{START}{section}{END}\nno newline at the end"
        return text.replace("\n", newline).encode(encoding, "ignore")

    readme.write_bytes(holding("\nold\n"))
    replace_section(readme, "one\ntwo\n")
    assert readme.read_bytes() == holding("\n\none\ntwo\n\n")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
def test_a_file_in_a_wide_encoding_is_refused_and_left_as_it_is(readme, encoding):
    readme.write_text(f"{START}old{END}", encoding)
    with pytest.raises(UsageError, match="Save it as UTF-8"):
        replace_section(readme, "new")
    assert readme.read_text(encoding) == f"{START}old{END}"


BYTES = st.lists(st.integers(1, 255), max_size=40).map(bytes)


@given(BYTES, BYTES, st.text(max_size=20))
def test_every_byte_outside_the_markers_is_kept(tmp_path, before, after, report):
    file = tmp_path / "body.md"
    head, tail = b"# " + before + b"\n" + START.encode(), END.encode() + b"\n" + after
    file.write_bytes(head + b"old" + tail)
    replace_section(file, report)
    assert file.read_bytes().startswith(head)
    assert file.read_bytes().endswith(tail)


@pytest.mark.parametrize(("old", "kept"), [(None, ""), ("", ""), ("Intro", "Intro\n\n"), ("Intro\n", "Intro\n\n")])
def test_a_file_without_markers_gets_them_at_its_end_once(readme, old, kept):
    if old is not None:
        readme.write_text(old)
    replace_section(readme, "first")
    replace_section(readme, "second")
    assert readme.read_text() == f"{kept}{START}\n\nsecond\n\n{END}\n"


@pytest.mark.parametrize(
    ("markers", "line"),
    [
        ([START], 1),
        ([END], 1),
        ([END, START], 1),
        ([START, START, END], 1),
        ([START, END, END], 3),
        ([START, END] * 2, 3),
    ],
)
def test_unbalanced_markers_are_refused_and_nothing_changes(readme, markers, line):
    readme.write_text("\n".join(markers))
    with pytest.raises(UsageError, match=f"unbalanced markers: line {line} "):
        replace_section(readme, "report")
    assert readme.read_text() == "\n".join(markers)


def test_markers_shown_as_code_are_examples(readme):
    examples = f"Write `{START}`, like so:\n\n```html\n{START}\n{END}\n```\n\n"
    readme.write_text(f"{examples}<!--proofkit:start-->old<!--  proofkit:end -->")
    replace_section(readme, "new")
    assert readme.read_text() == f"{examples}<!--proofkit:start-->\n\nnew\n\n<!--  proofkit:end -->"


def test_a_report_that_quotes_a_marker_does_not_end_its_section(readme):
    replace_section(readme, f"```\n{END}\n{START}\n```\nthe app said so")
    replace_section(readme, "next")
    assert readme.read_text() == f"{START}\n\nnext\n\n{END}\n"


def test_a_link_stays_a_link_and_its_file_keeps_its_permissions(readme, tmp_path):
    real = tmp_path / "real.md"
    real.touch(0o640)
    readme.symlink_to(real)
    replace_section(readme, "report")
    assert readme.is_symlink()
    assert "report" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir(tmp_path)) == ["README.md", "real.md"]


@pytest.mark.parametrize("name", [".", "absent/README.md", "pipe"])
def test_what_is_not_a_file_is_refused(tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UsageError, match="--into needs a file"):
        replace_section(tmp_path / name, "report")
