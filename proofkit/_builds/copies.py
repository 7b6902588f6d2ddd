"""The untracked files that `copy` names, such as .env, and the secrets in them."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from proofkit._errors import UsageError
from proofkit._evidence.codec import file_digest
from proofkit._secrets.files import file_secrets
from proofkit._secrets.secret import Secret


def files(root: Path, copy: Sequence[str]) -> list[str]:
    """Every file that `copy` names, itself or by its folder, from `root`."""
    found = set()
    for name in copy:
        if (root / name).is_dir():
            inside = (Path(parent, file) for parent, _, each in os.walk(root / name) for file in each)
            found |= {str(file.relative_to(root)) for file in inside if file.is_file()}
        elif (root / name).is_file():
            found.add(name)
        else:
            raise UsageError(f"copy names {name}, but {root} has no such file or folder. Create it, or take it out.")
    return sorted(found)


def identity(root: Path, copy: Sequence[str]) -> list[tuple[str, str, bool]]:
    return [(file, file_digest(root / file), os.access(root / file, os.X_OK)) for file in files(root, copy)]


def copy_into(checkout: Path, root: Path, copy: Sequence[str]) -> None:
    for file in files(root, copy):
        place = checkout / file
        if not place.resolve().is_relative_to(checkout):
            raise UsageError(f"copy names {file}, but a committed link leads from there out of the checkout.")
        if not place.exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / file, place.resolve())
        elif not place.is_file() or file_digest(place) != file_digest(root / file):
            raise UsageError(
                f"copy would replace {file}, which is committed with other content, so that side would not be its "
                "commit any more. Name only untracked files in copy."
            )


def copied_secrets(root: Path, copy: Sequence[str]) -> list[Secret]:
    return file_secrets(root / file for file in files(root, copy))
