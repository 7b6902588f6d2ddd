"""The manual as a whole."""

import re

import pytest

from tests.support.cli import ROOT
from tests.support.reference import PAGES, commands, reason_codes

DOCS = sorted((ROOT / "docs").glob("*.md"))
README = ROOT / "README.md"
every_page = pytest.mark.parametrize("page", [README, ROOT / "CHANGELOG.md", *DOCS], ids=lambda page: page.name)


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text())


@pytest.mark.parametrize("page", PAGES)
def test_reference_matches_the_code(page):
    assert (ROOT / "docs" / page).read_text() == PAGES[page](), "run `python -m tests.support.reference`"


def test_verdicts_page_has_each_reason_code_in_the_judges_order():
    assert re.findall(r"(?m)^\| `([a-z]+-[a-z-]+|flaky)` \|", (ROOT / "docs/verdicts.md").read_text()) == reason_codes()


def test_readme_lists_every_page():
    assert [page.name for page in DOCS if f"(docs/{page.name})" not in README.read_text()] == []


@every_page
def test_links_lead_to_files_and_headings_that_exist(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose(target))
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
                path,
                anchor,
            )


@every_page
def test_commands_in_the_text_use_flags_that_exist(page):
    flags = {
        name: {"--help", *(flag for each in command.params for flag in each.opts)} for name, command, _ in commands()
    }
    for name, rest in re.findall(r"(?m)(?:^|`)proofkit ([a-z-]+)([^`\n]*)", page.read_text()):
        assert set(re.findall(r"(?<= )--[a-z-]+", rest.partition(" -- ")[0])) <= flags.get(name, set()), name + rest


@pytest.mark.parametrize("page", DOCS, ids=lambda page: page.name)
def test_page_with_examples_has_a_test_that_reads_them(page):
    languages = set(re.findall(r"(?m)^```(\w+)$", page.read_text())) - {"text"}
    readers = [text for test in (ROOT / "tests").rglob("test_*.py") if f'"{page.name}"' in (text := test.read_text())]
    assert {language for language in languages if not any(f'"{language}"' in text for text in readers)} == set()
