"""Where a browser finds the repository's files."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from proofkit._builds.git import Git

# A user, a token and a port are left out.
_REMOTE = re.compile(
    r"(?:\w+://)?(?:[^/]*@)?(?P<host>[\w.-]+)(?::\d+)?[:/](?P<path>[\w.-]+(?:/[\w.-]+?)+?)(?:\.git)?/?"
)


def files_address(root: Path) -> str:
    """That of origin, up to the commit. Empty unless its host is known to be GitHub or GitLab."""
    hosts = {"github.com": "blob", "gitlab.com": "-/blob"}
    for variable, word in (("GITHUB_SERVER_URL", "blob"), ("CI_SERVER_URL", "-/blob")):
        hosts.setdefault(urlsplit(os.environ.get(variable, "")).hostname or "", word)
    remote = _REMOTE.fullmatch((Git(root).ask("config", "remote.origin.url") or "").strip())
    return (
        f"https://{remote['host']}/{remote['path']}/{hosts[remote['host']]}"
        if remote and remote["host"] in hosts
        else ""
    )
