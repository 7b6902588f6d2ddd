"""Names for files, peers and requests that are the same in every cell, and whether each is the cell's own."""

import fnmatch
import glob
import ipaddress
import os
import re
import stat
from collections.abc import Callable, Sequence

from proofkit._cache import cache_dir
from proofkit._faults.records import CodeRoots

RANDOM = "{random}"
_VARYING = re.compile(
    r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d([T:._-]?\d)*"
    r"|(?<![a-z])(tmp[a-z0-9_]{8}|te?mp[-_.][a-z0-9_]{6,10})(?![a-z0-9])"
    r"|(?<![a-z0-9])((?=[a-z]*\d)[a-z0-9]{8,}|\d{3,})(?![a-z0-9])"
)
# Beside a random name: a number that is small only by chance, and the folders that a hash is spread over.
_ALSO_RANDOM = re.compile(
    r"(?<=\{random\}[-_])\d\d?(?![A-Za-z0-9])|(?<=/)[0-9a-f]{1,2}(?=(/[0-9a-f]{1,2})+/\{random\})(/[0-9a-f]{1,2})+"
)
_SIX_RANDOM = re.compile(r"(?<!\$)(?![a-z]{6})[A-Za-z0-9]{6}$")
_ID = re.compile(r"\d+|(?=.*\d).{16,}")
_PROGRAMS_FOLDER = re.compile(r"_(?:servers|commands)/[^/]+/(home|tmp)/(.*)")
_OF_TOOLS = re.compile(r"/(node_modules|site-packages|__pycache__|\.\w+_cache)/|\.(pyc[.\d]*|map)$|/\.coverage[^/]*$")
_SOURCE = re.compile(r"\.(pyi?|[cm]?[jt]sx?)$")
_BUILT = re.compile(r"/\.git/|\.(so[\d.]*|node|wasm)$|/pyvenv\.cfg$")
_DEVICES = ("/dev/", "/proc/", "/sys/")
FIRST_PASSING_PORT = 32768  # the kernel hands out those from here on, so they differ from run to run


class Names:
    def __init__(
        self, roots: CodeRoots, ours: str, included: Sequence[str], without_secrets: Callable[[str], str]
    ) -> None:
        """`ours` is proofkit's own folder in scratch."""
        self._checkout, self._scratch = f"{roots.checkout}/", f"{roots.scratch}/"
        self._ours = (f"{ours}/", f"{cache_dir()}/python/")
        self._included = tuple(included)
        folders = (f"{os.path.realpath(each)}/" for each in included if each.startswith("/"))
        self._roots = (self._checkout, self._scratch, *folders)
        self._without_secrets = without_secrets
        self.ports: dict[int, str] = {}  # of the cell's servers, links and stand-ins
        self._temporary: set[str] = set()  # files that were made under a fresh name

    def is_ignored(self, path: str, *, is_read: bool = False) -> bool:
        """Whether it is no file, or is code or a cache of code, or is proofkit's own.

        Source code in scratch or in a temporary file is the app's data, as a formatter's is.
        """
        # The cell itself may lie anywhere, as in /dev/shm or in a folder that is named like a cache.
        root = next((root for root in self._roots if f"{path}/".startswith(root)), "/")
        is_no_file = not path.startswith("/") or (root == "/" and path.startswith((*_DEVICES, "/run/")))
        is_source = root in ("/", self._checkout) and path not in self._temporary
        is_code = is_source and (_SOURCE.search(path) or (is_read and path.endswith("/package.json")))
        is_built = (is_read or is_source) and _BUILT.search(path, len(root) - 1)
        is_of_tools = _OF_TOOLS.search(path, len(root) - 1)
        return is_no_file or path.startswith(self._ours) or bool(is_code or is_built or is_of_tools)

    def is_ours(self, path: str) -> bool:
        """As against the app's. The hooks open such files all the time."""
        return path.startswith(self._ours) and "/../" not in path

    def is_own(self, path: str) -> bool:
        return f"{path}/".startswith(self._roots)

    def is_precious(self, path: str) -> bool:
        """Whether a file that is not the cell's own would be a loss to the user. Source code would."""
        return path.startswith("/") and not (path.startswith((*self._ours, *_DEVICES)) or "/__pycache__/" in path)

    def note_exclusive(self, path: str) -> None:
        """A file that may not exist yet has a fresh name, unless that has no room for mkstemp's six characters."""
        if re.search(r"\w{6}", os.path.basename(path)) and not path.endswith(("-journal", "-wal", ".lock")):
            self._temporary.add(path)

    def temporary_entries(self) -> list[str]:
        """What the commands' temporary folders hold."""
        return glob.glob(f"{glob.escape(self._scratch)}_commands/*/tmp/*")

    def of_file(self, path: str) -> str:
        parts, entry = self.in_cell(path).split("/"), path
        for index in reversed(range(len(parts))):
            if entry in self._temporary or _is_temporary_folder(entry, parts[index]):
                parts[index] = RANDOM
            entry = os.path.dirname(entry)
        return self.steady(re.sub(r"(?<=^\$TMPDIR/)[^/]+(?=/)", RANDOM, "/".join(parts)))

    def in_cell(self, path: str) -> str:
        """A file's path from the checkout or scratch, or from its program's home or temporary folder."""
        name = f"{path}/".removeprefix(self._checkout).removeprefix(self._scratch).removesuffix("/") or "."
        if private := _PROGRAMS_FOLDER.fullmatch(name):
            return f"{'~' if private[1] == 'home' else '$TMPDIR'}/{private[2]}"
        return name

    def of_peer(self, host: str, port: int) -> str | None:
        """None for one outside this machine that the user has not included."""
        if is_local(host):
            return self.ports.get(port) or f"localhost:{port if port < FIRST_PASSING_PORT else RANDOM}"
        host = host.removeprefix("::ffff:") if "." in host else host
        return f"{host}:{port}" if {host, f"{host}:{port}"} & set(self._included) else None

    def of_request(self, method: str, target: str) -> str:
        """A query often holds a token, so it goes. So does the whole of any part of the path that may be one."""
        path = re.sub(r"(?<=://)[^/]*@", "", self._without_secrets(target).partition("?")[0])
        parts = (RANDOM if _VARYING.search(part) or _ID.fullmatch(part) else part for part in path.split("/"))
        return f"{method} {'/'.join(parts)[:200]}"

    def steady(self, name: str) -> str:
        """With a placeholder for each part that looks like an id, a time or a random name.

        Secrets go first, since nothing would recognise what the placeholders leave of one.
        """
        return _ALSO_RANDOM.sub(RANDOM, _VARYING.sub(RANDOM, self._without_secrets(name)))


def matches(name: str, pattern: str) -> bool:
    """Only a star is special, since brackets and question marks are common in paths."""
    return fnmatch.fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))


def _is_temporary_folder(path: str, name: str) -> bool:
    """As mkdtemp makes one: private, and with six random characters at the end of its name."""
    try:
        return bool(_SIX_RANDOM.search(name)) and os.lstat(path).st_mode == stat.S_IFDIR | 0o700
    except OSError:
        return False


def is_local(host: str) -> bool:
    address = ipaddress.ip_address(host.removeprefix("::ffff:") if "." in host else host)
    return address.is_loopback or address.is_unspecified
