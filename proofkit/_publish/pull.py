"""The pull request, as GitHub has it now."""

from attrs import frozen

from proofkit._publish.api import Api, member
from proofkit._publish.destination import GitHubTarget


@frozen(kw_only=True)
class Pull:
    number: int
    head: str
    from_fork: bool
    repository_path: str  # in the API: /repos/OWNER/NAME
    repository_url: str  # in a browser
    repository_id: int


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
