"""Names for files, peers and requests that are the same in every cell, and whether each is the cell's own."""

import ipaddress
import os
import re
from collections.abc import Sequence

from proofkit._cache import cache_dir
from proofkit._faults.records import CodeRoots

RANDOM = "{random}"
_VARYING = re.compile(
    r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d[\dT:._-]*\d?|(?<![a-z])tmp[a-z0-9_]{8}(?![a-z0-9])"
    r"|(?<![a-z0-9])((?=[a-z]*\d)[a-z0-9]{8,}|\d{3,})(?![a-z0-9])"
)
_PROGRAMS_FOLDER = re.compile(r"_(?:servers|commands)/[^/]+/(home|tmp)/(.*)")
_CODE = re.compile(
    r"/(node_modules|site-packages|__pycache__|\.git|\.\w+_cache)/|\.(py[ci]?|pyc\.\d+|[cm]?[jt]sx?|so[\d.]*|node|map|wasm)$"
    r"|/(package\.json|pyvenv\.cfg|\.coverage[^/]*)$"
)
_SYSTEM = ("/dev/", "/proc/", "/sys/", "/run/")
FIRST_PASSING_PORT = 32768  # the kernel hands out those from here on, so they differ from run to run


class Names:
    def __init__(self, roots: CodeRoots, ours: str, included: Sequence[str]) -> None:
        """`ours` is proofkit's own folder in scratch."""
        self._checkout, self._scratch, self._ours = f"{roots.checkout}/", f"{roots.scratch}/", f"{ours}/"
        self._hooks_cache = f"{cache_dir().resolve()}/python/"
        self._included = tuple(included)
        self._folders = tuple(f"{os.path.realpath(each)}/" for each in included if each.startswith("/"))
        self.ports: dict[int, str] = {}  # of the cell's servers, links and stand-ins
        self.temporary: set[str] = set()  # files that were made under a fresh name

    def is_ignored(self, path: str) -> bool:
        """Whether it is no file, or is code or a cache of code, or is proofkit's own."""
        is_ours = path.startswith((self._ours, self._hooks_cache, f"{self._scratch}_tests-"))
        return is_ours or not path.startswith("/") or path.startswith(_SYSTEM) or bool(_CODE.search(path))

    def is_own(self, path: str) -> bool:
        return f"{path}/".startswith((self._checkout, self._scratch, *self._folders))

    def of_file(self, path: str) -> str:
        name = f"{path}/".removeprefix(self._checkout).removeprefix(self._scratch).removesuffix("/") or "."
        if path in self.temporary:
            name = os.path.join(os.path.dirname(name), RANDOM)
        if private := _PROGRAMS_FOLDER.fullmatch(name):
            in_tmp = re.sub(r"^[^/]+(?=/)", RANDOM, private[2])
            name = f"~/{private[2]}" if private[1] == "home" else f"$TMPDIR/{in_tmp}"
        return steady(name)

    def is_local(self, host: str) -> bool:
        address = ipaddress.ip_address(host.removeprefix("::ffff:"))
        return address.is_loopback or address.is_unspecified

    def of_peer(self, host: str, port: int) -> str | None:
        """None for one outside this machine that the user has not included."""
        if self.is_local(host):
            return self.ports.get(port) or f"localhost:{port if port < FIRST_PASSING_PORT else RANDOM}"
        return f"{host}:{port}" if {host, f"{host}:{port}"} & set(self._included) else None


def steady(name: str) -> str:
    """With a placeholder for each part that looks like an id, a time or a random name."""
    return _VARYING.sub(RANDOM, name)


def of_request(method: str, target: str) -> str:
    """A query often holds a token, so it goes."""
    return f"{method} {steady(re.sub(r'(?<=/)[0-9]+(?=/|$)', RANDOM, target.partition('?')[0]))[:200]}"
