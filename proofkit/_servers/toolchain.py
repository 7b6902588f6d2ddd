"""What a program with an empty home still needs of the user's, to run on the interpreter that it was built with."""

import contextlib
import os
import re
import shutil
from pathlib import Path

_PASSED_ON = re.compile(
    r"LANG|LANGUAGE|LC_\w+|(DY)?LD_LIBRARY_PATH|(ASDF|MISE)_(\w+_)?(VERSION|DIR|FILE|FILENAME)|MISE_ENV"
    r"|(PYENV|RBENV|NODENV)_VERSION|VOLTA_(HOME|FEATURE_PNPM)|RUSTUP_(HOME|TOOLCHAIN)|COREPACK_HOME"
)
# Where version managers look unless they are told: a base's variable, its default, and the path below it.
_USUAL_PLACES = {
    "ASDF_DATA_DIR": ("HOME", "~", ".asdf"),
    "ASDF_CONFIG_FILE": ("HOME", "~", ".asdfrc"),
    "COREPACK_HOME": ("XDG_CACHE_HOME", "~/.cache", "node/corepack"),
    "MISE_CONFIG_DIR": ("XDG_CONFIG_HOME", "~/.config", "mise"),
    "MISE_DATA_DIR": ("XDG_DATA_HOME", "~/.local/share", "mise"),
    "MISE_STATE_DIR": ("XDG_STATE_HOME", "~/.local/state", "mise"),
    "RUSTUP_HOME": ("HOME", "~", ".rustup"),
    "VOLTA_HOME": ("HOME", "~", ".volta"),
}


def variables(checkout: Path) -> dict[str, str]:
    found = {name: place for name, usual in _USUAL_PLACES.items() if os.path.exists(place := _place(*usual))}
    found |= {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
    if "MISE_DATA_DIR" in found:  # mise trusts a project by its path, and the checkout is not where the user has it
        found["MISE_TRUSTED_CONFIG_PATHS"] = str(checkout)
    return found


def copy_default_versions(home: Path) -> None:
    """asdf reads the user's default versions from the home itself, and has no variable that names another place."""
    with contextlib.suppress(FileNotFoundError, PermissionError):
        shutil.copyfile(os.path.expanduser("~/.tool-versions"), home / ".tool-versions")


def _place(base: str, default: str, below: str) -> str:
    return os.path.join(os.environ.get(base) or os.path.expanduser(default), below)
