"""The app, installed from the user's working tree into the Python environment that the command uses.

After `pip install -e .` both sides would import that one copy, and each of head's failures would look like base's.
"""

import contextlib
import functools
import json
import shutil
import site
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit


def source_folders(command: Sequence[str], root: Path) -> list[str]:
    """The folders, from the repository's top, in which Python must look first."""
    if "/" in command[0] and not Path(command[0]).is_absolute():
        return []  # a program of the checkout, which has its own environment
    programs = filter(None, map(shutil.which, (command[0], "python", "python3")))
    prefixes = {Path(sys.prefix), *(Path(program).parent.parent for program in programs)}
    sites = {Path(site.getusersitepackages()), *(each for top in prefixes for each in top.glob("lib/*/site-packages"))}
    found = {folder.resolve() for each in sites for folder in _installed_from(each)}
    ours = (folder for folder in found if folder.is_relative_to(root) and "site-packages" not in folder.parts)
    return sorted(str(folder.relative_to(root)) for folder in ours)


@functools.cache
def _installed_from(packages: Path) -> list[Path]:
    linked = [Path(line) for file in packages.glob("*.pth") for line in _lines(file) if line.startswith("/")]
    found = list(linked)
    for distribution in metadata.distributions(path=[str(packages)]):
        with contextlib.suppress(ValueError, LookupError, TypeError):
            url = urlsplit(json.loads(distribution.read_text("direct_url.json") or "")["url"])
            project = Path(unquote(url.path))
            if url.scheme == "file" and project.is_dir() and not any(each.is_relative_to(project) for each in linked):
                found.append(project / "src" if (project / "src").is_dir() else project)
    return found


def _lines(file: Path) -> list[str]:
    with contextlib.suppress(OSError):
        return file.read_text(errors="replace").splitlines()
    return []
