"""Which pull request, on which GitHub, with which token. Options come first, then Actions, then gh."""

import contextlib
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from attrs import frozen

from proofkit._errors import ProofkitError, UsageError
from proofkit._loopback import is_loopback
from proofkit._publish import programs
from proofkit._publish.api import Api, member, parsed

_GITHUB = "github.com"
_REPOSITORY = r"[A-Za-z0-9_][A-Za-z0-9_-]*/(?!\.\.?(?:/|$))[A-Za-z0-9_.-]+?"
_PAGE = re.compile(rf"https?://(?P<host>[^/]+)/(?P<repository>{_REPOSITORY})(?:/pull/(?P<number>[0-9]+))?")
_REMOTE = re.compile(rf"(?:\w+://)?(?:[^/]*@)?(?P<host>[^/:]+)(?::\d+)?[:/](?P<repository>{_REPOSITORY})(?:\.git)?/?")
_NUMBER_IN_EVENT = (("pull_request", "number"), ("issue", "number"))


@frozen(kw_only=True)
class GitHubTarget:
    api_url: str
    repository: str
    number: int

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"


@frozen(kw_only=True)
class Pull:
    """The pull request, as GitHub has it now."""

    number: int
    head: str
    from_fork: bool
    repository_path: str  # in the API: /repos/OWNER/NAME
    repository_url: str  # in a browser
    repository_id: int


def find_destination(repository: str | None, number: int | None) -> GitHubTarget:
    host = os.environ.get("GH_HOST") or _GITHUB
    if repository is None:
        repository = os.environ.get("GITHUB_REPOSITORY") or None
    if repository is None:
        found = _ask_gh("repo") or _origin(host)
        if not found:
            raise UsageError("Cannot tell which GitHub repository this is for. Pass --github-repo OWNER/NAME.")
        host, repository = found["host"], found["repository"]
    if not re.fullmatch(_REPOSITORY, repository):
        raise UsageError("--github-repo and GITHUB_REPOSITORY take OWNER/NAME, with no host and no further slash.")
    api_url = _api_url(host)
    if not (number := number or _number_in_actions(repository) or _number_of_this_branch(repository)):
        raise UsageError(f"Cannot tell which pull request of {repository} this is for. Pass --pr N.")
    return GitHubTarget(api_url=api_url, repository=repository, number=number)


def find_token(destination: GitHubTarget) -> str:
    host = urlsplit(destination.api_url).netloc.removeprefix("api.")
    # As with gh, a token in these variables is not offered to another server than github.com unless that was asked for.
    names = ("GITHUB_TOKEN", "GH_TOKEN") if host == _GITHUB or os.environ.get("GITHUB_API_URL") else ()
    token = next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)
    token = token or programs.run(["gh", "auth", "token", "--hostname", host]).output
    if not token:
        variables = "GITHUB_TOKEN" if names else "GITHUB_API_URL and GITHUB_TOKEN"
        raise UsageError(f"There is no token for {host}. Set {variables}, or run `gh auth login`.")
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError("The GitHub token holds a space or a character that no token has. Set GITHUB_TOKEN again.")
    return token


def read_pull(api: Api, destination: GitHubTarget) -> Pull:
    data = api.send("GET", f"/repos/{destination.repository}/pulls/{destination.number}")
    repository = member(data, dict, "base", "repo")
    return Pull(
        number=destination.number,
        head=member(data, str, "head", "sha"),
        from_fork=(data["head"].get("repo") or {}).get("id") != repository.get("id"),  # a deleted fork has no repo
        repository_path=f"/repos/{destination.repository}",
        repository_url=member(repository, str, "html_url"),
        repository_id=member(repository, int, "id"),
    )


def _api_url(host: str) -> str:
    own_subdomain = host == _GITHUB or host.endswith(".ghe.com")
    url = os.environ.get("GITHUB_API_URL") or (f"https://api.{host}" if own_subdomain else f"https://{host}/api/v3")
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        plain = re.fullmatch(r"[!-~]+", url) and not re.search(r"[@?#]", url) and parts.port != 0
        if plain and parts.hostname and parts.scheme in ("https", "http" if is_loopback(parts.hostname) else "https"):
            return url.rstrip("/")
    raise UsageError("GITHUB_API_URL must be an https address with no user or query, such as https://HOST/api/v3.")


def _ask_gh(subject: str) -> re.Match[str] | None:
    return _PAGE.fullmatch(programs.run(["gh", subject, "view", "--json", "url", "--jq", ".url"]).output)


def _origin(host: str) -> re.Match[str] | None:
    remote = _REMOTE.fullmatch(programs.run(["git", "remote", "get-url", "origin"]).output)
    return remote if remote and (remote["host"] == host or os.environ.get("GITHUB_API_URL")) else None


def _number_in_actions(repository: str) -> int | None:
    if os.environ.get("GITHUB_REPOSITORY", repository).lower() != repository.lower():
        return None
    for names in _NUMBER_IN_EVENT:
        with contextlib.suppress(OSError, ProofkitError):
            return int(member(parsed(Path(os.environ.get("GITHUB_EVENT_PATH", "")).read_bytes()), int, *names))
    ref = re.fullmatch(r"refs/pull/([0-9]+)/\w+", os.environ.get("GITHUB_REF", ""))
    return int(ref[1]) if ref else None


def _number_of_this_branch(repository: str) -> int | None:
    page = _ask_gh("pr")
    return int(page["number"] or 0) if page and page["repository"].lower() == repository.lower() else None
