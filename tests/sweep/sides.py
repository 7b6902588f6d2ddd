"""Two builds, written by hand."""

from proofkit._sweep.change import Change
from tests.support.repos import write_files

LIBRARY = ".venv/lib/python3.11/site-packages"


def change_of(folder, base, head):
    """Head has base's files, but for those that it replaces, or removes with None."""
    write_files(folder / "base", base)
    write_files(folder / "head", base)
    write_files(folder / "head", head)
    return Change({"base": folder / "base", "head": folder / "head"})
