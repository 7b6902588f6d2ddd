"""The examples in the docs, for the tests that run them."""

import re

from tests.support.cli import ROOT
from tests.support.repos import make_repo


def examples(page, language):
    """The fenced blocks of one language in docs/`page`, in order."""
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", (ROOT / "docs" / page).read_text())


def price_app(folder, scenario):
    """The app of "Getting started" and its fix, as a repository with `scenario` as its proof.py."""
    app, fix, test, _ = examples("getting-started.md", "python")
    fixed = app.replace("def price():\n    return read_price()\n", fix)
    repo = make_repo(folder / "app", {"app.py": app, "test_app.py": test}, {"app.py": fixed})
    (repo / "proof.py").write_text(scenario)
    return repo
