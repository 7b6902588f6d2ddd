"""What a build depends on besides its files and commands: environment variables, and the tools on PATH.

If the two sides were built under different conditions, that difference could pass for the change.
"""

import contextlib
import hashlib
import json
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from attrs import frozen

from proofkit._builds import cache, copies
from proofkit._builds.git import neutral_environment
from proofkit._builds.mentions import mentioned
from proofkit._builds.source import Revision, Source
from proofkit._errors import UsageError
from proofkit._evidence.stored import write_atomically
from proofkit._processes.supervised import Supervised
from proofkit._secrets import is_credential_name

Commands = Sequence[Sequence[str]]

# They describe a terminal or a login, and change with every new one.
_OF_THE_SESSION = re.compile(
    r"_|(OLD)?PWD|SHLVL|PS\d|COLUMNS|LINES|(COLOR)?TERM|LS_COLORS|WINDOWID|(WAYLAND_)?DISPLAY|XAUTHORITY|STY|GPG_TTY"
    r"|(TERM|ITERM|SSH|TMUX|KITTY|WEZTERM|ALACRITTY|KONSOLE|WT|VSCODE|GNOME|DBUS|XDG_SESSION|XPC|DIRENV|PROOFKIT)(_.*)?"
    r"|SECURITYSESSIONID|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|FNM_MULTISHELL_PATH|PYTEST_(CURRENT_TEST|XDIST_.*)"
)
# They describe one job of a CI service. A build reads one only if the project asks for it by name.
_OF_THE_JOB = re.compile(
    r"(GITHUB|ACTIONS|RUNNER|INPUT|CI|GITLAB|BUILDKITE|CIRCLE|BITBUCKET|JENKINS|BUILD|JOB|SYSTEM|AGENT)_.*|HOSTNAME"
)
# Installers and compilers read them, whether or not the project names them.
_OF_THE_TOOLS = re.compile(
    r"(?i:npm_config_.*)|(NODE|YARN|PNPM|PIP|UV|POETRY|VITE|NEXT|REACT_APP|CARGO|CGO)_.*|PYTHON.*|GO[A-Z]+"
    r"|CC|CXX|(C|CXX|CPP|LD|RUST)FLAGS|PATH"
)
# Between machines they differ as a matter of course.
_OF_THE_MACHINE = re.compile(r"PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TE?MP|.*_(HOME|DIR|ROOT|CACHE)")

# They would find an environment elsewhere by the checkout's path, which a private copy does not have.
_IN_THE_CHECKOUT = {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "PIPENV_VENV_IN_PROJECT": "1"}

_RUNTIMES = ("node", "python", "python3", "ruby")
_CALLED_BY_SCRIPTS = (*_RUNTIMES, "npm", "pnpm", "yarn", "uv", "poetry", "cargo")
_TOOLS = (*_CALLED_BY_SCRIPTS, "npx", "bun", "deno", "go", "java", "make", "cc")
_RUN_ON_NODE = {"npm", "npx", "pnpm", "yarn"}
_VERSION_MANAGER = re.compile(r"/shims/|/corepack/|/(volta-shim|mise|rustup|proto-shim|snap)$")
_FORWARDS = re.compile(rb'\bexec\b.*"\$@"')
_ASKING = 60  # seconds for a tool to say its version


@frozen
class Conditions:
    variables: dict[str, str]  # a digest of each value
    named: list[str]  # the variables that the project's files or commands name
    tools: dict[str, str]

    @classmethod
    def now(cls, source: Source, commands: Commands, copy: Sequence[str], checkout: Path) -> "Conditions":
        if not commands:
            return cls({}, [], {})
        variables, named = variables_now(), named_by(source, commands, copy)
        return cls(variables, sorted(named & set(variables)), _tools(_programs(commands, named), checkout))

    def has_same_tools(self, checkout: Path) -> bool:
        return self.tools == _tools(self.tools, checkout)


def environment(checkout: Path) -> dict[str, str]:
    """The user's own, since installers need their settings, less what would lead back to the user's working tree."""
    elsewhere = ("PYTHONPATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")
    kept = {name: value for name, value in neutral_environment().items() if name not in elsewhere}
    return _IN_THE_CHECKOUT | kept | {"PWD": str(checkout)}


def variables_now() -> dict[str, str]:
    given = {name: value for name, value in environment(Path()).items() if not _OF_THE_SESSION.fullmatch(name)}
    # fnm, for one, gives each shell a new link to the same folder.
    given["PATH"] = os.pathsep.join(dict.fromkeys(filter(os.path.isdir, map(os.path.realpath, os.get_exec_path()))))
    return {name: cache.name(value) for name, value in given.items()}


def differing(one: dict[str, str], other: dict[str, str]) -> set[str]:
    return {name for name, _ in one.items() ^ other.items()}


def may_be_read(name: str, named: Collection[str]) -> bool:
    return name in named or not _OF_THE_JOB.fullmatch(name)


def is_known_to_be_read(name: str, named: Collection[str]) -> bool:
    return name in named or _OF_THE_TOOLS.fullmatch(name) is not None


def named_by(source: Source, commands: Commands, copy: Sequence[str]) -> set[str]:
    """The variables and the tools that a side's files, its `copy` files or the commands name."""
    words = {*variables_now(), *_CALLED_BY_SCRIPTS}
    given = [word for command in commands for word in command]
    given += (text for _, text in copies.settings(source.root, copy))
    return mentioned(source, words) | words.intersection(re.findall(r"(?<![\w{])\w+|(?<=\$\{)\w+", "\n".join(given)))


def inputs(base: Source, head: Source, commands: Commands, copy: Sequence[str]) -> dict[str, str]:
    """What must also match between the parts of a run, by a name for it. It is fit to publish."""
    built = [side for side in (base, head) if isinstance(side.origin, Revision)]
    found = {}
    if copy:
        found["the copy files"] = _digest(copies.unguessable(copies.home(base, head), copy), head)
    if commands and built:
        named = {word for side in built for word in named_by(side, commands, copy)}
        given = environment(Path())
        names = sorted(name for name in variables_now() if _must_match_between_machines(name, named))
        values = [given[name] for name in names]
        found["the build's variables"] = f"{', '.join(names)} ({_digest(values, head)})" if names else "none"
        found["Python"] = platform.python_version()
        found |= {name: _version_anywhere(name) for name in _programs(commands, named) if _may_be_asked(name)}
    return found


def _must_match_between_machines(name: str, named: Collection[str]) -> bool:
    differs_anyway = _OF_THE_JOB.fullmatch(name) or _OF_THE_MACHINE.fullmatch(name) or is_credential_name(name)
    return is_known_to_be_read(name, named) and not differs_anyway and name in os.environ


def _digest(values: object, head: Source) -> str:
    """Slow and salted, in case it covers a secret that nothing recognised."""
    return hashlib.scrypt(json.dumps(values).encode(), salt=head.commit.tree.encode(), n=2**13, r=8, p=1, dklen=4).hex()


def _programs(commands: Commands, named: Collection[str]) -> list[str]:
    scripts = (re.split(r"&&|\|\||[;|\n]", word) for command in commands for word in command[1:] if "-c" in command)
    first = {command[0] for command in commands} | {
        word for parts in scripts for part in parts for word in part.split()[:1]
    }
    words = {word for command in commands for each in command for word in each.split()}
    programs = first | {tool for tool in _TOOLS if tool in words or (tool in named and tool in _CALLED_BY_SCRIPTS)}
    programs |= {"node"} if programs & _RUN_ON_NODE else set()
    return sorted(name for name in programs if "/" not in name and shutil.which(name))


def _tools(names: Iterable[str], checkout: Path) -> dict[str, str]:
    """A shim is asked in the checkout, whose files may choose the version."""
    return {name: _version(name, checkout) if _is_shim(name) else _file(name) for name in names}


def _file(name: str) -> str:
    if not (program := shutil.which(name)):
        return ""
    status = os.stat(program)
    return f"{os.path.realpath(program)} {status.st_size} {status.st_mtime_ns}"


def _is_shim(name: str) -> bool:
    """Whether the program only starts another, which a version manager chooses."""
    if not (program := shutil.which(name)):
        return False
    if _VERSION_MANAGER.search(program) or _VERSION_MANAGER.search(os.path.realpath(program)):
        return True
    with contextlib.suppress(OSError), open(program, "rb") as file:
        start = file.read(4096)
        return start.startswith(b"#!") and (name in _RUNTIMES or _FORWARDS.search(start) is not None)
    return False


def _may_be_asked(name: str) -> bool:
    """Any other program might take --version for an order to do its work."""
    return name in _TOOLS or _is_shim(name)


def _version_anywhere(name: str) -> str:
    folder = cache.keep("snapshots", "tools")
    if _is_shim(name):
        return _version(name, folder).partition("\n")[0]
    if not (note := folder / cache.name(_file(name))).exists():
        write_atomically(note, _version(name, folder).partition("\n")[0].encode())
    return note.read_text()


def _version(name: str, folder: Path) -> str:
    env = environment(folder) | {"COREPACK_ENABLE_NETWORK": "0", "RUSTUP_AUTO_INSTALL": "0"}
    with tempfile.TemporaryDirectory(dir=cache.keep("snapshots", "tools")) as logs:
        output = Path(logs, "output")
        argv = [name, "version" if name == "go" else "--version"]
        with contextlib.suppress(UsageError), Supervised.start(argv, env=env, cwd=folder, stdout=output) as tool:
            if tool.wait(_ASKING) and tool.returncode == 0:
                return output.read_text(errors="replace").strip()
    return "no version"
