"""Reading a report as a reviewer sees it: Markdown through GitHub's own parser, then HTML as a tree."""

from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import cmarkgfm
from cmarkgfm.cmark import Options

_EMPTY = {"br", "img", "input", "link", "meta", "hr"}


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.tree.start(tag, dict(attrs))
        if tag == "br":
            self.tree.data("\n")
        if tag in _EMPTY:
            self.tree.end(tag)

    def handle_endtag(self, tag):
        if tag not in _EMPTY:
            self.tree.end(tag)

    def handle_data(self, data):
        self.tree.data(data)


def parsed(html):
    parser = _Parser()
    parser.feed(f"<root>{html}</root>")
    parser.close()
    return parser.tree.close()


def on_github(markdown):
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    return parsed(cmarkgfm.github_flavored_markdown_to_html(markdown, options))


def text(element):
    return "".join(element.itertext()).strip()


def rows(element):
    return [[text(entry) for entry in row] for row in element.iterfind(".//tbody/tr")]


def matrix(markdown):
    """Base's and head's entries, by what was injected."""
    return {name: sides for name, *sides in rows(on_github(markdown).find("table"))}


def folded(markdown, title):
    (found,) = [fold for fold in on_github(markdown).iter("details") if title in text(fold.find("summary"))]
    return found


def read(markdown):
    """All its words, with one space between them."""
    return " ".join(text(on_github(markdown)).split())
