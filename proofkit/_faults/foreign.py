"""Which of the files that a launch loaded are the repository's source from outside its own side."""

import importlib.metadata
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from proofkit._faults.python.modules import is_environment
from proofkit._faults.records import CodeRoots

_HOOKS = Path(__file__).resolve().with_name("hooks")
_DEPENDENCIES = {"node_modules", "site-packages", "dist-packages"}


def foreign_files(reports: list[dict[str, Any]], around: CodeRoots) -> tuple[str, ...]:
    loaded = (_as_source(report, around) for report in reports if report["kind"] == "loaded")
    installed = _installed_from_repository([report for report in reports if report["kind"] == "installed"], around)
    return tuple(sorted({*filter(None, loaded), *installed}))


def _as_source(report: dict[str, Any], around: CodeRoots) -> str | None:
    file = Path(report["file"])
    if file in around.scenario_files or file.is_relative_to(around.scratch) or file.is_relative_to(_HOOKS):
        return None
    if "instead_of" in report and Path(report["instead_of"]).is_relative_to(around.checkout):
        return str(Path(report["instead_of"]).relative_to(around.checkout))
    if not (root := _foreign_root(file, around)) or not file.exists():
        return None
    path = file.relative_to(root)
    if _DEPENDENCIES & set(path.parts) or any(is_environment(root / folder) for folder in path.parents[:-1]):
        return None
    return str(path)


def _foreign_root(path: Path, around: CodeRoots) -> Path | None:
    """One checkout may lie inside another, so the innermost decides."""
    roots = [root for root in (around.checkout, *around.repositories) if path.is_relative_to(root)]
    innermost = max(roots, key=lambda root: len(root.parts), default=None)
    return None if innermost == around.checkout else innermost


def _installed_from_repository(reports: list[dict[str, Any]], around: CodeRoots) -> Iterator[str]:
    """`pip install .` into a shared environment leaves a copy that both sides would run."""
    for folder in {report["folder"] for report in reports}:
        if not Path(folder).is_relative_to(around.scratch):
            copies = set(_files_copied_from_repository(Path(folder), around))
            yield from (report["file"] for report in reports if report["folder"] == folder and report["file"] in copies)


def _files_copied_from_repository(folder: Path, around: CodeRoots) -> Iterable[str]:
    for record in folder.glob("*.dist-info/direct_url.json"):
        try:
            origin = json.loads(record.read_bytes())
            source = Path(unquote(urlsplit(origin["url"]).path)).resolve()
        except (OSError, ValueError, KeyError):
            continue
        if "dir_info" in origin and not origin["dir_info"].get("editable") and _foreign_root(source, around):
            yield from map(str, importlib.metadata.PathDistribution(record.parent).files or ())
