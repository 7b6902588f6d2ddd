"""Untracked files, such as .env: those that `copy` names, the secrets in them, and whether both sides have them."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from proofkit._builds.copy_list import CopyList
from proofkit._builds.mentions import mentioned
from proofkit._builds.source import Source, Supplied
from proofkit._builds.tool_caches import is_tool_cache
from proofkit._errors import UsageError
from proofkit._evidence.codec import file_digest
from proofkit._secrets import Secret, secrets_in_files, settings_text
from proofkit._words import listed

_LARGEST_SETTINGS = 2**20
_HARD_TO_GUESS = 20  # characters
_ALWAYS_READ = re.compile(r"\.env(\..+)?")  # by libraries, so no file of the app need name it
_SETTINGS = re.compile(r"\..+|.+\.(ini|cfg|conf|toml|ya?ml|env)|.*local.*")
_ONLY_WRITTEN = re.compile(r".*\.(log|pid|swp|orig)|\.coverage.*|(coverage|junit)\.xml")


def identity(root: Path, copy: Sequence[str]) -> list[tuple[str, str, bool]]:
    named = CopyList(root, copy)
    links = [(link, f"a link to {target}", False) for link, target in named.links.items()]
    return [(file, file_digest(root / file), os.access(root / file, os.X_OK)) for file in named.files] + links


def copy_into(checkout: Path, root: Path, copy: Sequence[str]) -> None:
    named = CopyList(root, copy)
    for path in (*named.files, *named.links):
        place, target = checkout / path, named.links.get(path)
        if not place.resolve().is_relative_to(checkout):
            raise UsageError(f"copy names {path}, but a committed link leads from there out of the checkout.")
        if target is not None and not os.path.lexists(place):
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(os.path.relpath(checkout / target, place.parent.resolve()))
        elif target is None and not place.exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / path, place.resolve())
        elif not (_is_same_file(place, root / path) if target is None else place.is_symlink()):
            raise UsageError(
                f"copy would replace {path}, which is committed with other content, so that side would not be its "
                "commit any more. Name only untracked files in copy."
            )


def _is_same_file(place: Path, file: Path) -> bool:
    return place.is_file() and file_digest(place) == file_digest(file)


def copied_secrets(root: Path, copy: Sequence[str]) -> list[Secret]:
    named = CopyList(root, copy)
    return secrets_in_files(filter(Path.is_file, (root / path for path in (*named.files, *named.links))))


def settings(root: Path, copy: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each small file that `copy` names, with its text."""
    for file in CopyList(root, copy).files:
        if (root / file).stat().st_size <= _LARGEST_SETTINGS:
            yield file, settings_text(root / file)


def unguessable(root: Path, copy: Sequence[str]) -> dict[str, str]:
    """The files' contents, less the secrets that are short enough to be found by trying values against a digest."""
    short = {secret.value for secret in copied_secrets(root, copy) if len(secret.value) < _HARD_TO_GUESS}
    contents = {file: digest for file, digest, _ in identity(root, copy)}
    for file, text in settings(root, copy):
        for value in sorted(short, key=lambda value: (-len(value), value)):
            text = text.replace(value, "")
        contents[file] = text
    return contents


def home(base: Source, head: Source) -> Path:
    """The folder whose `copy` files the sides must have."""
    return head.origin.folder if isinstance(base.origin, Supplied) and isinstance(head.origin, Supplied) else head.root


def require_in_supplied(base: Source, head: Source, copy: Sequence[str]) -> None:
    """Nothing is copied into a checkout that the user built, so it must have these files already."""
    root = home(base, head)
    for folder in (side.origin.folder for side in (base, head) if isinstance(side.origin, Supplied)):
        there = [name for name in copy if (folder / name).exists()]
        if unlike := sorted({file for file, *_ in {*identity(root, copy)} ^ {*identity(folder, there)}}):
            raise UsageError(
                f"copy names {listed(unlike)}, which {folder} lacks or has with other content than {root}. The sides "
                "would differ in more than the change, and proofkit writes nothing into a checkout of yours. "
                "Copy it there yourself."
            )


def require_same_untracked_files(base: Source, at_base: Path, head: Source, at_head: Path, *, has_build: bool) -> None:
    """A checkout that the user built may hold an ignored file that the app reads, and that the other side lacks."""
    for side, here, there in ((base, at_base, at_head), (head, at_head, at_base)):
        suspects = [file for file in _ignored(side) if _is_unlike(here / file, there / file, has_build)]
        names = {Path(file).name for file in suspects}
        read = mentioned(base, mentioned(head, names)) | set(filter(_ALWAYS_READ.fullmatch, names))
        if unlike := [file for file in suspects if Path(file).name in read]:
            raise UsageError(
                f"{here} holds {listed(unlike)}, which git ignores, and which the other side lacks or has with other "
                "content. That could pass for the change. Give both sides the same file (copy= in @proof, or --copy, "
                "does so for a side that proofkit builds), or remove it."
            )


def _ignored(side: Source) -> list[str]:
    """The files that lie among a supplied checkout's own, but are not. An ignored folder is taken for build output."""
    if not isinstance(origin := side.origin, Supplied):
        return []
    own = set(side.files())
    folders = {origin.folder / folder for folder in {os.path.dirname(file) for file in own} | {""}}
    found = (file for folder in folders if folder.is_dir() for file in folder.iterdir() if file not in origin.not_app)
    others = {str(file.relative_to(origin.folder)) for file in found if not _ONLY_WRITTEN.fullmatch(file.name)} - own
    return sorted(file for file in others if not is_tool_cache(file) and (origin.folder / file).is_file())


def _is_unlike(file: Path, counterpart: Path, has_build: bool) -> bool:
    if not counterpart.is_file():
        return True
    # What a build writes differs because the source does.
    is_setting = _SETTINGS.fullmatch(file.name) or not (has_build or file.suffix or os.access(file, os.X_OK))
    return bool(is_setting) and file_digest(file) != file_digest(counterpart)
